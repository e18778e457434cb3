"""The front page behind POST /rank: it follows the topics, and ranks."""

import sqlite3
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import closing, suppress
from threading import Event, Lock
from typing import NamedTuple

import numpy as np

from consumers.reader.catalogue import Catalogue
from consumers.reader.pool import Pool
from consumers.watcher import Watcher
from copytaster import broker
from copytaster.broker import Outgoing, Sender
from copytaster.consume import Delivery, Loop, parsers_for, persist
from copytaster.days import moment
from copytaster.errors import BadRecord, Unavailable
from copytaster.features import Array
from copytaster.messages import Article, Forgotten, Impression, Label
from copytaster.modelset import ReaderManifest
from copytaster.offsets import StoredBookmark
from copytaster.reader.audience import Offer
from copytaster.reader.histories import Histories
from copytaster.reader.logs import reader_key
from copytaster.reader.ranker import Ranker
from copytaster.reader.tally import Tally
from copytaster.settings import Settings
from copytaster.store import Store
from exporters.metrics import ReaderMetrics

REMEMBERED = 200_000  # impressions and clicks, by which a repeat is known
FRESHNESS = 12 * 3600  # the half-life of a pick, for a reader of whom nothing is known


class Ranking(NamedTuple):
    ids: list[str]
    scores: Array
    model_set: str | None  # None if it is not personal


class Front:
    def __init__(self, settings: Settings, metrics: ReaderMetrics) -> None:
        self.settings, self.metrics, self.pool = settings, metrics, Pool(settings)
        self._store = Store(settings, kind=ReaderManifest)
        self._histories, self._quick_histories = Histories(settings), Histories(settings, 0.25)
        self._tally, self._counting = Tally(), Lock()
        self._counted: OrderedDict[int, None] = OrderedDict()
        self._forgotten: set[int] = set()
        self._caught_up = False
        self.sets = Watcher(self._store, self._load)

    def follow(self, stop: Event) -> None:
        followed = ("forgotten", "articles", "labels", "impressions")
        topics = broker.describe_topics(self.settings, followed)

        def loop(*names: str) -> Loop:
            bookmark = StoredBookmark(offsets, [topics[name] for name in names])
            parsers = parsers_for(self.settings, *names)
            # The scorer and the trainer send the bad records to the dead letters.
            return Loop(self.settings, parsers, self._take, bookmark, self.metrics, stop, frozenset(names), refill)

        def refill() -> None:
            if self._histories.were_lost() and offsets.execute("DELETE FROM offsets").rowcount:
                self._caught_up, self._tally, self._counted = False, Tally(), OrderedDict()
                raise Unavailable("Redis has lost the readers' histories, so the topics are read again")

        def read() -> None:
            loop("forgotten").run_once(drain=True)  # first, so that no replay brings a reader back
            loop(*followed).run_once(drain=True)
            if catalogue := self.sets.current:
                self._warm(catalogue)
            self._caught_up = self.metrics.serving = True
            loop(*followed).run_once(drain=False)

        with closing(sqlite3.connect(":memory:", isolation_level=None)) as offsets:
            persist(read, stop, self.metrics)

    def rank(self, user: str | None, candidates: list[str] | None, now: float) -> Ranking:
        picks, catalogue, read = self.pool.picks, self.sets.current, dict[str, float]()
        ids = list(picks if candidates is None else dict.fromkeys(candidates))
        if unknown := self.pool.unknown(id for id in ids if id not in picks):
            raise BadRecord("invalid", f"candidate {min(unknown)!r} is not in the article topic")
        history: dict[str, int] = {}
        if catalogue and user and ids:
            with suppress(Unavailable):  # a front page that is the same for all is better than none
                read = self._quick_histories.before(reader_key(user), now)
            history = {id: row for id, row in zip(read, catalogue.rows(list(read)), strict=True) if row is not None}
        with self._counting:
            tally = self._tally
            rows = tally.rows(ids)
            if not (catalogue and user and history):
                ages = np.array([max(now - picks[id].decided, 0) if id in picks else 10 * FRESHNESS for id in ids])
                return Ranking(ids, np.log2(1 + tally.recent_clicks(rows, now)) - ages / FRESHNESS, None)
            popularity = tally.popularity(rows, tally.rows(history), now, max(read.values()))
        offer = Offer(
            reader_key(user), np.array(list(history.values())), np.array(catalogue.rows(ids)), popularity, True
        )
        return Ranking(ids, catalogue.ranker.score([offer], catalogue.encoded)[0][:, 0], catalogue.manifest.name)

    def _load(self, name: str) -> Catalogue:
        catalogue = Catalogue(Ranker(self._store.read(name), self.settings.threads), self.pool)
        self._warm(catalogue)
        self.metrics.loaded(catalogue.manifest, self.settings.timezone)
        return catalogue

    def _warm(self, catalogue: Catalogue) -> None:
        with self._counting:
            shown = list(self._tally.places)
        catalogue.rows([*self.pool.picks, *shown])

    def _take(self, batch: Sequence[Delivery], _: Sender) -> list[Outgoing]:
        forgotten = [int(d.message.id) for d in batch if isinstance(d.message, Forgotten)]
        self._forgotten.update(forgotten)
        self._histories.forget(forgotten)
        if arrivals := [(d.message, d.arrived) for d in batch if isinstance(d.message, Article | Label)]:
            self.pool.take(arrivals)
            self.metrics.pool.set(len(self.pool.picks))
            if catalogue := self.sets.current:
                catalogue.drop(message.id for message, _ in arrivals if isinstance(message, Article))
                if self._caught_up:
                    catalogue.rows(list(self.pool.picks))
        visits = [
            (own, reader, moment(own.time, delivery.arrived, self.settings.timezone).timestamp())
            for delivery in batch
            if isinstance(own := delivery.message, Impression)
            and (reader := reader_key(own.user)) not in self._forgotten
        ]
        pasts = iter(self._histories.add([(reader, when, own.clicked) for own, reader, when in visits if own.clicked]))
        for impression, reader, when in visits:
            with self._counting:
                self._count(impression, reader, when, next(pasts) if impression.clicked else {})
        return []

    def _count(self, impression: Impression, reader: int, when: float, past: dict[str, float]) -> None:
        """An impression may come again, perhaps with more clicks."""
        tally, key = self._tally, (impression.id, reader)
        shown = tally.rows(impression.shown if self._is_new(key) else ())
        hits = [id for id in impression.clicked if self._is_new((key, id))]
        tally.shown(shown, when)
        tally.judged(shown, tally.rows(hits), when)
        if firsts := [id for id in hits if past.get(id) == when]:
            tally.clicked(tally.rows(firsts), reader, when, past.values())

    def _is_new(self, event: object) -> bool:
        known = hash(event) in self._counted
        self._counted[hash(event)] = None
        if len(self._counted) > REMEMBERED:
            self._counted.popitem(last=False)
        return not known
