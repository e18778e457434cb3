apiVersion: apps/v1
kind: Deployment
metadata:
  name: scorer
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1} # a rollout needs no spare GPU
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: copytaster
          image: copytaster-cuda
          env: # if CUDA fails, it scores on the CPU and an alert fires
            - {name: COPYTASTER_EXPECT_GPU, value: "true"}
          resources:
            requests: {memory: 2Gi}
            limits: {memory: 4Gi, nvidia.com/gpu: 1}
