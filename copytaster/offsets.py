"""Where a consumer keeps its place."""

import logging
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import CommitFailedError, RebalanceInProgressError

log = logging.getLogger(__name__)

Positions = dict[TopicPartition, int]


class Bookmark(Protocol):
    @property
    def group(self) -> str | None: ...

    def join(self, consumer: Any, topics: list[str]) -> None:
        """Take up partitions, at the last commit."""

    def commit(self, consumer: Any, positions: Positions) -> bool:
        """Returns False if the commit should be tried again after the next poll."""

    def reached(self, consumer: Any, ends: Positions) -> bool:
        """Whether everything before `ends` is committed."""


@dataclass
class GroupBookmark:
    """Shares the partitions with a consumer group, whose offsets Kafka keeps."""

    group: str

    def join(self, consumer: Any, topics: list[str]) -> None:
        consumer.subscribe(topics)

    def commit(self, consumer: Any, positions: Positions) -> bool:
        try:
            consumer.commit({partition: OffsetAndMetadata(at, "", -1) for partition, at in positions.items()})
        except (CommitFailedError, RebalanceInProgressError):
            log.info("the group is rebalancing, so the last batch may be handled twice")
            return False
        return True

    def reached(self, consumer: Any, ends: Positions) -> bool:
        # Asked of the whole group, so an empty or late assignment is never taken for the end.
        return all((consumer.committed(partition) or 0) >= end for partition, end in ends.items())


class StoredBookmark:
    """Keeps the offsets beside what was read, so that the two cannot part. No consumer group is involved."""

    group = None

    def __init__(
        self,
        database: sqlite3.Connection,
        topics: Sequence[dict[str, Any]],
        on_gap: Callable[[Any, Positions], None] = lambda *_: None,
    ) -> None:
        self._database, self._on_gap = database, on_gap
        # Keyed by Kafka's own id for the topic, so that a new topic of the same name is read from its start.
        database.execute(
            "CREATE TABLE IF NOT EXISTS offsets (topic_id, partition, next, PRIMARY KEY (topic_id, partition))"
        )
        self._ids = {
            TopicPartition(topic["name"], partition["partition_index"]): str(topic.get("topic_id") or topic["name"])
            for topic in topics
            for partition in topic["partitions"]
        }

    def join(self, consumer: Any, topics: list[str]) -> None:
        firsts = consumer.beginning_offsets(list(self._ids))
        stored = {partition: self._next(partition) for partition in firsts}
        if overtaken := {part: first for part, first in firsts.items() if 0 <= stored[part] < first}:
            self._on_gap(consumer, overtaken)
        consumer.assign(list(firsts))
        for partition, first in firsts.items():
            consumer.seek(partition, max(stored[partition], first))

    def commit(self, consumer: Any, positions: Positions) -> bool:
        rows = [(self._ids[partition], partition.partition, at) for partition, at in positions.items()]
        with self._database:
            self._database.executemany("REPLACE INTO offsets VALUES (?, ?, ?)", rows)
        return True

    def reached(self, consumer: Any, ends: Positions) -> bool:
        return all(self._next(partition) >= end for partition, end in ends.items())

    def _next(self, partition: TopicPartition) -> int:
        """-1 for a partition that has never been read."""
        query = "SELECT coalesce(max(next), -1) FROM offsets WHERE topic_id = ? AND partition = ?"
        return self._database.execute(query, (self._ids[partition], partition.partition)).fetchone()[0]


def partitions(consumer: Any, topics: list[str]) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for topic in topics for number in consumer.partitions_for_topic(topic)]
