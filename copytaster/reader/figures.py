"""MIND's figures: each for one impression, then the mean over impressions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from copytaster.features import Array


class Figures(NamedTuple):
    auc: float
    mrr: float
    ndcg5: float
    ndcg10: float


def ranks(scores: Array) -> Array:
    """1 for the best. A tie goes to the earlier candidate."""
    return np.argsort(-scores, kind="stable").argsort() + 1


def teaches(clicked: Array | None) -> bool:
    """An impression without a click, or with nothing else, has no right order."""
    return clicked is not None and 0 < int(np.count_nonzero(clicked)) < len(clicked)


def judge(clicked: Sequence[Array], scores: Sequence[Array]) -> Figures:
    """Every impression must teach. A click's gain in nDCG, 2^y − 1, is 1."""
    sizes = np.array([len(own) for own in clicked])
    owner, starts = np.repeat(np.arange(len(sizes)), sizes), sizes.cumsum() - sizes
    hit = np.concatenate(clicked)[np.lexsort((-np.concatenate(scores), owner))]
    rank, clicks = np.arange(len(owner)) - starts[owner] + 1, np.bincount(owner, hit)

    def total(values: Array) -> Array:
        return np.bincount(owner, values)

    auc = 1 - (total(hit * rank) - clicks * (clicks + 1) / 2) / (clicks * (sizes - clicks))
    gains = ((rank <= k) / np.log2(rank + 1) for k in (5, 10))
    ndcgs = (total(hit * gain) / total((rank <= clicks[owner]) * gain) for gain in gains)
    return Figures(*(float(values.mean()) for values in (auc, total(hit / rank) / clicks, *ndcgs)))
