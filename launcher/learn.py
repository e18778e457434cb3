"""The commands that train."""

import csv
import time
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np

from copytaster.errors import CopytasterError
from copytaster.files import read_messages
from copytaster.settings import Settings
from launcher.terminal import console, progress, table
from trainer import backtest as replay
from trainer.night import run_night


def train(settings: Settings, through: date | None) -> None:
    run_night(settings, time.time(), through, progress)


def backtest(settings: Settings, file: Path, last_days: int, scores: Path | None) -> None:
    _require_writable(scores, file)
    with replay.scratch_archive(read_messages(file), settings) as archive:
        days = list(replay.backtest(archive, settings, last_days, progress))
    if scores:
        with scores.open("w", encoding="utf-8", newline="") as out:
            csv.writer(out).writerows([("id", "score"), *((s.id, s.score) for day in days for s in day.scores)])
    show_figures(days, settings.model)


def _require_writable(path: Path | None, source: Path) -> None:
    """Found out now, not after minutes of training."""
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise CopytasterError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder is missing'}")
    if path and path.resolve() == source.resolve():
        raise CopytasterError(f"cannot write {path}: it is the file to be read")


def show_figures(days: Sequence[replay.JudgedDay], model: str) -> None:
    listing = table(
        "day",
        "pool",
        "picks",
        "AUC",
        "AP",
        "best\nF1",
        "its\nprec.",
        "its\nrecall",
        "list\nF1",
        "list\nprec.",
        "list\nrecall",
        "list\nshare",
    )
    listing.collapse_padding = True
    rows = []
    for day in days:
        row = [f.auc, f.average_precision, *f.hindsight[:3], *f.shortlist] if (f := day.figures) else []
        rows += [row] if row else []
        listing.add_row(str(day.day), str(len(day.scores)), str(day.picked.sum()), *(f"{value:.3f}" for value in row))
    if rows:
        listing.add_row("mean", "", "", *(f"{value:.3f}" for value in np.mean(rows, axis=0)), style="bold")
    console.print(listing)
    console.print(
        f"Model {model}. AP is average precision. The best F1 takes its threshold in hindsight.\n"
        "The list is the shortlist that editors get, with its threshold fixed the night before."
    )
