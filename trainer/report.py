"""A backtest as one self-contained page, for an editor in chief."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import torch
from scipy import sparse

from copytaster.charts import PERCENT, Chart, Points, templates
from copytaster.errors import CopytasterError
from copytaster.features import Array, Features
from copytaster.settings import Settings
from trainer.archive import Archive
from trainer.backtest import JudgedDay, pooled
from trainer.figures import calibration, cut, found_by_reading, judge
from trainer.fitting import fit_logistic, one_hot
from trainer.lessons import Lessons
from trainer.matrices import by_article, tf_idf

SHARES = np.linspace(0, 1, 101)


def report(days: Sequence[JudgedDay], archive: Archive, settings: Settings, source: str) -> str:
    judged = {day.day.toordinal(): (day, day.figures) for day in days if day.figures}
    if not judged:
        raise CopytasterError("no report was written: none of the judged days has both picks and passes")
    ranked = [day for day, _ in judged.values()]
    picked, scores, chosen = pooled(days)
    plain = _baseline(ranked, archive)
    found = found_by_reading([(day.picked, day.column("score")) for day in ranked], SHARES)
    enough = int(np.searchsorted(found, settings.target_recall - 1e-9))
    shortlist, bins = cut(picked, chosen), calibration(picked, scores)
    auc = [(x, figures.auc) for x, (_, figures) in judged.items()]
    plain_auc = [(x, f.auc) for x, (y, s) in zip(judged, plain, strict=True) if (f := judge(y, s, s > 0))]
    curves = {"copytaster": found, "plain TF-IDF": found_by_reading(plain, SHARES)}
    diagonal = [(0, 0), (bins.max(), bins.max())]
    charts = [
        Chart(
            "How far down the list the picks are",
            "The share of picks found (up) by reading a share of each day's pool (across), best first.",
            {**{name: list(zip(SHARES, y, strict=True)) for name, y in curves.items()}, "unranked": [(0, 0), (1, 1)]},
            PERCENT,
            PERCENT,
            guide="unranked",
        ),
        Chart(
            "Ranking quality by day",
            "AUC: how often a pick is ranked above a pass. A coin scores 0.5, and a perfect ranking 1.",
            {"copytaster": auc, "plain TF-IDF": plain_auc},
            from_zero=False,
        ),
        Chart(
            "Do the scores mean what they say?",
            "Articles in ten equal groups: their mean score (across) and the share really picked (up).",
            {"copytaster": bins.tolist(), "exactly right": diagonal},
            PERCENT,
            PERCENT,
            guide="exactly right",
        ),
        Chart(
            "Which models it listened to",
            "Attention by model age. A rise in the newest models marks a change in the desk's taste.",
            _attention(days),
            y_format=PERCENT,
        ),
        Chart(
            "The pool",
            "Articles that came in each day.",
            {"articles": [(d.day.toordinal(), len(d.scores)) for d in days]},
        ),
        Chart(
            "The pick rate",
            "The share of each day's pool that the desk picked.",
            {"picked": [(day.day.toordinal(), day.picked.mean()) for day in days]},
            y_format=PERCENT,
        ),
    ]
    facts = {
        "articles a day": f"{len(picked) / len(ranked):,.0f}",
        "of them picked": f"{picked.mean():.1%}",
        "shortlisted, by a threshold set the night before": f"{shortlist.share:.0%}",
        "of picks were on that shortlist": f"{shortlist.recall:.0%}",
        f"AUC, against {np.mean(plain_auc, 0)[1]:.3f} for plain TF-IDF": f"{np.mean(auc, 0)[1]:.3f}",
    }
    headline = {"read": f"{SHARES[enough]:.0%}", "found": f"{found[enough]:.0%}"}
    page = templates("trainer").get_template("report.html")
    span = {"first": f"{days[0].day:%-d %B %Y}", "last": f"{days[-1].day:%-d %B %Y}"}
    return page.render(source=source, model=settings.model, headline=headline, facts=facts, charts=charts, **span)


def _attention(days: Sequence[JudgedDay]) -> dict[str, Points]:
    series: dict[str, list[tuple[float, float]]] = {}
    for day in days:
        weights = np.mean([list(score.attention.values()) for score in day.scores], axis=0)
        long = "long-memory" in day.scores[0].attention
        groups = zip(("newest", "2nd and 3rd", "older"), np.split(weights[long:], [1, 3]), strict=True)
        for name, group in (*groups, ("long memory", weights[:long])):
            if len(group):
                series.setdefault(name, []).append((day.day.toordinal(), group.sum()))
    return dict(series)


def _baseline(days: Sequence[JudgedDay], archive: Archive) -> list[tuple[Array, Array]]:
    """Each day's picks, and the scores of logistic regression on TF-IDF and metadata, fitted to the days before."""
    features = Features(token_bits=20)
    lessons, results, w = Lessons(archive, features), [], None
    for day in days:
        past, today = lessons.replay(day.day - timedelta(days=1)), lessons.of(day.day)
        seen = by_article(past.inputs, np.sign(past.inputs["counts"]), 2**features.token_bits).T @ past.weight
        idf = ((np.log((past.weight.sum() + 1) / (seen + 1)) + 1) * (seen >= 3)).astype(np.float32)
        known, unknown = (
            sparse.hstack(
                [tf_idf(part.inputs, idf, title=False), 0.15 * one_hot(part.inputs["names"], features.name_rows)], "csr"
            )
            for part in (past, today)
        )
        rate = np.average(past.picked, weights=past.weight).clip(1e-3, 0.999)
        balanced = past.weight / np.where(past.picked, rate, 1 - rate)
        w = fit_logistic(known, past.picked, balanced, torch.device("cpu"), offset=-1, start=w)
        results.append((today.picked, unknown @ w))
    return results
