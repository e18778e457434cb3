"""The commands that train."""

import time
from datetime import date
from pathlib import Path

from copytaster.errors import CopytasterError
from copytaster.files import Source, read_messages
from copytaster.settings import Settings
from launcher.figures import show_figures, write_scores
from launcher.terminal import progress
from trainer import backtest as replay
from trainer import report as page
from trainer.night import run_night
from trainer.training import Training


def train(settings: Settings, through: date | None, force: bool, leave_out: list[date], put_back: list[date]) -> None:
    run_night(settings, time.time(), through, progress, force=force, leave_out=leave_out, put_back=put_back)


def backtest(settings: Settings, source: Source, last_days: int, scores: Path | None, report: Path | None) -> None:
    _require_writable(scores, source.file)
    _require_writable(report, source.file)
    with replay.scratch_archive(read_messages(source, settings), settings) as archive:
        days = list(replay.backtest(Training(settings, archive), last_days, progress))
        if scores:
            write_scores(days, scores)
        show_figures(days, settings.model)
        if report:
            report.write_text(page.report(days, archive, settings, source.file.name), "utf-8")


def _require_writable(path: Path | None, source: Path) -> None:
    """Found out now, not after minutes of training."""
    if path and (path.is_dir() or not path.parent.is_dir()):
        raise CopytasterError(f"cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder is missing'}")
    if path and path.resolve() == source.resolve():
        raise CopytasterError(f"cannot write {path}: it is the file to be read")
