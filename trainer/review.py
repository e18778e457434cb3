"""Judges the sets: those that served, by what they really scored, and a candidate, before it is published."""

from collections import Counter
from datetime import date

import numpy as np
from sklearn.metrics import roc_auc_score

from copytaster.errors import CopytasterError
from copytaster.logbook import DayQuality
from copytaster.modelset import ModelSet
from copytaster.taster import Taster
from trainer.archive import Archive
from trainer.figures import judge

REVIEWED_DAYS = 28  # late picks keep changing their figures
GATE_PICKS, GATE_DAYS, GATE_MARGIN = 20, 7, 0.1


def review_days(archive: Archive, through: date) -> dict[date, DayQuality]:
    reviews = {}
    for day in [day for day in archive.days() if day <= through][-REVIEWED_DAYS:]:
        served = archive.served(day)
        judged = [(verdict.picked, *served[verdict.id]) for verdict in archive.verdicts(day) if verdict.id in served]
        if not judged:
            continue
        picked, scores, shortlisted, sets = map(np.array, zip(*judged, strict=True))
        if figures := judge(picked, scores, shortlisted.astype(bool)):
            reviews[day] = DayQuality(
                model_set=Counter(sets.tolist()).most_common(1)[0][0],
                articles=len(picked),
                picks=picked.sum(),
                auc=figures.auc,
                average_precision=figures.average_precision,
                recall=figures.shortlist.recall,
                share=figures.shortlist.share,
                mean_score=scores.mean(),
            )
    return reviews


def require_no_worse(candidate: ModelSet, current: ModelSet, archive: Archive) -> None:
    """The candidate has just learned the recent picks, so it has no excuse for ranking them far worse."""
    new, old = candidate.manifest, current.manifest
    # A larger model recalls its own days better, which is no reason to refuse a smaller one that was asked for.
    since = date.min if new.recipe == old.recipe else old.trained_through
    days = [day for day, summary in archive.days().items() if summary.picks and since < day <= new.trained_through]
    articles, picked = [], []
    for day in reversed(days[-GATE_DAYS:]):
        verdicts = archive.verdicts(day)
        articles += archive.articles(day, [verdict.id for verdict in verdicts])
        picked += [verdict.picked for verdict in verdicts]
        if GATE_PICKS <= sum(picked) <= len(picked) - GATE_PICKS:
            break
    else:
        return
    own, other = (
        roc_auc_score(picked, [score.score for score in Taster(model_set, archive.zone).score(articles)])
        for model_set in (candidate, current)
    )
    if own < other - GATE_MARGIN:
        raise CopytasterError(
            f"the set for {new.trained_through} was not published: it ranks the latest {sum(picked)} picks at "
            f"AUC {own:.2f}, and {old.name} at {other:.2f}. `train --force` publishes it anyway"
        )
