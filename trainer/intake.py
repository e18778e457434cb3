"""Reads the topics into the archive."""

import logging
import sqlite3
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

from copytaster import broker
from copytaster.broker import Outgoing, Sender
from copytaster.consume import Delivery, Loop, Observer, parsers_for
from copytaster.days import moment
from copytaster.errors import BadRecord, CopytasterError
from copytaster.files import warn_of_missing_bodies
from copytaster.logbook import Night
from copytaster.messages import Article
from copytaster.offsets import Positions, StoredBookmark
from copytaster.settings import Settings
from trainer.archive import Archive

log = logging.getLogger(__name__)

LEARNED = ("articles", "labels", "seen")


class _Letters(Observer):
    count = 0

    def dead_lettered(self, reason: str) -> None:
        self.count += 1


def read_topics(settings: Settings, archive: Archive, night: Night) -> None:
    """Archive all that the topics hold now, and note in `night` how that went."""
    bodies: Counter[bool] = Counter()
    started, letters = time.time(), _Letters()

    def keep(batch: Sequence[Delivery], _: Sender) -> list[Outgoing]:
        archive.take((delivery.message, delivery.arrived) for delivery in batch)
        bodies.update(bool(d.message.body) for d in batch if isinstance(d.message, Article))
        return []

    archive.settle()  # what a killed run left
    parsers = parsers_for(settings, *LEARNED, "scores")
    topics = broker.describe_topics(settings, [*parsers, "dead-letters"])
    bookmark = StoredBookmark(archive.ledger, [topics[name] for name in parsers], partial(_mark_gap, settings, archive))
    # The scorer sends the bad articles to the dead letters.
    Loop(settings, parsers, keep, bookmark, letters, quiet=frozenset({"articles", "scores"})).run_once(drain=True)
    archive.settle()
    warn_of_missing_bodies(bodies[True], bodies.total())
    night.archived_at, night.dead_letters = started, letters.count
    (night.last_label_at,) = archive.ledger.execute("SELECT coalesce(max(arrived), 0) FROM decisions").fetchone()
    with suppress(CopytasterError):  # a user who may read a topic need not be allowed to see its settings
        configs = broker.topic_configs(settings, map(settings.topic, LEARNED)).values()
        kept = (int(own.get("retention.ms", -1)) / 1000 for own in configs)
        night.retention = min((seconds for seconds in kept if seconds >= 0), default=None)


def _mark_gap(settings: Settings, archive: Archive, consumer: Any, firsts: Positions) -> None:
    """Kafka has deleted records unread. The days from the archive's last to their first survivor's are incomplete."""
    parsers = {settings.topic(name): parser for name, parser in parsers_for(settings, *LEARNED).items()}
    zone = settings.timezone
    if not (firsts := {partition: at for partition, at in firsts.items() if partition.topic in parsers}):
        return
    newest = archive.ledger.execute("SELECT day, arrived FROM articles ORDER BY day DESC LIMIT 1").fetchone()
    today, ends = datetime.now(zone).date(), []
    for partition, first in firsts.items():
        survivors = broker.records_from(consumer, partition, first, 1)
        ends.append(datetime.fromtimestamp(survivors[0].timestamp / 1000, zone).date() if survivors else today)
        for record in survivors:
            with suppress(BadRecord):
                message = parsers[partition.topic](record.value or b"")
                stated = getattr(message, "crawled_at", None) or getattr(message, "decided_at", None)
                ends[-1] = moment(stated, record.timestamp / 1000, zone).date()
    start = min(ends)
    if newest:  # its day is whole only if it was history by the time that it came in
        start = date.fromisoformat(newest[0])
        start += timedelta(days=datetime.fromtimestamp(newest[1], zone).date() > start)
    end = max(start, *ends)
    archive.leave_out((start + timedelta(days=n) for n in range((end - start).days + 1)), "gap")
    names = ", ".join(sorted({partition.topic for partition in firsts}))
    log.warning(
        "there is a gap: Kafka deleted records of %s unread, so %s to %s will not be learned", names, start, end
    )


def find_in_topic(settings: Settings, id: str) -> list[Article]:
    """Each version of an article that the topic still holds, for one that is too new to be in the archive."""
    found: list[Delivery] = []

    def look(batch: Sequence[Delivery], _: Sender) -> list[Outgoing]:
        found.extend(delivery for delivery in batch if delivery.message.id == id)
        return []

    topics = list(broker.describe_topics(settings, ["articles"]).values())
    parsers = parsers_for(settings, "articles")
    with closing(sqlite3.connect(":memory:")) as scratch:
        Loop(settings, parsers, look, StoredBookmark(scratch, topics), quiet=frozenset(parsers)).run_once(drain=True)
    for delivery in found:
        delivery.message.crawled_at = moment(delivery.message.crawled_at, delivery.arrived, settings.timezone)
    return [delivery.message for delivery in sorted(found, key=lambda delivery: delivery.arrived)]
