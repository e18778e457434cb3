"""How far the last served day's articles and scores are from those of the week before."""

from datetime import date
from zlib import crc32

import numpy as np

from copytaster.features import Array, Features
from trainer.archive import Archive
from trainer.lessons import features_of

WEEK, SAMPLE, BINS = 7, 2000, 32


def stability_index(before: Array, now: Array) -> float:
    """The population stability index of two histograms, less what chance alone gives samples of their size."""
    used = before + now > 0
    before, now = before[used] + 0.5, now[used] + 0.5
    p, q = before / before.sum(), now / now.sum()
    chance = (used.sum() - 1) * (1 / before.sum() + 1 / now.sum())
    return max(float(((q - p) * np.log(q / p)).sum() - chance), 0)


def drift(archive: Archive, days: list[date]) -> dict[str, float]:
    """`days` were served by sets that had not learned them."""
    if len(days) < 2:
        return {}
    *week, last = (_histograms(archive, day) for day in days[-WEEK - 1 :])
    return {name: stability_index(np.sum([day[name] for day in week], axis=0), last[name]) for name in last}


def _histograms(archive: Archive, day: date) -> dict[str, Array]:
    served = [verdict for verdict in archive.verdicts(day) if verdict.score is not None]
    served = served[:: len(served) // SAMPLE + 1]
    articles = archive.articles(day, [verdict.id for verdict in served])
    inputs = features_of(Features(token_bits=20), articles)
    scores = np.clip(np.array([verdict.score for verdict in served], float), 1e-4, 1 - 1e-4)
    values = {
        "scores": np.log(scores / (1 - scores)).round(),
        "sources": np.array([crc32(f"{a.website} {a.organization} {a.category}".encode()) for a in articles]),
        "lengths": 2 * inputs["measures"][:, 0],
        "characters": inputs["characters"][inputs["characters"] > 0],
    }
    return {name: np.bincount(own.astype(np.int64) % BINS, minlength=BINS) for name, own in values.items()}
