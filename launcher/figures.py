"""What a backtest or the demo ends with."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from launcher.terminal import console, table
from trainer.backtest import JudgedDay, pooled
from trainer.figures import calibration_error, cut


def show_figures(days: Sequence[JudgedDay], model: str) -> None:
    hindsight = "best\nF1", "its\nprec.", "its\nrecall"
    shortlist = "list\nF1", "list\nprec.", "list\nrecall", "list\nshare"
    listing = table("day", "pool", "picks", "AUC", "AP", *hindsight, *shortlist)
    listing.collapse_padding = True
    rows = []
    for day in days:
        row = [f.auc, f.average_precision, *f.hindsight[:3], *f.shortlist] if (f := day.figures) else []
        rows += [row] if row else []
        listing.add_row(str(day.day), str(len(day.scores)), str(day.picked.sum()), *(f"{value:.3f}" for value in row))
    if rows:
        listing.add_row("mean", "", "", *(f"{value:.3f}" for value in np.mean(rows, axis=0)), style="bold")
    console.print(listing)
    if rows:  # the target recall is of all picks, and not a mean of days
        picked, scores, listed = pooled(days)
        lists, error = cut(picked, listed), calibration_error(picked, scores)
        console.print(f"The lists held {lists.recall:.1%} of all picks, in {lists.share:.1%} of the pool.")
        console.print(f"Calibration error {error:.4f}, at a pick rate of {picked.mean():.4f}.")
    console.print(
        f"Model {model}. AP is average precision. The best F1 takes its threshold in hindsight.\n"
        "The list is the shortlist that editors get, with its threshold fixed the night before."
    )


def write_scores(days: Sequence[JudgedDay], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows([("id", "score"), *((s.id, s.score) for day in days for s in day.scores)])
