import json
import time

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from copytaster.broker import POLL_INTERVAL
from copytaster.logbook import Logbook
from exporters.logbook_metrics import KeeperMetrics
from exporters.metrics import Vitals
from launcher.services import free_port
from tests import kit
from trainer.drift import stability_index


def test_a_loop_that_stops_turning_is_dead_and_one_that_is_cut_off_is_only_unready(monkeypatch):
    vitals = Vitals("scorer")
    vitals.turned(connected=False)
    assert (vitals.stuck(), vitals.unready()) == (None, "not connected")
    vitals.turned(connected=True)
    assert vitals.unready() is None
    later = time.monotonic() + POLL_INTERVAL + 1
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert "has not turned" in vitals.stuck()


def test_a_failed_night_is_one_json_line_and_shows_in_the_keepers_metrics(settings):
    metric = KeeperMetrics(settings).registry.get_sample_value
    assert kit.run("train", settings=settings).returncode == 0
    succeeded = metric("copytaster_trainer_last_success_timestamp_seconds")
    assert (metric("copytaster_trainer_last_run_failed"), metric("copytaster_archive_retention_seconds")) == (
        0,
        2592000,
    )
    failed = kit.run("train", f"--kafka-bootstrap-servers=127.0.0.1:{free_port()}", settings=settings)
    assert json.loads(kit.one_line(failed))["level"] == "error"
    assert metric("copytaster_trainer_last_run_failed") == 1
    assert Logbook.read(settings.data_dir).night.succeeded_at == succeeded > 0


@given(st.integers(0, 999), st.integers(500, 5000))
def test_drift_is_low_for_two_samples_of_one_pool_and_high_for_another_pool(seed, size):
    random = np.random.default_rng(seed)
    pool, other = random.dirichlet(np.ones(32), 2)
    week = random.multinomial(7 * size, pool)
    assert stability_index(week, random.multinomial(size, pool)) < 0.1
    assert stability_index(week, random.multinomial(size, other)) > 0.25
