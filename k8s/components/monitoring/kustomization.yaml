# For the Prometheus Operator, and for a Grafana whose sidecar loads labelled ConfigMaps.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [podmonitor.yaml, prometheusrule.yaml]
configMapGenerator:
  - name: dashboard
    files: [copytaster.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
