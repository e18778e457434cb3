"""Prometheus metrics. No label takes its values from data, so the number of series is fixed."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, start_http_server

from copytaster.consume import Delivery, Observer
from copytaster.errors import CopytasterError
from copytaster.messages import Score
from copytaster.settings import Settings
from copytaster.taster import Taster

NAMESPACE = "copytaster"


class LoopMetrics(Observer):
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._dead = Counter(
            "dead_letters", "Records sent to the dead letters.", ["reason"], NAMESPACE, registry=registry
        )
        for reason in ("not-json", "invalid", "too-large"):
            self._dead.labels(reason)
        self._batch = Histogram(
            "batch_size", "Records handled at once.", (), NAMESPACE, registry=registry, buckets=(1, 8, 64, 512, 2000)
        )
        self._latency = Histogram(
            "latency_seconds",
            "From the arrival of a batch's oldest record to the confirmation of its answers.",
            namespace=NAMESPACE,
            registry=registry,
            buckets=(0.01, 0.025, 0.05, 0.1, 0.5, 2, 10, 60, 600),
        )
        self._lag = Gauge("lag_records", "Offsets still to read in own partitions.", (), NAMESPACE, registry=registry)

    def confirmed(self, batch: Sequence[Delivery]) -> None:
        if batch:
            self._batch.observe(len(batch))
            self._latency.observe(time.time() - min(delivery.arrived for delivery in batch))

    def dead_lettered(self, reason: str) -> None:
        self._dead.labels(reason).inc()

    def polled(self, lag: int) -> None:
        self._lag.set(lag)


class ScorerMetrics(LoopMetrics):
    def __init__(self) -> None:
        super().__init__()
        registry = self.registry
        self._scored = Counter("articles_scored", "Articles scored.", (), NAMESPACE, registry=registry)
        self._shortlisted = Counter("articles_shortlisted", "Articles shortlisted.", (), NAMESPACE, registry=registry)
        self._swaps = Counter("model_set_loads", "Model sets taken into service.", (), NAMESPACE, registry=registry)
        self._device = Gauge("device", "1 for the device in use.", ["device"], NAMESPACE, registry=registry)
        self._trained = Gauge(
            "model_set_trained_through_timestamp_seconds",
            "The end of the last day that the serving set learned from; 0 before the first set.",
            namespace=NAMESPACE,
            registry=registry,
        )

    def scored(self, scores: Sequence[Score]) -> None:
        self._scored.inc(len(scores))
        self._shortlisted.inc(sum(score.shortlisted for score in scores))

    def swapped(self, taster: Taster) -> None:
        self._swaps.inc()
        self._device.labels(taster.device).set(1)
        self._trained.set(
            datetime.combine(taster.manifest.trained_through, datetime.max.time(), taster.zone).timestamp()
        )


@contextmanager
def serving(registry: CollectorRegistry, settings: Settings) -> Iterator[None]:
    if not settings.metrics_port:
        yield
        return
    try:
        server, _ = start_http_server(settings.metrics_port, settings.metrics_host, registry)
    except OSError as error:
        where = f"{settings.metrics_host}:{settings.metrics_port}"
        raise CopytasterError(f"cannot serve metrics on {where}: {error.strerror}; set --metrics-port") from None
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
