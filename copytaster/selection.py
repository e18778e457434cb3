"""Where the shortlist ends."""

from datetime import date
from hashlib import blake2b

import numpy as np

from copytaster.features import Array

MIN_PICKS = 50  # fewer would let a few early picks hide most of the pool
LATE_DAYS = 2
_AUDIT = blake2b(digest_size=4, person=b"audit")  # a copy is quicker to make than a new one


def threshold_for_recall(scores: Array, picks: Array, recall: float) -> float:
    """The score that keeps `recall` of the picks. `picks` is 1 or 0, or for an unseen article its chance of a pick."""
    return float(np.quantile(scores, 1 - recall, weights=picks, method="inverted_cdf"))


def threshold_for_budget(scores: Array, articles: int) -> float:
    """The score that `articles` of these reached."""
    return float(np.sort(scores)[-articles]) if articles < len(scores) else 0.0


def shortlisted(score: float, threshold: float | None, day: date, trained_through: date) -> bool:
    return is_news(day, trained_through) and (threshold is None or score >= threshold)


def is_news(day: date, trained_through: date) -> bool:
    """Imported history is scored like any article, but never put before the editors."""
    return (trained_through - day).days <= LATE_DAYS


def audit_chance(id: str, share: float) -> float | None:
    """`share` for that share of all ids, and None for the rest. It is drawn by id, so that repeats agree."""
    draw = _AUDIT.copy()
    draw.update(id.encode())
    return share if int.from_bytes(draw.digest()) < share * 2**32 else None
