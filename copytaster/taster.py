"""A model set that is loaded, checked and ready to score. The scorer, the backtest and the API all use this."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from copytaster.days import moment
from copytaster.errors import CopytasterError
from copytaster.explain import Explanation, reasons
from copytaster.features import BATCH, Array
from copytaster.gpu import BoundSession
from copytaster.messages import Article, Score, parse
from copytaster.modelset import Manifest, ModelSet, Precision
from copytaster.runtime import Session
from copytaster.selection import audit_chance, is_news, shortlisted
from copytaster.settings import Device

PROBE_TOLERANCE = 2e-3
STRETCH = 32 * BATCH


def precision_for(device: Device) -> Precision:
    return "float" if device == "cuda" else "int8"


class Verdicts(NamedTuple):
    """A batch's scores, as columns."""

    manifest: Manifest
    articles: Sequence[Article]
    days: list[date]
    scores: Array
    attention: Array
    shortlisted: list[bool]
    audits: list[float | None]
    unlearned: Array  # whether the article's day is after the set's last

    def messages(self) -> Iterator[dict[str, Any]]:
        """The fields of each Score."""
        manifest, name, weights = self.manifest, self.manifest.name, self.attention.astype(float).round(4).tolist()
        rows = zip(self.articles, self.days, self.scores.tolist(), self.shortlisted, self.audits, weights, strict=True)
        for article, day, score, listed, audit, weight in rows:
            yield {
                "id": article.id,
                "title": article.title,
                "url": article.url,
                "day": day,
                "score": score,
                "shortlisted": listed,
                "audit": audit,
                "learning": manifest.threshold is None,
                "model_set": name,
                "trained_through": manifest.trained_through,
                "attention": dict(zip(manifest.members, weight, strict=True)),
            }


class Taster:
    def __init__(
        self,
        model_set: ModelSet,
        zone: ZoneInfo,
        device: Device = "cpu",
        threads: int | None = None,
        audit_share: float = 0,
    ) -> None:
        self.manifest, self.zone, self.device = model_set.manifest, zone, device
        self.audit_share = audit_share
        self.precision = precision_for(device)
        graph, probes = model_set.graphs[self.precision], self.manifest.probes
        if device == "cuda":
            example = self.manifest.features.of([probes[0].article], [datetime.now(zone)])
            self._session: Session = BoundSession(graph, example, device, threads or 1)
        else:
            self._session = Session(graph, device, threads or 1)
        scores = [score.score for score in self.score(probe.article for probe in probes)]
        if not np.allclose(scores, [probe.scores[self.precision] for probe in probes], rtol=0, atol=PROBE_TOLERANCE):
            raise CopytasterError(f"model set {self.manifest.name} scores its probes wrongly on this {device}")

    def predict(self, articles: Sequence[Article], moments: Sequence[datetime]) -> tuple[Array, Array]:
        """Each article's probability of a pick, and the attention that it gave each member of the set."""
        features, outputs = self.manifest.features, list[list[Array]]()
        # Several batches are read, then all run, so that the two do not take turns at emptying the processor's cache.
        for start in range(0, len(articles), STRETCH):
            starts = range(start, min(start + STRETCH, len(articles)), BATCH)
            batches = [features.of(articles[at : at + BATCH], moments[at : at + BATCH]) for at in starts]
            outputs += map(self._session.run, batches)
        scores, attention = zip(*outputs, strict=True)
        return np.concatenate(scores).clip(0, 1), np.concatenate(attention)[:, : len(self.manifest.members)]

    def judge(self, articles: Sequence[Article], arrived: Sequence[float]) -> Verdicts:
        through, threshold = self.manifest.trained_through, self.manifest.threshold
        moments = [moment(article.crawled_at, when, self.zone) for article, when in zip(articles, arrived, strict=True)]
        scores, attention = self.predict(articles, moments)
        days = [when.date() for when in moments]
        listed = [shortlisted(score, threshold, day, through) for score, day in zip(scores.tolist(), days, strict=True)]
        audits = [
            audit_chance(article.id, self.audit_share) if not own and is_news(day, through) else None
            for article, day, own in zip(articles, days, listed, strict=True)
        ]
        unlearned = np.array([day > through for day in days])
        return Verdicts(self.manifest, articles, days, scores, attention, listed, audits, unlearned)

    def score(
        self, articles: Iterable[Article | Mapping[str, Any]], arrived: Sequence[float] | None = None
    ) -> list[Score]:
        """Score articles, in order. `arrived` has the Unix time at which each came in, by default now."""
        batch = [_article(item) for item in articles]
        verdicts = self.judge(batch, arrived or [time.time()] * len(batch)).messages() if batch else ()
        return [Score(**fields) for fields in verdicts]

    def explain(
        self, article: Article | Mapping[str, Any], most: int = 12, arrived: float | None = None
    ) -> Explanation:
        """The article's score, and the words, authors and sources that moved it most."""
        article, arrived = _article(article), arrived or time.time()
        when = moment(article.crawled_at, arrived, self.zone)
        found = reasons(
            article, lambda batch: self.predict(batch, [when] * len(batch))[0], self.manifest.features, most
        )
        return Explanation(score=self.score([article], [arrived])[0], reasons=found)


def _article(item: Article | Mapping[str, Any]) -> Article:
    return item if isinstance(item, Article) else parse(Article, dict(item))
