import re
import shutil
import subprocess

import pytest
import yaml

from tests import kit
from tests.deployment.cluster import K8S

ALERTS = K8S / "components/monitoring/alerts.yaml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
DAY = 86400
# Each series as its first value and its growth in a minute. Time starts at 0, and the rules are read on day five.
HEALTHY = {
    'ready{role="scorer"}': (1, 0),
    'ready{role="desk"}': (1, 0),
    'lag_records{role="scorer"}': (20, 0),
    "articles_scored_total": (0, 600),
    "dead_letters_total": (0, 1),
    'latency_seconds_bucket{role="scorer", le="60"}': (0, 10),
    'latency_seconds_bucket{role="scorer", le="600"}': (0, 10),
    'latency_seconds_bucket{role="scorer", le="+Inf"}': (0, 10),
    "model_set_trained_through_timestamp_seconds": (2 * DAY, 0),
    "gpu_expected": (1, 0),
    'device{device="cuda"}': (1, 0),
    "stored_model_sets": (3, 0),
    "model_set_pinned": (0, 0),
    "trainer_last_run_failed": (0, 0),
    "trainer_last_success_timestamp_seconds": (4 * DAY, 0),
    "trainer_dead_letters": (1, 0),
    "archive_read_timestamp_seconds": (4 * DAY, 0),
    "archive_retention_seconds": (30 * DAY, 0),
    "last_label_timestamp_seconds": (2 * DAY, 0),
    'served_auc_ratio{days="3"}': (0.87, 0),
    'served_auc_ratio{days="28"}': (0.9, 0),
}
CASES = [
    ("", {}),
    ("", {'lag_records{role="scorer"}': (0, 0), "articles_scored_total": (9, 0), "dead_letters_total": (0, 0)}),
    (
        "",  # the first day
        {
            'ready{role="scorer"}': (0, 0),
            "stored_model_sets": (0, 0),
            "model_set_trained_through_timestamp_seconds": (0, 0),
        },
    ),
    ("", {"gpu_expected": (0, 0), 'device{device="cpu"}': (1, 0)}),
    ("Stalled", {'ready{role="scorer"}': (0, 0)}),
    ("Stalled", {'ready{role="scorer"}': None}),
    ("Stalled", {"articles_scored_total": (9, 0), "dead_letters_total": (0, 0)}),
    ("Lagging", {'lag_records{role="scorer"}': (9000, 0)}),
    ("Lagging", {'latency_seconds_bucket{role="scorer", le="60"}': (0, 1)}),
    ("ModelStale", {"model_set_trained_through_timestamp_seconds": (DAY, 0)}),
    ("ModelPinned", {"model_set_pinned": (1, 0)}),
    ("NightFailed", {"trainer_last_run_failed": (1, 0)}),
    ("NightFailed", {"trainer_last_success_timestamp_seconds": (3 * DAY, 0)}),
    ("NightFailed", {"trainer_last_success_timestamp_seconds": (0, 0)}),
    ("KeeperDown", {"stored_model_sets": None}),
    ("ArchiveBehind", {"archive_retention_seconds": (DAY, 0)}),
    ("ArchiveBehind", {"archive_retention_seconds": None, "archive_read_timestamp_seconds": (DAY, 0)}),
    ("NoLabels", {"last_label_timestamp_seconds": (0, 0)}),
    ("QualityFalling", {'served_auc_ratio{days="3"}': (0.8, 0)}),
    ("DeadLettersRising", {"dead_letters_total": (0, 30)}),
    ("DeadLettersRising", {"trainer_dead_letters": (50, 0)}),
    ("GpuUnused", {'device{device="cpu"}': (1, 0)}),
]


def scenario(firing, changes):
    series = [
        {
            "series": "copytaster_" + re.sub(r"(\{(.*)\})?$", r'{namespace="news", \2}', name, count=1),
            "values": f"{values[0]}+{2 * values[1]}x3600",
        }
        for name, values in (HEALTHY | changes).items()
        if values
    ]
    checks = [
        {
            "eval_time": "5d",
            "alertname": name,
            "exp_alerts": [{"exp_labels": {"namespace": "news", **r["labels"]}, "exp_annotations": r["annotations"]}]
            * (name == f"Copytaster{firing}"),
        }
        for name, r in RULES.items()
    ]
    return {"name": str(changes), "interval": "2m", "input_series": series, "alert_rule_test": checks}


def test_each_fault_fires_its_own_alert_and_no_other(tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("needs promtool on the PATH")
    assert {f"Copytaster{firing}" for firing, _ in CASES if firing} == set(RULES)
    tests = {"rule_files": [str(ALERTS)], "evaluation_interval": "1h", "tests": [scenario(*case) for case in CASES]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    result = subprocess.run(["promtool", "test", "rules", tmp_path / "tests.yaml"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_alert_has_its_entry_in_the_runbook():
    assert re.findall(r"(?m)^## (.*)", (kit.ROOT / "docs/runbook.md").read_text()) == list(RULES)
    assert all(rule["annotations"]["runbook"].endswith(name.lower()) for name, rule in RULES.items())
