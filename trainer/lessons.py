"""The archive as the models see it: a day's features, verdicts and weights, and a bounded replay of earlier days."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np

from copytaster.features import Array, Features, Inputs, join, take
from copytaster.messages import Article
from trainer.archive import Archive, fingerprint
from trainer.audit import stands_for
from trainer.labels import share_of_picks_arrived

HORIZON = 365  # days that the replay reaches back
REPLAY_ARTICLES, REPLAY_TOKENS = 120_000, 30_000_000  # in it, at most


@dataclass(frozen=True)
class Lesson:
    keys: Array  # a 64-bit hash of each article's id
    days: Array  # as ordinals
    inputs: Inputs
    picked: Array
    weight: Array  # how many articles each stands for; 0 if nobody judged it
    audit: Array  # the factor of that weight that is due to the audit sample

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Array | slice) -> Self:
        inputs = take(self.inputs, rows)
        return type(self)(
            self.keys[rows], self.days[rows], inputs, self.picked[rows], self.weight[rows], self.audit[rows]
        )

    def labels(self) -> Self:
        """Without the features, which are costly to copy."""
        return replace(self, inputs={})

    def as_shown(self) -> Self:
        """Without the audit's weights. Among few articles, one pick that counts twenty times looks like a trend."""
        return replace(self, weight=self.weight / self.audit)

    def faded(self, half_life: float) -> Array:
        """The weights, halved for each `half_life` days before the last."""
        return self.weight * 0.5 ** ((self.days.max(initial=0) - self.days) / half_life).astype(np.float32)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        keys, days, *rest = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("keys", "days", "picked", "weight", "audit")
        )
        return cls(keys, days, join([part.inputs for part in parts]), *rest)


class Lessons:
    def __init__(self, archive: Archive, features: Features, ended: date = date.max) -> None:
        """`ended` is the last day that has."""
        self.archive, self.features, self._ended = archive, features, ended
        self._cache: dict[tuple[date, int, int], Lesson] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take note of days that the archive has gained."""
        left_out = self.archive.left_out()
        # A day with no picks is a holiday or an outage, and teaches nothing.
        self.days = {day: own for day, own in self.archive.days().items() if own.picks and day not in left_out}
        self._arrived = share_of_picks_arrived(self.archive, self._ended)

    def verdicts(self, day: date) -> Lesson:
        """All of the day's articles, judged or not, with their ids in place of features."""
        verdicts = self.archive.verdicts(day)
        ids = np.array([verdict.id for verdict in verdicts], object)
        keys = np.array([fingerprint(id.encode()) for id in ids], np.int64)
        picked, audit = np.array([verdict.picked for verdict in verdicts]), np.array(stands_for(verdicts), np.float32)
        weight = audit * np.where([verdict.labelled for verdict in verdicts], 1, self._arrived.get(day, 1))
        return Lesson(keys, np.full(len(ids), day.toordinal()), {"ids": ids}, picked, weight, audit.clip(min=1))

    def pool(self, day: date) -> Lesson:
        """All of the day's articles, judged or not."""
        whole = self.verdicts(day)
        return self.of(day) if whole.weight.all() else self._read(day, whole, np.arange(len(whole)))

    def of(self, day: date) -> Lesson:
        """All of the day's picks and passes."""
        return self._sample(day, 1, 1)

    def replay(self, through: date, days: int = HORIZON) -> Lesson:
        """The days up to `through`. Beyond the bounds, passes are thinned first, and weigh more for it."""
        span = [day for day in self.days if 0 <= (through - day).days < days]
        picks, passes = (sum(self.days[day][column] for day in span) for column in (0, 1))
        newest = self.of(span[-1])
        tokens = newest.inputs["tokens"].size / len(newest) if "tokens" in newest.inputs else 1
        limit = int(min(REPLAY_ARTICLES, REPLAY_TOKENS / tokens))
        pick_step = _step(picks, limit // 2)
        pass_step = _step(passes, limit - picks // pick_step)
        return Lesson.join([self._sample(day, pick_step, pass_step) for day in span])

    def forget(self, before: date) -> None:
        """Drop from the cache what later nights will not ask for: all but each older day's thinnest sample."""
        thinnest = {key[0]: key for key in sorted(self._cache) if (before - key[0]).days < HORIZON}
        self._cache = {
            key: part for key, part in self._cache.items() if key[0] >= before or key == thinnest.get(key[0])
        }

    def _sample(self, day: date, pick_step: int, pass_step: int) -> Lesson:
        """One in `pick_step` of the picks and one in `pass_step` of the passes, drawn by id."""
        if (key := (day, pick_step, pass_step)) not in self._cache:
            whole = self.verdicts(day)
            step = np.where(whole.picked, pick_step, pass_step).astype(np.int64)
            thinned = replace(whole, weight=(whole.weight * step).astype(np.float32))
            self._cache[key] = self._read(day, thinned, np.flatnonzero((whole.keys % step == 0) & (whole.weight > 0)))
        return self._cache[key]

    def _read(self, day: date, whole: Lesson, rows: Array) -> Lesson:
        articles = self.archive.articles(day, whole.inputs["ids"][rows].tolist())
        return replace(whole[rows], inputs=features_of(self.features, articles))


def features_of(features: Features, articles: Sequence[Article]) -> Inputs:
    """For archived articles, whose `crawled_at` is always set, in the newsroom's zone."""
    return features.of(articles, [article.crawled_at for article in articles if article.crawled_at])


def _step(count: int, limit: int) -> int:
    """A power of two, so that it seldom changes from night to night."""
    return 2 ** math.ceil(math.log2(max(count / limit, 1)))
