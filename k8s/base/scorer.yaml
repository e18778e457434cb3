apiVersion: apps/v1
kind: Deployment
metadata:
  name: scorer
spec:
  replicas: 2 # more than one for each partition, six by default, add nothing
  selector:
    matchLabels: {app.kubernetes.io/component: scorer}
  template:
    metadata:
      labels: {app.kubernetes.io/component: scorer}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: scorer}
      initContainers:
        - name: topics
          image: copytaster
          args: [topics]
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: copytaster, optional: true}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: certificates, mountPath: /etc/certificates, readOnly: true}
      containers:
        - name: copytaster
          image: copytaster
          args: [score]
          resources:
            requests: {cpu: 100m, memory: 400Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scorer
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: scorer}
