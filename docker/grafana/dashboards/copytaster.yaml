apiVersion: 1
providers:
  - {name: copytaster, type: file, options: {path: /etc/dashboards}}
