apiVersion: apps/v1
kind: Deployment
metadata:
  name: desk
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: desk}
  template:
    metadata:
      labels: {app.kubernetes.io/component: desk}
    spec:
      containers:
        - name: copytaster
          image: copytaster
          args: [desk]
          ports:
            - {name: http, containerPort: 8420}
          resources:
            requests: {cpu: 100m, memory: 400Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, emptyDir: {}} # a copy of the topics, which a new pod reads again
---
apiVersion: v1
kind: Service
metadata:
  name: desk
spec:
  selector: {app.kubernetes.io/component: desk}
  ports:
    - {name: http, port: 8420, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: desk
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: desk}
