"""The commands that train."""

import csv
import time
from datetime import date
from pathlib import Path

from copytaster.errors import CopytasterError
from copytaster.files import read_messages
from copytaster.settings import Settings
from launcher.terminal import progress, show_figures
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
