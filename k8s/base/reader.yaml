apiVersion: apps/v1
kind: Deployment
metadata:
  name: reader
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: reader}
  template:
    metadata:
      labels: {app.kubernetes.io/component: reader}
    spec:
      containers:
        - name: copytaster
          image: copytaster
          args: [reader, serve]
          ports:
            - {name: http, containerPort: 8430}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: reader
spec:
  selector: {app.kubernetes.io/component: reader}
  ports:
    - {name: http, port: 8430, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: reader
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: reader}
