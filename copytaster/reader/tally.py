"""How popular each article has been. The sums decay with time, and do not depend on the order of the events."""

from collections.abc import Iterable

import numpy as np

from copytaster.features import Array

RATES = np.log(2) / np.array([np.inf, 7 * 86400, 86400, 6 * 3600, 3600, 900])  # from half-lives
CLICKS, SHOWN, JUDGED, HITS = range(4)  # the last two: showings whose outcome is known, and their clicks
NEVER, AGELESS = 1e12, 1e8  # a time and an age, in seconds
REPORTED = 5  # the first columns of `popularity` are the report's
RECENT = 2 * REPORTED + 2  # its column of the clicks with a half-life of six hours
PRIOR_SHOWINGS, READER_BITS = 20, 4096


class Tally:
    """Row 0 is for all articles together."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {"": 0}
        self.sums = np.full((1, 4, len(RATES)), -np.inf)  # as logs of Σ exp(rate · time)
        self.times = np.full((1, 3), NEVER)  # of the first click, the first showing, and minus the last click
        self.habits = np.zeros((1, 4))  # of those who clicked: the sums of two habits, and of their squares
        self.readers = np.zeros((1, READER_BITS // 64), np.uint64)  # a bit for each, which many share

    def rows(self, ids: Iterable[str]) -> Array:
        places = self.places
        rows = np.array([places.setdefault(id, len(places)) for id in ids], np.int64)
        if len(places) > len(self.sums):
            self.sums, self.times, self.habits, self.readers = (
                np.concatenate([table, np.full((len(places), *table.shape[1:]), empty, table.dtype)])
                for table, empty in ((self.sums, -np.inf), (self.times, NEVER), (self.habits, 0), (self.readers, 0))
            )
        return rows

    def clicked(self, rows: Array, reader: int, time: float, past: Iterable[float]) -> None:
        """A reader's first clicks on these articles. `past` has the time of each of that reader's clicks."""
        times = [own for own in past if own <= time] or [time]
        in_session, in_all = len(times) / len(set(times)), len(times)
        self._add(CLICKS, rows, time)
        self.times[rows] = np.minimum(self.times[rows], (time, NEVER, -time))
        self.habits[rows] += in_session, in_all, in_session**2, in_all**2
        self.readers[rows, reader % READER_BITS // 64] |= np.uint64(1 << reader % 64)

    def shown(self, rows: Array, time: float) -> None:
        self._add(SHOWN, rows, time)
        self.times[rows, 1] = np.minimum(self.times[rows, 1], time)

    def judged(self, rows: Array, hits: Array, time: float) -> None:
        self._add(JUDGED, rows, time)
        self._add(HITS, hits, time)

    def counts(self, rows: Array, time: float) -> Array:
        """[articles, kinds, half-lives]. An event that a wrong clock put after `time` counts once, not more."""
        sums = self.sums[rows]
        return np.exp(np.minimum(sums - RATES * time, sums[:, :, :1]))

    def recent_clicks(self, rows: Array, time: float) -> Array:
        """With a half-life of six hours."""
        return self.counts(rows, time)[:, CLICKS, 3]

    def popularity(self, rows: Array, history: Array, time: float, last_click: float) -> Array:
        """A row for each candidate. Recent counts also come as shares of all traffic, which varies by the hour."""
        counts = self.counts(np.concatenate([[0], rows]), time)
        everything, counts = counts[0], counts[1:]
        usual = (everything[HITS] + 1) / (everything[JUDGED] + PRIOR_SHOWINGS)
        reported = self._reported(np.concatenate([rows, history]))
        readers_usual = reported[len(rows) :].sum(0) / max(len(history), 1)
        columns = [
            reported[: len(rows)],
            np.broadcast_to(readers_usual, (len(rows), REPORTED)),
            counts[:, CLICKS, 1:],
            counts[:, SHOWN, :1],
            (counts[:, [CLICKS, SHOWN], 1:] / (everything[[CLICKS, SHOWN], 1:] + 1)).reshape(len(rows), -1),
            (counts[:, HITS, ::2] / usual[::2] + PRIOR_SHOWINGS) / (counts[:, JUDGED, ::2] + PRIOR_SHOWINGS),
            np.minimum(np.abs(self.times[rows] - (time, time, -time)), AGELESS),
            self._company(rows, history, time, last_click),
        ]
        return np.concatenate(columns, 1, dtype=np.float32)

    def _company(self, rows: Array, history: Array, time: float, last_click: float) -> Array:
        """How far a candidate has the same readers as the reader's articles, and came out with the last of them."""
        columns = np.zeros((len(rows), 7))
        if len(history):
            own, others = self.readers[rows], self.readers[history[-20:]]
            sizes = [np.bitwise_count(bits).sum(1, dtype=np.int32) for bits in (own, others)]
            shared = np.bitwise_count(own[:, None] & others).sum(2, dtype=np.int32)
            cosines = shared / np.sqrt(np.maximum(np.outer(*sizes), 1))
            ages, latest = (np.log1p(np.abs(time - self.times[some, 0])) for some in (rows, history[-1]))
            columns[:, 0], columns[:, 1], columns[:, 2] = cosines.mean(1), cosines[:, -5:].mean(1), cosines[:, -1]
            columns[:, 3], columns[:, 4] = ages - latest, np.abs(self.times[rows, 0] - self.times[history[-1], 0])
            columns[:, 5:] = latest, time - last_click
        return columns

    def _reported(self, rows: Array) -> Array:
        """How many readers clicked, and the mean and deviation of their clicks in a session and in all."""
        readers = np.exp(self.sums[rows, CLICKS, :1]).round()
        moments = self.habits[rows] / np.maximum(readers, 1)
        deviations = np.sqrt(np.maximum(moments[:, 2:] - moments[:, :2] ** 2, 0)).round(3)
        return np.log1p(np.concatenate([readers, moments[:, :2], deviations], 1))

    def _add(self, kind: int, rows: Array, time: float) -> None:
        if len(rows):
            self.sums[rows, kind] = np.logaddexp(self.sums[rows, kind], RATES * time)
            self.sums[0, kind] = np.logaddexp(self.sums[0, kind], RATES * time + np.log(len(rows)))
