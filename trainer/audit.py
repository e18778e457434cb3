"""The guard against the model teaching itself: what the audit sample says of the articles that nobody saw."""

from collections.abc import Sequence

from scipy.stats import beta

from copytaster.logbook import Recall
from trainer.archive import Verdict

CONFIDENCE = 0.95


def stands_for(verdicts: Sequence[Verdict]) -> list[float]:
    """For how many of a day's articles each one counts.

    An audited one stands for all that had its chance, as far as editors did not go through those themselves.
    """
    held_back = [verdict.judged for verdict in verdicts if verdict.shortlisted is False and not verdict.audit]
    unseen = 1 - sum(held_back) / len(held_back) if held_back else 0
    return [v.judged * (1 + unseen * (1 / v.audit - 1) if v.audit else 1) for v in verdicts]


def estimate_recall(days: Sequence[Sequence[Verdict]], watched: bool) -> Recall | None:
    """`watched` says that the days have seen records. Without them, a miss that nobody found cannot be known."""
    served = [verdict for day in days for verdict in day if verdict.shortlisted is not None]
    found = sum(verdict.picked for verdict in served if verdict.shortlisted)
    below = [verdict for verdict in served if not verdict.shortlisted]
    known, unseen = sum(verdict.picked for verdict in below), sum(not verdict.judged for verdict in below)
    if not found + known:
        return None
    sample = [verdict.picked for verdict in below if verdict.audit and verdict.judged]
    picks, passes, tail = sum(sample), len(sample) - sum(sample), (1 - CONFIDENCE) / 2
    # Clopper and Pearson's interval, for the pick rate among the unseen.
    rates = (
        picks / max(len(sample), 1),
        beta.ppf(1 - tail, picks + 1, passes) if passes else 1,
        beta.ppf(tail, picks, passes + 1) if picks else 0,
    )
    missed = [known + unseen * rate for rate in rates]
    estimate, low, high = (found / max(found + count, 1) for count in missed)
    share = 1 - len(below) / len(served)
    return Recall(
        days=len(days), share=share, missed=missed[0], estimate=estimate, interval=(low, high) if watched else None
    )
