"""How good a day's scores were. Arrays in, numbers out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_auc_score

from copytaster.features import Array


class Cut(NamedTuple):
    """The pool cut at one threshold."""

    f1: float
    precision: float
    recall: float
    share: float  # of the pool that is read


class Figures(NamedTuple):
    auc: float
    average_precision: float
    hindsight: Cut  # at the threshold with the best F1, as the paper reports it
    shortlist: Cut  # at the threshold that was fixed the night before


def cut(picked: Array, chosen: Array) -> Cut:
    found = (picked & chosen).sum()
    return Cut(
        2 * found / (picked.sum() + chosen.sum()), found / max(chosen.sum(), 1), found / picked.sum(), chosen.mean()
    )


def judge(picked: Array, scores: Array, shortlisted: Array, weight: Array | None = None) -> Figures | None:
    """None for a day without both picks and passes, which no ranking can get right or wrong."""
    if picked.all() or not picked.any():
        return None
    precision, recall, thresholds = precision_recall_curve(picked, scores)
    best = thresholds[(precision * recall / np.maximum(precision + recall, 1e-12))[:-1].argmax()]
    return Figures(
        roc_auc_score(picked, scores, sample_weight=weight),
        average_precision_score(picked, scores, sample_weight=weight),
        cut(picked, scores >= best),
        cut(picked, shortlisted),
    )


def calibration(picked: Array, scores: Array, bins: int = 10) -> Array:
    """The mean score and the pick rate of each of `bins` groups of equal size, lowest scores first."""
    groups = np.array_split(scores.argsort(), min(bins, len(scores)))
    return np.array([(scores[group].mean(), picked[group].mean()) for group in groups])


def calibration_error(picked: Array, scores: Array) -> float:
    return float(np.abs(np.diff(calibration(picked, scores))).mean())


def found_by_reading(days: Sequence[tuple[Array, Array]], shares: Array) -> Array:
    """The share of all picks found by reading the top `shares` of each day. A day is its picks and its scores."""
    found = sum(
        np.append(0, picked[np.argsort(-scores)].cumsum())[(shares * len(picked) + 1e-9).astype(int)]
        for picked, scores in days
    )
    return np.asarray(found) / sum(picked.sum() for picked, _ in days)
