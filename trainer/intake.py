"""Reads the topics into the archive."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from kafka import TopicPartition

from copytaster import broker
from copytaster.broker import Outgoing, Sender
from copytaster.consume import Delivery, Loop
from copytaster.days import moment
from copytaster.messages import Article, Label, Message, Score, Seen, parse
from copytaster.offsets import MemoryBookmark, Positions
from copytaster.settings import Settings
from trainer.archive import Archive

KINDS: dict[str, type[Message]] = {"articles": Article, "labels": Label, "seen": Seen, "scores": Score}


class ArchiveBookmark:
    """Keeps the offsets beside what was read, so that the two cannot part. No consumer group is involved."""

    group = None

    def __init__(self, archive: Archive, topics: Sequence[dict[str, Any]]) -> None:
        self._ledger = archive.ledger
        self._ids = {
            TopicPartition(topic["name"], partition["partition_index"]): str(topic.get("topic_id") or topic["name"])
            for topic in topics
            for partition in topic["partitions"]
        }

    def join(self, consumer: Any, topics: list[str]) -> None:
        partitions = list(self._ids)
        consumer.assign(partitions)
        for partition, first in consumer.beginning_offsets(partitions).items():
            consumer.seek(partition, max(self._next(partition), first))

    def commit(self, consumer: Any, positions: Positions) -> bool:
        rows = [(self._ids[partition], partition.partition, at) for partition, at in positions.items()]
        with self._ledger:
            self._ledger.executemany("REPLACE INTO offsets VALUES (?, ?, ?)", rows)
        return True

    def reached(self, consumer: Any, ends: Positions) -> bool:
        return all(self._next(partition) >= end for partition, end in ends.items())

    def _next(self, partition: TopicPartition) -> int:
        query = "SELECT coalesce(max(next), 0) FROM offsets WHERE topic_id = ? AND partition = ?"
        return self._ledger.execute(query, (self._ids[partition], partition.partition)).fetchone()[0]


def read_topics(settings: Settings, archive: Archive) -> None:
    """Archive all that the topics hold now."""

    def keep(batch: Sequence[Delivery], _: Sender) -> list[Outgoing]:
        archive.take((delivery.message, delivery.arrived) for delivery in batch)
        return []

    topics = broker.describe_topics(settings, [*KINDS, "dead-letters"])
    parsers = {name: partial(parse, kind) for name, kind in KINDS.items()}
    bookmark = ArchiveBookmark(archive, [topics[name] for name in KINDS])
    Loop(settings, parsers, keep, bookmark, quiet=frozenset({"articles", "scores"})).run_once(drain=True)
    archive.settle()


def find_in_topic(settings: Settings, id: str) -> list[Article]:
    """Each version of an article that the topic still holds, for one that is too new to be in the archive."""
    found: list[Delivery] = []

    def look(batch: Sequence[Delivery], _: Sender) -> list[Outgoing]:
        found.extend(delivery for delivery in batch if delivery.message.id == id)
        return []

    broker.describe_topics(settings, ["articles"])
    parsers = {"articles": partial(parse, Article)}
    Loop(settings, parsers, look, MemoryBookmark(), quiet=frozenset(parsers)).run_once(drain=True)
    for delivery in found:
        delivery.message.crawled_at = moment(delivery.message.crawled_at, delivery.arrived, settings.timezone)
    return [delivery.message for delivery in sorted(found, key=lambda delivery: delivery.arrived)]
