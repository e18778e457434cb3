apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: copytaster
labels:
  - pairs: {app.kubernetes.io/name: copytaster}
    includeSelectors: true
resources: [namespace.yaml, scorer.yaml, desk.yaml, crawler.yaml, trainer.yaml, reader.yaml]
configMapGenerator:
  - {name: settings, envs: [settings.env]}
  - {name: feeds, files: [feeds.txt]}
patches:
  - {path: every-service.yaml, target: {kind: Deployment}}
replacements:
  - source: {kind: ConfigMap, name: settings, fieldPath: data.COPYTASTER_TIMEZONE}
    targets:
      - {select: {kind: CronJob}, fieldPaths: [spec.timeZone]}
