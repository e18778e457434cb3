"""Where the shortlist ends."""

from datetime import date

import numpy as np

from copytaster.features import Array

MIN_PICKS = 50  # fewer would let a few early picks hide most of the pool
LATE_DAYS = 2


def threshold_for_recall(scores: Array, picked: Array, recall: float) -> float | None:
    """The score that keeps `recall` of the picks, or None while there are too few picks to tell."""
    if picked.sum() < MIN_PICKS:
        return None
    return float(np.quantile(scores[picked], 1 - recall, method="lower"))


def threshold_for_budget(scores: Array, picks: int, articles: int) -> float | None:
    """The score that `articles` of these reached, or None while there are too few picks to trust the ranking."""
    if picks < MIN_PICKS:
        return None
    return float(np.sort(scores)[-articles]) if articles < len(scores) else 0.0


def shortlisted(score: float, threshold: float | None, day: date, trained_through: date) -> bool:
    """Imported history is scored like any article, but it is not news."""
    return (trained_through - day).days <= LATE_DAYS and (threshold is None or score >= threshold)
