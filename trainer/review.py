"""Judges the sets: those that served, by what they really scored, and a candidate, before it is published."""

import logging
from collections import Counter
from datetime import date

import numpy as np
from sklearn.metrics import roc_auc_score

from copytaster.errors import CopytasterError
from copytaster.logbook import DayQuality, Logbook
from copytaster.modelset import ModelSet
from copytaster.taster import Taster
from trainer.archive import Archive
from trainer.audit import estimate_recall, stands_for
from trainer.drift import drift
from trainer.figures import judge

log = logging.getLogger(__name__)

REVIEWED_DAYS = 28  # late picks keep changing their figures
GATE_PICKS, GATE_DAYS, GATE_MARGIN = 20, 7, 0.1


def review(logbook: Logbook, archive: Archive, through: date) -> None:
    """Enter each recent day that was served, and the recall over all of them."""
    days, served = {}, []
    for day in [day for day in archive.days() if day <= through][-REVIEWED_DAYS:]:
        verdicts = archive.verdicts(day)
        pool = [(v, weight) for v, weight in zip(verdicts, stands_for(verdicts), strict=True) if v.score is not None]
        if not pool:
            continue
        served.append(day)
        columns = zip(*((v.picked, v.score, v.shortlisted, weight) for v, weight in pool), strict=True)
        picked, scores, listed, weights = map(np.array, columns)
        if picked.any():
            days[day] = verdicts
        if not (figures := judge(*(column[weights > 0] for column in (picked, scores, listed, weights)))):
            continue
        if day not in logbook.days:
            log.info(
                "%s was served at AUC %.3f, with %.0f%% of the pool shortlisted", day, figures.auc, 100 * listed.mean()
            )
        logbook.days[day] = DayQuality(
            model_set=Counter(str(verdict.model_set) for verdict, _ in pool).most_common(1)[0][0],
            articles=len(pool),
            picks=picked.sum(),
            auc=figures.auc,
            average_precision=figures.average_precision,
            recall=figures.shortlist.recall,
            share=listed.mean(),
        )
    logbook.night.drift = drift(archive, served)
    watched = [verdicts for day, verdicts in days.items() if archive.watched(day)]
    logbook.recall = estimate_recall(watched or list(days.values()), bool(watched))


def require_no_worse(candidate: ModelSet, current: ModelSet, archive: Archive) -> None:
    """The candidate has just learned the recent picks, so it has no excuse for ranking them far worse."""
    new, old = candidate.manifest, current.manifest
    # A larger model recalls its own days better, which is no reason to refuse a smaller one that was asked for.
    since = date.min if new.recipe == old.recipe else old.trained_through
    days = [day for day, summary in archive.days().items() if summary.picks and since < day <= new.trained_through]
    articles, picked = [], []
    for day in reversed(days[-GATE_DAYS:]):
        verdicts = [verdict for verdict in archive.verdicts(day) if verdict.judged]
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
