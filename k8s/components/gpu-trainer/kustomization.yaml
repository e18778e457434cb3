# Trains on a GPU. The keeper's node, where the trainer runs, must have one that no scorer holds.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: CronJob, name: trainer}
    patch: |
      - {op: add, path: /spec/jobTemplate/spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
      - op: add
        path: /spec/jobTemplate/spec/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
  - target: {kind: Deployment, name: keeper}
    patch: |
      - {op: add, path: /spec/template/spec/nodeSelector, value: {nvidia.com/gpu.present: "true"}}
      - op: add
        path: /spec/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
