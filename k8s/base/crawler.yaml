apiVersion: apps/v1
kind: Deployment
metadata:
  name: crawler
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: crawler}
  template:
    metadata:
      labels: {app.kubernetes.io/component: crawler}
    spec:
      containers:
        - name: copytaster
          image: copytaster
          args: [crawl, /etc/copytaster/feeds.txt]
          resources:
            requests: {cpu: 50m, memory: 200Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: feeds, mountPath: /etc/copytaster, readOnly: true}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: crawler}}
        - {name: feeds, configMap: {name: feeds}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: crawler
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
