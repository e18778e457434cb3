"""The one consume loop: poll, parse, handle, send, confirm, commit."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import Any, NamedTuple, Protocol

from copytaster import broker
from copytaster.broker import Outgoing, Sender
from copytaster.errors import BadRecord, Unavailable
from copytaster.fields import MAPPED
from copytaster.messages import KINDS, parse
from copytaster.offsets import Bookmark, Positions, partitions
from copytaster.settings import Settings

log = logging.getLogger(__name__)

BATCH = 2000
POLL_MS = 1000
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 10
FIRST_ARRIVAL = "copytaster-timestamp"


class Delivery(NamedTuple):
    record: Any  # kafka-python's ConsumerRecord
    message: Any

    @property
    def arrived(self) -> float:
        """A record that is replayed from the dead letters keeps the time of its first arrival."""
        return first_timestamp(self.record) / 1000


def first_timestamp(record: Any) -> int:
    stated = dict(record.headers).get(FIRST_ARRIVAL) if record.headers else None
    return int(stated) if stated and stated.isdigit() and len(stated) <= 13 else record.timestamp


class Handler(Protocol):
    def __call__(self, batch: Sequence[Delivery], sender: Sender, /) -> Sequence[Outgoing]:
        """Returns an answer for each delivery, or none at all. It may be given a delivery more than once."""


class Observer:
    """Is told what the loop does. This one ignores it."""

    def turned(self, connected: bool) -> None: ...
    def confirmed(self, batch: Sequence[Delivery]) -> None: ...
    def dead_lettered(self, reason: str) -> None: ...
    def polled(self, lag: int) -> None: ...


def persist(work: Callable[[], None], stop: Event, observer: Observer) -> None:
    """Sit out outages, with pauses that double."""
    pause = FIRST_PAUSE
    while not stop.is_set():
        started = time.monotonic()
        try:
            return work()
        except Unavailable as outage:
            log.warning("%s; trying again", outage)
            observer.turned(connected=False)
            pause = FIRST_PAUSE if time.monotonic() - started > 120 else pause
            stop.wait(pause)
            pause = min(2 * pause, LONGEST_PAUSE)


def start(settings: Settings, work: Callable[[], None], stop: Event, observer: Observer) -> None:
    """An outage at the start is an error, unless the settings say to wait."""
    if settings.wait_for_services:
        persist(work, stop, observer)
    else:
        work()


def parsers_for(settings: Settings, *names: str) -> dict[str, Callable[[bytes], Any]]:
    """For each of these topics. Those that a newsroom may already have are read under its own field names."""
    decode = settings.mapping().decode
    return {name: partial(decode if KINDS[name] in MAPPED else parse, KINDS[name]) for name in names}


@dataclass
class Loop:
    settings: Settings
    parsers: Mapping[str, Callable[[bytes], Any]]  # by our name for the topic
    handler: Handler
    bookmark: Bookmark
    observer: Observer = field(default_factory=Observer)
    stop: Event = field(default_factory=Event)
    quiet: frozenset[str] = frozenset()  # topics whose bad records another consumer sends to the dead letters
    chore: Callable[[], None] = lambda: None  # done at each turn, with records or without

    def __post_init__(self) -> None:
        self._names = {self.settings.topic(name): name for name in self.parsers}

    def run(self, drain: bool = False) -> None:
        """Run until stopped, or with `drain` until caught up. An outage is sat out; it commits nothing."""
        persist(lambda: self.run_once(drain), self.stop, self.observer)

    def run_once(self, drain: bool) -> None:
        """Connect and run. An outage raises Unavailable, and a later run starts from the last commit."""
        with broker.consumer(self.settings, self.bookmark.group) as consumer, broker.sender(self.settings) as sender:
            self.bookmark.join(consumer, list(self._names))
            committed: Positions = {}
            ends = _end_offsets(consumer, list(self._names)) if drain else None
            while not self.stop.is_set():
                self.chore()
                waiting = 100 if drain else POLL_MS
                records = [record for part in consumer.poll(waiting, BATCH).values() for record in part]
                positions = _positions(consumer)
                if records:
                    self._process(records, sender)
                if positions != committed and self.bookmark.commit(consumer, positions):
                    committed = positions
                self.observer.polled(_lag(consumer, positions))
                self.observer.turned(bool(records) or _connected(consumer))
                if ends is not None and _past(positions, ends) and self.bookmark.reached(consumer, ends):
                    return

    def _process(self, records: Sequence[Any], sender: Sender) -> None:
        batch, bad = [], []
        for record in records:
            if record.value is None:  # a tombstone: the producer's housekeeping, not a message
                continue
            name = self._names[record.topic]
            try:
                batch.append(Delivery(record, self.parsers[name](record.value)))
            except BadRecord as error:
                if name not in self.quiet:
                    bad.append((record, error))
        answers = self.handler(batch, sender) if batch else []
        for place in reversed(sender.attempt(answers)):
            fault = BadRecord("too-large", f"its answer is too large for topic {answers[place].topic}")
            bad.append((batch.pop(place).record, fault))
        if bad:
            letters = [self._dead_letter(record, fault) for record, fault in bad]
            # One that does not fit, as a compressed record may not, still says where the original is.
            sender.send([letters[place]._replace(key=None, value=b"") for place in sender.attempt(letters)])
            log.warning("%d records went to the dead letters; the first because %s", len(bad), bad[0][1])
        self.observer.confirmed(batch)
        for _, fault in bad:
            self.observer.dead_lettered(fault.reason)

    def _dead_letter(self, record: Any, fault: BadRecord) -> Outgoing:
        facts = {
            "reason": fault.reason,
            "detail": str(fault)[:500],
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "timestamp": first_timestamp(record),
        }
        headers = [(name, str(fact).encode()) for name, fact in facts.items()]
        return Outgoing(self.settings.topic("dead-letters"), record.key, record.value, headers=headers)


def _end_offsets(consumer: Any, topics: list[str]) -> Positions:
    every = partitions(consumer, topics)
    starts = consumer.beginning_offsets(every)
    return {partition: end for partition, end in consumer.end_offsets(every).items() if end > starts[partition]}


def _positions(consumer: Any) -> Positions:
    """Where the consumer stands. Unlike the last record's offset, this is past any transaction marker."""
    # position() would make a trip to the IO thread for each partition, and raises during a rebalance.
    return {partition: at.offset for partition, at in consumer._subscription.all_consumed_offsets().items()}


def _past(positions: Positions, ends: Positions) -> bool:
    return all(at >= ends.get(partition, 0) for partition, at in positions.items())


def _connected(consumer: Any) -> bool:
    """poll() returns nothing for a quiet topic and a dead broker alike. A live one answers fetches or heartbeats."""
    transports = [link.transport for link in list(consumer._manager._conns.values()) if link.connected]
    return any(transport and time.monotonic() - transport.last_read < broker.PATIENCE for transport in transports)


def _lag(consumer: Any, positions: Positions) -> int:
    states = dict(consumer._subscription.assignment)
    return sum(max((states[part].highwater or 0) - at, 0) for part, at in positions.items() if part in states)
