"""Where a consumer keeps its place."""

import logging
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


class MemoryBookmark:
    """Reads every partition from its start, alone, and remembers its place only while the process lives."""

    group = None

    def __init__(self) -> None:
        self._positions: Positions = {}

    def join(self, consumer: Any, topics: list[str]) -> None:
        consumer.assign(partitions(consumer, topics))
        for partition, at in self._positions.items():
            consumer.seek(partition, at)

    def commit(self, consumer: Any, positions: Positions) -> bool:
        self._positions |= positions
        return True

    def reached(self, consumer: Any, ends: Positions) -> bool:
        return all(self._positions.get(partition, 0) >= end for partition, end in ends.items())


def partitions(consumer: Any, topics: list[str]) -> list[TopicPartition]:
    return [TopicPartition(topic, number) for topic in topics for number in consumer.partitions_for_topic(topic)]
