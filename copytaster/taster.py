"""A model set that is loaded, checked and ready to score. The scorer, the backtest and the API all use this."""

import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from copytaster.days import moment
from copytaster.errors import CopytasterError
from copytaster.explain import Explanation, reasons
from copytaster.features import BATCH, Array
from copytaster.messages import Article, Score, parse
from copytaster.modelset import ModelSet, Precision
from copytaster.runtime import Session
from copytaster.selection import audit_chance, is_news, shortlisted
from copytaster.settings import Device

PROBE_TOLERANCE = 2e-3


def precision_for(device: Device) -> Precision:
    return "float" if device == "cuda" else "int8"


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
        self._session = Session(model_set.graphs[self.precision], device, threads or 1)
        probes = self.manifest.probes
        scores = [score.score for score in self.score(probe.article for probe in probes)]
        if not np.allclose(scores, [probe.scores[self.precision] for probe in probes], rtol=0, atol=PROBE_TOLERANCE):
            raise CopytasterError(f"model set {self.manifest.name} scores its probes wrongly on this {device}")

    def predict(self, articles: Sequence[Article], moments: Sequence[datetime]) -> tuple[Array, Array]:
        """Each article's probability of a pick, and the attention that it gave each member of the set."""
        features, starts = self.manifest.features, range(0, len(articles), BATCH)
        batches = (features.of(articles[at : at + BATCH], moments[at : at + BATCH]) for at in starts)
        scores, attention = zip(*map(self._session.run, batches), strict=True)
        return np.concatenate(scores).clip(0, 1), np.concatenate(attention)[:, : len(self.manifest.members)]

    def score(
        self, articles: Iterable[Article | Mapping[str, Any]], arrived: Sequence[float] | None = None
    ) -> list[Score]:
        """Score articles, in order. `arrived` has the Unix time at which each came in, by default now."""
        batch = [_article(item) for item in articles]
        if not batch:
            return []
        manifest, name = self.manifest, self.manifest.name
        arrivals = zip(batch, arrived or [time.time()] * len(batch), strict=True)
        moments = [moment(article.crawled_at, arrival, self.zone) for article, arrival in arrivals]
        scores, attention = self.predict(batch, moments)
        threshold, through, verdicts = manifest.threshold, manifest.trained_through, []
        weights = attention.astype(float).round(4).tolist()
        for article, when, score, weight in zip(batch, moments, scores.tolist(), weights, strict=True):
            listed = shortlisted(score, threshold, day := when.date(), through)
            verdicts.append(
                Score(
                    id=article.id,
                    title=article.title,
                    url=article.url,
                    day=day,
                    score=score,
                    shortlisted=listed,
                    audit=audit_chance(article.id, self.audit_share) if not listed and is_news(day, through) else None,
                    learning=threshold is None,
                    model_set=name,
                    trained_through=through,
                    attention=dict(zip(manifest.members, weight, strict=True)),
                )
            )
        return verdicts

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
