# Written from alerts.yaml by `python -m docs.render`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: copytaster
spec:
  groups:
    - name: copytaster
      rules:
        - alert: CopytasterStalled
          # Before the first night there is no model, and so no scorer is ready.
          expr: |
            (
              max by (namespace) (copytaster_stored_model_sets) > 0
              unless on (namespace) copytaster_ready{role="scorer"} == 1
            ) or (
              sum by (namespace) (copytaster_lag_records{role="scorer"}) > 0
              unless sum by (namespace) (rate(copytaster_articles_scored_total[5m])) > 0
            )
          for: 5m
          labels: {severity: critical}
          annotations: {summary: No article is being scored., runbook: "docs/runbook.md#copytasterstalled"}
        - alert: CopytasterLagging
          expr: |
            sum by (namespace) (copytaster_lag_records{role="scorer"}) > 5000
            or histogram_quantile(
              0.9, sum by (namespace, le) (rate(copytaster_latency_seconds_bucket{role="scorer"}[5m]))
            ) > 60
          for: 15m
          labels: {severity: warning}
          annotations: {summary: Scores come late., runbook: "docs/runbook.md#copytasterlagging"}
        - alert: CopytasterModelStale
          # A weekend has no picks to learn from, so Friday's set may serve until early on Tuesday.
          expr: time() - min by (namespace) (copytaster_model_set_trained_through_timestamp_seconds > 0) > 78 * 3600
          for: 15m
          labels: {severity: warning}
          annotations: {summary: A serving model is over three days old., runbook: "docs/runbook.md#copytastermodelstale"}
        - alert: CopytasterModelPinned
          expr: max by (namespace) (copytaster_model_set_pinned) == 1
          for: 1d
          labels: {severity: warning}
          annotations: {summary: A rollback has held for a day., runbook: "docs/runbook.md#copytastermodelpinned"}
        - alert: CopytasterNightFailed
          # A trainer that was killed or never started has reported nothing.
          expr: |
            max by (namespace) (copytaster_trainer_last_run_failed) == 1
            or time() - max by (namespace) (copytaster_trainer_last_success_timestamp_seconds > 0) > 26 * 3600
            or (
              max by (namespace) (copytaster_trainer_last_success_timestamp_seconds) == 0
              and max by (namespace) (copytaster_trainer_last_success_timestamp_seconds offset 26h) == 0
            )
          for: 15m
          labels: {severity: warning}
          annotations: {summary: The trainer failed or did not run., runbook: "docs/runbook.md#copytasternightfailed"}
        - alert: CopytasterKeeperDown
          expr: max by (namespace) (copytaster_ready) >= 0 unless on (namespace) copytaster_stored_model_sets
          for: 15m
          labels: {severity: warning}
          annotations: {summary: Nothing reports on the trainer., runbook: "docs/runbook.md#copytasterkeeperdown"}
        - alert: CopytasterArchiveBehind
          # Kafka's own default, a week, stands in for a retention that is not known.
          expr: |
            (time() - max by (namespace) (copytaster_archive_read_timestamp_seconds)) * 2 > (
              max by (namespace) (copytaster_archive_retention_seconds)
              or max by (namespace) (copytaster_archive_read_timestamp_seconds) * 0 + 7 * 86400
            )
          for: 15m
          labels: {severity: critical}
          annotations:
            summary: Unarchived records are half way through Kafka's retention.
            runbook: "docs/runbook.md#copytasterarchivebehind"
        - alert: CopytasterNoLabels
          expr: |
            max by (namespace) (copytaster_archive_read_timestamp_seconds)
            - max by (namespace) (copytaster_last_label_timestamp_seconds) > 3 * 86400
            and max by (namespace) (copytaster_archive_read_timestamp_seconds offset 1d)
          for: 15m
          labels: {severity: warning}
          annotations: {summary: No pick has come in for three days., runbook: "docs/runbook.md#copytasternolabels"}
        - alert: CopytasterQualityFalling
          expr: |
            max by (namespace) (copytaster_served_auc_ratio{days="28"})
            - max by (namespace) (copytaster_served_auc_ratio{days="3"}) > 0.05
            or max by (namespace) (copytaster_served_auc_ratio{days="3"}) < 0.6
          for: 15m
          labels: {severity: warning}
          annotations: {summary: The last three days were ranked badly., runbook: "docs/runbook.md#copytasterqualityfalling"}
        - alert: CopytasterDeadLettersRising
          expr: |
            (
              sum by (namespace) (increase(copytaster_dead_letters_total[30m])) > 10
              unless sum by (namespace) (increase(copytaster_articles_scored_total[30m]))
              > 100 * sum by (namespace) (increase(copytaster_dead_letters_total[30m]))
            ) or max by (namespace) (copytaster_trainer_dead_letters) > 10
          for: 5m
          labels: {severity: warning}
          annotations: {summary: Many records cannot be used., runbook: "docs/runbook.md#copytasterdeadlettersrising"}
        - alert: CopytasterGpuUnused
          expr: |
            count by (namespace) (copytaster_gpu_expected == 1 and on (namespace, instance) copytaster_device{device="cpu"})
          for: 5m
          labels: {severity: warning}
          annotations: {summary: A scorer that should use a GPU is on the CPU., runbook: "docs/runbook.md#copytastergpuunused"}
