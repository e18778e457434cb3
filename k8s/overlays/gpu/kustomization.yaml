apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: copytaster
resources: [../../base]
# components: [../../components/monitoring, ../../components/gpu-trainer]
patches:
  - path: scorer.yaml
images: # put your registry before each newName
  - {name: copytaster, newName: copytaster, newTag: 0.1.0-cpu}
  - {name: copytaster-cuda, newName: copytaster, newTag: 0.1.0-cuda}
  - {name: copytaster-trainer, newName: copytaster, newTag: 0.1.0-trainer}
