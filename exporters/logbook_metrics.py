"""The trainer's figures for Prometheus. They are read from DATA_DIR at each scrape, so they outlive its process."""

from collections.abc import Iterator
from statistics import fmean

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from copytaster.logbook import Logbook
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from exporters.metrics import Vitals

SPANS = (1, 3, 28)  # judged days


class KeeperMetrics(Vitals, Collector):
    port = 9465

    def __init__(self, settings: Settings) -> None:
        super().__init__("keeper")
        self._folder = settings.data_dir
        self.restored = self.counter("model_set_restores", "Times that Redis was given its set back.")
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        logbook, shelf = Logbook.read(self._folder), Shelf(self._folder)
        night, recall = logbook.night, logbook.recall
        for name, text, value in (
            ("stored_model_sets", "Model sets in DATA_DIR.", len(shelf.names())),
            ("model_set_pinned", "1 while a rollback holds.", bool(shelf.pinned())),
            ("trainer_last_success_timestamp_seconds", "0 before the first.", night.succeeded_at),
            ("trainer_last_run_failed", "1 if the last run to end failed.", night.failed),
            ("trainer_duration_seconds", "Of the last run to end.", night.seconds),
            ("trainer_dead_letters", "Labels and seen records that the last run could not use.", night.dead_letters),
            ("archive_read_timestamp_seconds", "When the topics were last archived.", night.archived_at),
            ("archive_retention_seconds", "The shortest retention among those topics.", night.retention),
            ("last_label_timestamp_seconds", "The newest archived label's arrival, or 0.", night.last_label_at),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"copytaster_{name}", text, value)
        days = [quality for _, quality in sorted(logbook.days.items())]
        for name, field in (("auc", "auc"), ("recall", "recall"), ("shortlist", "share")):
            means = {str(span): fmean(getattr(day, field) for day in days[-span:]) for span in SPANS if days}
            yield _family(f"served_{name}_ratio", "As really served: the mean of the last judged days.", "days", means)
        bounds = {"estimate": recall.estimate} if recall else {}
        bounds |= zip(("low", "high"), recall.interval, strict=True) if recall and recall.interval else ()
        yield _family("audited_recall_ratio", "With the picks that nobody saw, over 28 days.", "bound", bounds)
        yield _family("drift", "Population stability index of the last day against the week before.", "of", night.drift)


def _family(name: str, text: str, label: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"copytaster_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
