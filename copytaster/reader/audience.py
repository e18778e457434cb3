"""Replays a log in order of time, so that each impression is ranked by what was known strictly before it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, groupby, islice
from typing import NamedTuple, Self

import numpy as np

from copytaster.features import Array
from copytaster.reader.logs import Log, Visit
from copytaster.reader.tally import REPORTED, Tally

HISTORY = 50
TABLES = ("sums", "times", "habits", "readers")


class Offer(NamedTuple):
    """Candidates to rank for a reader. Articles are rows of whatever list has been encoded."""

    reader: int
    history: Array  # oldest first
    candidates: Array
    popularity: Array
    live: bool


class Audience:
    """A live one learns of a click at once. Any other learns of it when it turns up in the reader's history."""

    def __init__(self, live: bool, exposure: bool, counting: bool = True) -> None:
        """Without `counting` it keeps only the histories, for a model that does not use popularity."""
        self.live, self.exposure, self._counting = live, exposure and counting, counting
        self.tally, self.time = Tally(), -np.inf
        self._pasts: dict[int, dict[int, float]] = defaultdict(dict)  # each reader's clicks: tally row to time

    def replay(self, log: Log, training: bool = False) -> Iterator[tuple[int, Offer]]:
        """Each visit's place in the log, and its offer.

        An audience that is not live never sees the labels of a file that it is judged on. It does know those of
        the training log, so in training it sees each day's when that day is over.
        """
        tally, visits, ids = self.tally, log.visits, [article.id for article in log.articles]
        rows, unjudged = tally.rows(ids), list[Visit]()
        places = dict(zip(rows.tolist(), range(len(rows)), strict=True))

        def judge() -> None:
            for own in unjudged if self.exposure else ():
                tally.judged(rows[own.shown], rows[own.shown[own.clicked]], own.time)
            unjudged.clear()

        for time, group in groupby(sorted(range(len(visits)), key=lambda n: visits[n].time), lambda n: visits[n].time):
            if self.live or time // 86400 > self.time // 86400:
                judge()
            self.time, together = time, [(number, visits[number]) for number in group]
            for _, visit in together:
                self._click(visit.reader, rows[visit.history].tolist())
            for number, visit in together:
                past = self._pasts[visit.reader]
                known = (places[row] for row in reversed(past) if row in places)
                history = np.array(list(islice(known, HISTORY))[::-1], np.int32)
                if self._counting:
                    last_click = next(reversed(past.values()), time)
                    popularity = tally.popularity(rows[visit.shown], rows[history], time, last_click)
                else:
                    popularity = np.zeros((len(visit.shown), REPORTED), np.float32)
                yield number, Offer(visit.reader, history, visit.shown, popularity, self.live)
            for _, visit in together:
                if self.exposure:
                    tally.shown(rows[visit.shown], time)
                if visit.clicked is not None and (self.live or training):
                    unjudged.append(visit)
                if visit.clicked is not None and self.live:  # in the order that Redis keeps clicks of one moment
                    self._click(visit.reader, rows[sorted(visit.shown[visit.clicked], key=ids.__getitem__)].tolist())
        judge()

    def _click(self, reader: int, rows: list[int]) -> None:
        past = self._pasts[reader]
        if fresh := {row: self.time for row in rows if row not in past}:
            past |= fresh
            if self._counting:
                self.tally.clicked(np.array(list(fresh)), reader, self.time, past.values())

    def state(self) -> dict[str, Array]:
        tally, pasts = self.tally, self._pasts.values()
        return {
            "ids": np.frombuffer(json.dumps(list(tally.places)).encode(), np.uint8),
            **{name: getattr(tally, name) for name in TABLES},
            "time": np.array(self.time),
            "pasts": np.array([(reader, len(past)) for reader, past in self._pasts.items()], np.int64),
            "rows": np.fromiter(chain.from_iterable(pasts), np.int32),
            "clicks": np.fromiter(chain.from_iterable(past.values() for past in pasts), float),
        }

    def restore(self, state: dict[str, Array]) -> Self:
        tally, self.time = self.tally, float(state["time"])
        tally.places = {id: row for row, id in enumerate(json.loads(state["ids"].tobytes()))}
        vars(tally).update({name: state[name] for name in TABLES})
        clicks = zip(state["rows"].tolist(), state["clicks"].tolist(), strict=True)
        self._pasts.update((reader, dict(islice(clicks, count))) for reader, count in state["pasts"].tolist())
        return self
