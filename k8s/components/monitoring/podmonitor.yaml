apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: copytaster
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: copytaster}
  podMetricsEndpoints:
    - {port: metrics, interval: 15s}
