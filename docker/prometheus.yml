global:
  scrape_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: copytaster
    dns_sd_configs: # finds each replica
      - {names: [scorer, desk, crawler, keeper, reader], type: A, port: 9464}
    relabel_configs:
      - {target_label: namespace, replacement: copytaster}
