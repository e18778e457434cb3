apiVersion: batch/v1
kind: CronJob
metadata:
  name: trainer
spec:
  # The later runs take up late picks, and make up for one that failed or fell into a change of the clocks.
  schedule: "20 0,5,12 * * *"
  timeZone: UTC # replaced by COPYTASTER_TIMEZONE
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 14400
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 14400
      template:
        metadata:
          labels: {app.kubernetes.io/component: trainer}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          affinity:
            podAffinity: # only pods on one node can share the volume
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels: {app.kubernetes.io/component: keeper}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: copytaster
              image: copytaster-trainer
              args: [train, --threads=2]
              envFrom:
                - configMapRef: {name: settings}
                - secretRef: {name: copytaster, optional: true}
              resources:
                requests: {cpu: "1", memory: 3Gi}
                limits: {memory: 6Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: tmp, mountPath: /tmp}
                - {name: certificates, mountPath: /etc/certificates, readOnly: true}
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: trainer}}
            - {name: tmp, emptyDir: {}}
            - {name: certificates, secret: {secretName: certificates, optional: true}}
---
# Stays with the trainer's volume: it refills an emptied Redis, and serves the trainer's metrics.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: keeper
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: keeper}
  template:
    metadata:
      labels: {app.kubernetes.io/component: keeper}
    spec:
      containers:
        - name: copytaster
          image: copytaster
          args: [keep]
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: trainer}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: trainer
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
