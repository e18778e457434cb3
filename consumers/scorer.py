"""The scorer: articles in, scores out, with whichever model set is current."""

from collections.abc import Sequence
from threading import Event

import orjson

from consumers.watcher import watch_tasters
from copytaster import broker
from copytaster.broker import Outgoing, Sender
from copytaster.consume import Delivery, Loop, parsers_for
from copytaster.files import warn_of_missing_bodies
from copytaster.offsets import GroupBookmark
from copytaster.settings import Settings
from exporters.metrics import ScorerMetrics
from exporters.probes import watched

BODY_SAMPLE = 500


class Scorer:
    def __init__(self, settings: Settings, stop: Event) -> None:
        self.settings, self.stop = settings, stop
        self._bodies = self._articles = 0
        self.metrics = ScorerMetrics(settings.expect_gpu)
        self.sets = watch_tasters(settings, self.metrics.swapped)

    def run(self, drain: bool = False) -> None:
        watched(self.settings, self.metrics, self.stop, lambda: self._consume(drain))
        if self._articles < BODY_SAMPLE:
            warn_of_missing_bodies(self._bodies, self._articles)

    def _consume(self, drain: bool) -> None:
        settings = self.settings
        broker.describe_topics(settings, ["articles", "scores", "dead-letters"])
        with self.sets.watching():
            # The group is joined only with a set in hand, so that no partition waits on a scorer that cannot score.
            while self.sets.current is None:
                self.metrics.turned(connected=False)
                if self.stop.wait(0.2):
                    return
            parsers = parsers_for(settings, "articles")
            bookmark = GroupBookmark(settings.group("scorer"))
            Loop(settings, parsers, self.score, bookmark, self.metrics, self.stop).run(drain)

    def score(self, batch: Sequence[Delivery], sender: Sender) -> list[Outgoing]:
        taster = self.sets.current  # read once: a swap takes effect between batches
        assert taster is not None
        verdicts = taster.judge([delivery.message for delivery in batch], [delivery.arrived for delivery in batch])
        self.metrics.scored(verdicts)
        self._watch_bodies(batch)
        topic = self.settings.topic("scores")
        partitions = sender.partitions(topic)
        # Following the article's partition keeps a key's order, and skips a slow pure-Python hash.
        return [
            Outgoing(topic, score["id"].encode(), orjson.dumps(score), delivery.record.partition % partitions)
            for delivery, score in zip(batch, verdicts.messages(), strict=True)
        ]

    def _watch_bodies(self, batch: Sequence[Delivery]) -> None:
        if self._articles < BODY_SAMPLE:
            self._articles += len(batch)
            self._bodies += sum(bool(delivery.message.body) for delivery in batch)
            if self._articles >= BODY_SAMPLE:
                warn_of_missing_bodies(self._bodies, self._articles)
