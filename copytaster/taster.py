"""A model set that is loaded, checked and ready to score. The scorer, the backtest and the API all use this."""

import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from copytaster.days import moment
from copytaster.errors import CopytasterError
from copytaster.features import Array
from copytaster.messages import Article, Score, parse
from copytaster.modelset import ModelSet, Precision
from copytaster.runtime import Session
from copytaster.selection import shortlisted
from copytaster.settings import Device

BATCH = 64
PROBE_TOLERANCE = 2e-3


def precision_for(device: Device) -> Precision:
    return "float" if device == "cuda" else "int8"


class Taster:
    def __init__(self, model_set: ModelSet, zone: ZoneInfo, device: Device = "cpu", threads: int | None = None) -> None:
        self.manifest, self.zone, self.device = model_set.manifest, zone, device
        self.precision = precision_for(device)
        self._session = Session(model_set.graphs[self.precision], device, threads or 1)
        probes = self.manifest.probes
        scores, _ = self.predict([probe.article for probe in probes])
        if not np.allclose(scores, [probe.scores[self.precision] for probe in probes], rtol=0, atol=PROBE_TOLERANCE):
            raise CopytasterError(f"model set {self.manifest.name} scores its probes wrongly on this {device}")

    def predict(self, articles: Sequence[Article]) -> tuple[Array, Array]:
        """Each article's probability of a pick, and the attention that it gave each member of the set."""
        batches = (articles[at : at + BATCH] for at in range(0, len(articles), BATCH))
        scores, attention = zip(
            *(self._session.run(self.manifest.features.of(batch)) for batch in batches), strict=True
        )
        return np.concatenate(scores).clip(0, 1), np.concatenate(attention)[:, : len(self.manifest.members)]

    def score(
        self, articles: Iterable[Article | Mapping[str, Any]], arrived: Sequence[float] | None = None
    ) -> list[Score]:
        """Score articles, in order. `arrived` has the Unix time at which each came in, by default now."""
        batch = [item if isinstance(item, Article) else parse(Article, dict(item)) for item in articles]
        if not batch:
            return []
        manifest, name = self.manifest, self.manifest.name
        scores, attention = self.predict(batch)
        weights = attention.astype(float).round(4).tolist()
        days = [
            moment(article.crawled_at, arrival, self.zone).date()
            for article, arrival in zip(batch, arrived or [time.time()] * len(batch), strict=True)
        ]
        return [
            Score(
                id=article.id,
                title=article.title,
                url=article.url,
                day=day,
                score=score,
                shortlisted=shortlisted(score, manifest.threshold, day, manifest.trained_through),
                learning=manifest.threshold is None,
                model_set=name,
                trained_through=manifest.trained_through,
                attention=dict(zip(manifest.members, weight, strict=True)),
            )
            for article, day, score, weight in zip(batch, days, scores.tolist(), weights, strict=True)
        ]
