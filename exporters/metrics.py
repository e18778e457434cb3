"""The Prometheus metrics of the services. No label takes its values from data, so the number of series is fixed."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import accumulate
from zoneinfo import ZoneInfo

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from copytaster.broker import POLL_INTERVAL
from copytaster.consume import Delivery, Observer
from copytaster.errors import REASONS
from copytaster.logbook import FeedReport
from copytaster.modelset import SetManifest
from copytaster.settings import MAX_ATTENTION_DAYS
from copytaster.taster import Taster, Verdicts

LATENCIES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 2, 10, 60, 600)
SCORES = (0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8)


class Vitals(Observer):
    """Whether a service's loop is turning, and whether it can do its job."""

    port = 0  # when the settings name none

    def __init__(self, role: str) -> None:
        self.role, self.registry = role, CollectorRegistry()
        self._turned, self._connected = time.monotonic(), False
        ProcessCollector(registry=self.registry)
        self.gauge("ready", "1 if the service can do its job.").set_function(lambda: self.unready() is None)

    def turned(self, connected: bool) -> None:
        self._turned, self._connected = time.monotonic(), connected

    def stuck(self) -> str | None:
        idle = time.monotonic() - self._turned
        return f"the loop has not turned for {idle:.0f} s" if idle > POLL_INTERVAL else None

    def unready(self) -> str | None:
        return self.stuck() or (None if self._connected else "not connected")

    def gauge(self, name: str, text: str) -> Gauge:
        return Gauge(f"copytaster_{name}", text, ["role"], registry=self.registry).labels(self.role)

    def counter(self, name: str, text: str) -> Counter:
        return Counter(f"copytaster_{name}", text, ["role"], registry=self.registry).labels(self.role)

    def histogram(self, name: str, text: str, buckets: Sequence[float]) -> Histogram:
        return Histogram(f"copytaster_{name}", text, ["role"], registry=self.registry, buckets=buckets).labels(
            self.role
        )


class CrawlerMetrics(Vitals):
    def __init__(self) -> None:
        super().__init__("crawler")
        self.sent = self.counter("articles_crawled", "Articles sent to the article topic.")
        self._feeds = self.gauge("feeds", "Feeds in the list.")
        self._failing = self.gauge("failing_feeds", "Feeds whose last poll failed.")

    def reported(self, report: FeedReport) -> None:
        self._feeds.set(report.feeds)
        self._failing.set(len(report.failing))


class LoopMetrics(Vitals):
    def __init__(self, role: str) -> None:
        super().__init__(role)
        self._dead = Counter(
            "copytaster_dead_letters", "Records sent to the dead letters.", ["role", "reason"], registry=self.registry
        )
        for reason in REASONS:
            self._dead.labels(role, reason)
        self._batch = self.histogram("batch_size", "Records handled at once.", (1, 8, 64, 512, 2000))
        self._latency = self.histogram(
            "latency_seconds", "From the arrival of a batch's oldest record to its confirmation.", LATENCIES
        )
        self._lag = self.gauge("lag_records", "Offsets still to read in own partitions.")
        self._swaps = self.counter("model_set_loads", "Model sets taken into service.")
        self._trained = self.gauge(
            "model_set_trained_through_timestamp_seconds", "The end of the serving set's last day; 0 without a set."
        )

    def loaded(self, manifest: SetManifest, zone: ZoneInfo) -> None:
        self._swaps.inc()
        self._trained.set(datetime.combine(manifest.trained_through, datetime.max.time(), zone).timestamp())

    def confirmed(self, batch: Sequence[Delivery]) -> None:
        if batch:
            self._batch.observe(len(batch))
            self._latency.observe(max(time.time() - min(d.record.timestamp for d in batch) / 1000, 0))

    def dead_lettered(self, reason: str) -> None:
        self._dead.labels(self.role, reason).inc()

    def polled(self, lag: int) -> None:
        self._lag.set(lag)


class WebMetrics(LoopMetrics):
    serving = False

    def unready(self) -> str | None:
        """Without a model or Kafka, people should still get their list."""
        return self.stuck() or (None if self.serving else "not serving yet")


class ReaderMetrics(WebMetrics):
    def __init__(self) -> None:
        super().__init__("reader")
        self.ranking = self.histogram("rank_duration_seconds", "Of POST /rank.", (0.0025, *LATENCIES[:7]))
        self.pool = self.gauge("pool_articles", "Picks that readers are offered.")


class ScorerMetrics(LoopMetrics, Collector):
    port = 9464

    def __init__(self, expect_gpu: bool) -> None:
        super().__init__("scorer")
        self._scored = self.counter("articles_scored", "Articles scored.")
        self._shortlisted = self.counter("articles_shortlisted", "Articles shortlisted.")
        self._device = Gauge("copytaster_device", "1 for the device in use.", ["device"], registry=self.registry)
        self.gauge("gpu_expected", "1 if EXPECT_GPU is set.").set(expect_gpu)
        self._loaded, self._total = False, 0.0
        self._counts, self._attention = np.zeros(len(SCORES) + 1), np.zeros(1 + MAX_ATTENTION_DAYS)
        self.registry.register(self)

    def unready(self) -> str | None:
        return super().unready() if self._loaded else "no model set"

    def scored(self, verdicts: Verdicts) -> None:
        members = verdicts.manifest.members
        self._scored.inc(len(verdicts.scores))
        self._shortlisted.inc(sum(verdicts.shortlisted))
        scores, first = verdicts.scores[verdicts.unlearned], int(members[0] != "long-memory")
        self._counts += np.bincount(np.searchsorted(SCORES, scores), minlength=len(self._counts))
        self._total += float(scores.sum())
        self._attention[first : first + len(members)] += verdicts.attention[verdicts.unlearned].sum(0)

    def swapped(self, taster: Taster) -> None:
        self._loaded = True
        self._device.labels(taster.device).set(1)
        self.loaded(taster.manifest, taster.zone)

    def collect(self) -> Iterator[Metric]:
        """Counted in NumPy, since a call for each article would cost a few percent of the scorer."""
        buckets = list(zip([*map(str, SCORES), "+Inf"], accumulate(self._counts), strict=True))
        yield HistogramMetricFamily("copytaster_score", "Of days that the set has not learned.", buckets, self._total)
        attention = CounterMetricFamily("copytaster_attention", "Those scores' weights, summed.", labels=["age"])
        for age, total in enumerate(self._attention):
            attention.add_metric([f"{age:02}" if age else "long-memory"], total)
        yield attention
