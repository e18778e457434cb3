apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: copytaster
resources: [../../base]
# components: [../../components/monitoring]
images: # put your registry before each newName
  - {name: copytaster, newName: copytaster, newTag: 0.1.0-cpu}
  - {name: copytaster-trainer, newName: copytaster, newTag: 0.1.0-trainer}
