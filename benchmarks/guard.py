"""Replays a corpus with editors who see only what the desk shows.

python -m benchmarks.guard FILE [--timezone TZ] [--last-days N] [--only MODE]

The first seven days are labelled whole. After them, in mode `guard`, editors see the shortlist and the audit
sample, and the desk reports that. In `no-guard` they see the shortlist, and all else counts as passed over. In
`all-labels` they see everything. Scores come from torch, as the export does not bear on the outcome.
"""

from datetime import date

import numpy as np

from benchmarks.replay import Results, command_line, read_days
from copytaster.messages import Article, Label, Message, Score, Seen
from copytaster.selection import audit_chance, shortlisted
from copytaster.settings import Settings, read_settings
from trainer.audit import estimate_recall
from trainer.backtest import scratch_archive
from trainer.lessons import features_of
from trainer.training import Training

MODES, LABELLED_DAYS = ("guard", "no-guard", "all-labels"), 7


def replay(pool: dict[date, list[Article]], picks: set[str], settings: Settings, mode: str, last_days: int) -> str:
    results, judged, tally = Results(), list(pool)[-last_days:], np.zeros(4)
    with scratch_archive([], settings) as archive:
        training = Training(settings, archive)
        for number, (day, articles) in enumerate(pool.items()):
            messages: list[Message] = list(articles)
            shown = [article.id for article in articles]
            if number >= LABELLED_DAYS and (through := training.through):
                scores = training.learner.predict(features_of(training.learner.features, articles))[0]
                threshold, share = training.threshold(), settings.audit_share * (mode == "guard")
                listed = np.array([shortlisted(score, threshold, day, through) for score in scores])
                audits = [None if own else audit_chance(id, share) for id, own in zip(shown, listed, strict=True)]
                fixed = {"title": None, "url": None, "day": day, "learning": False, "model_set": "", "attention": {}}
                messages += [
                    Score(id=id, score=score, shortlisted=own, audit=audit, trained_through=through, **fixed)
                    for id, score, own, audit in zip(shown, scores, listed, audits, strict=True)
                ]
                picked = np.array([id in picks for id in shown])
                if mode != "all-labels":
                    shown = [id for id, own, audit in zip(shown, listed, audits, strict=True) if own or audit]
                if mode != "no-guard":
                    messages += [Seen(id=id) for id in shown]
                if day in judged:
                    results.add(mode, day, picked, scores)
                    tally += (picked & listed).sum(), picked.sum(), len(shown), len(articles)
            messages += [Label(id=id, selected=True, decided_at=articles[0].crawled_at) for id in shown if id in picks]
            archive.take((message, 4e9) for message in messages)
            archive.settle()
            training.lessons.refresh()
            if day != judged[-1]:
                training.advance(day)
        recall = estimate_recall([archive.verdicts(day) for day in judged], watched=mode != "no-guard")
    assert recall
    interval = "{:.3f} to {:.3f}".format(*recall.interval) if recall.interval else "unverified"
    auc = np.mean([figures.auc for figures in results[mode].values()])
    truth = f"read {tally[2] / tally[3]:.0%}  true recall {tally[0] / tally[1]:.3f}"
    return f"{mode:10}  AUC {auc:.4f}  {truth}  estimated {recall.estimate:.3f} ({interval})"


def main() -> None:
    arguments = command_line(__doc__, only={"choices": MODES, "action": "append"})
    settings = read_settings(timezone=arguments.timezone)
    pool, picks = read_days(arguments.file, settings)
    for mode in arguments.only or MODES:
        print(replay(pool, picks, settings, mode, arguments.last_days), flush=True)


if __name__ == "__main__":
    main()
