"""The desk behind its pages: the pool, the model set that explains, and the way out to Kafka."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from threading import Event, Lock
from typing import Self

from consumers.desk import pool
from consumers.desk.lists import Lists
from consumers.watcher import watch_tasters
from copytaster import broker
from copytaster.broker import Outgoing, Sender
from copytaster.consume import Delivery, Loop, Observer, parsers_for
from copytaster.disk import locked
from copytaster.errors import CopytasterError, Unavailable
from copytaster.messages import Label, Message, Seen
from copytaster.offsets import StoredBookmark
from copytaster.settings import Settings
from copytaster.store import Store

PATIENCE = 3  # seconds: an editor is waiting
STEP = 50  # messages written at once, so that a decision never waits long for its turn
FOLLOWED = ("articles", "scores", "labels")


class Desk:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.store, self.sets = settings, Store(settings, 0.25), watch_tasters(settings)
        self._topics = broker.describe_topics(settings, [*FOLLOWED, "seen"])
        self._path = settings.data_dir / "desk" / "pool.sqlite"
        ids = [self._topics[name].get("topic_id") for name in FOLLOWED]
        pool.prepare(self._path, f"{settings.timezone.key} {settings.fields} {ids}")
        self._database, self._writing = pool.connect(self._path), Lock()
        self._pool, self._pruned = pool.Pool(self._database, settings.timezone), 0.0
        self._senders: dict[str, Sender] = {}
        self._sending = {"labels": Lock(), "seen": Lock()}

    @classmethod
    @contextmanager
    def open(cls, settings: Settings) -> Iterator[Self]:
        with locked(settings.data_dir / "desk"), closing(cls(settings)) as desk, desk.sets.watching():
            yield desk

    def close(self) -> None:
        for sender in self._senders.values():
            sender.close()
        self._database.close()

    @contextmanager
    def lists(self) -> Iterator[Lists]:
        with closing(pool.connect(self._path)) as database:
            database.execute("BEGIN")  # one page sees one moment
            yield Lists(database)

    def follow(self, stop: Event, observer: Observer) -> None:
        parsers = parsers_for(self.settings, *FOLLOWED)
        with closing(pool.connect(self._path)) as database:
            bookmark = StoredBookmark(database, [self._topics[name] for name in FOLLOWED])
            # The scorer and the trainer send the bad records to the dead letters.
            Loop(self.settings, parsers, self._keep, bookmark, observer, stop, quiet=frozenset(parsers)).run()

    def decide(self, id: str, selected: bool | None, editor: str) -> None:
        """Returns only once Kafka has confirmed the decision."""
        label = Label(id=id, selected=selected, editor=editor, decided_at=datetime.now(UTC))
        self._send("labels", [label])
        with self._writing:
            self._pool.take([(label, time.time())])

    def report_seen(self, ids: Sequence[str]) -> None:
        self._send("seen", [Seen(id=id, seen_at=datetime.now(UTC)) for id in ids])

    def _keep(self, batch: Sequence[Delivery], _: Sender) -> list[Outgoing]:
        now = time.time()
        arrivals = [(delivery.message, delivery.arrived) for delivery in batch if delivery.arrived > now - pool.KEPT]
        for at in range(0, len(arrivals), STEP):
            with self._writing:
                self._pool.take(arrivals[at : at + STEP])
            time.sleep(0.001)  # a lock does not take turns by itself
        if now - self._pruned > 3600:
            with self._writing:
                self._pool.prune(now)
            self._pruned = now
        return []

    def _send(self, name: str, messages: Sequence[Message]) -> None:
        fields, topic, lock = self.settings.mapping(), self.settings.topic(name), self._sending[name]
        if not lock.acquire(timeout=PATIENCE):
            raise Unavailable("Kafka has not answered an earlier request")
        try:
            with broker.talking(self.settings):
                if name not in self._senders:
                    self._senders[name] = Sender(self.settings, PATIENCE)
                self._senders[name].send([Outgoing(topic, m.id.encode(), fields.encode(m)) for m in messages])
        except CopytasterError:
            if sender := self._senders.pop(name, None):
                sender.close()  # or it would deliver, later, what the editor was told had failed
            raise
        finally:
            lock.release()
