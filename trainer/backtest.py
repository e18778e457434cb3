"""Replays a file day by day through the real archive, trainer and runtime, with no services."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from copytaster.errors import CopytasterError
from copytaster.features import Array
from copytaster.messages import Message, Score
from copytaster.runtime import choose_device
from copytaster.settings import Settings
from copytaster.taster import Taster
from trainer.archive import Archive, open_archive
from trainer.figures import Figures, judge
from trainer.labels import require_matching_labels
from trainer.training import Progress, Training


@dataclass(frozen=True)
class JudgedDay:
    day: date
    scores: list[Score]
    picked: Array

    @classmethod
    def of(cls, archive: Archive, day: date, scores: list[Score]) -> "JudgedDay":
        picks = {verdict.id for verdict in archive.verdicts(day) if verdict.picked}
        return cls(day, scores, np.array([score.id in picks for score in scores]))

    def column(self, field: str) -> Array:
        return np.array([getattr(score, field) for score in self.scores])

    @cached_property
    def figures(self) -> Figures | None:
        return judge(self.picked, self.column("score"), self.column("shortlisted"))


def pooled(days: Iterable[JudgedDay]) -> list[Array]:
    """The picks, scores and shortlists of all the days that have figures, each joined into one."""
    columns = [(day.picked, day.column("score"), day.column("shortlisted")) for day in days if day.figures]
    return [np.concatenate(column) for column in zip(*columns, strict=True)]


@contextmanager
def scratch_archive(messages: Iterable[Message], settings: Settings) -> Iterator[Archive]:
    with TemporaryDirectory(prefix="copytaster-") as folder, open_archive(Path(folder), settings.timezone) as archive:
        now = time.time()
        archive.take((message, now) for message in messages)
        archive.settle()
        require_matching_labels(archive)
        yield archive


def judged_days(archive: Archive, last_days: int) -> list[date]:
    """The archive's last days, as far as an earlier day has picks to learn from."""
    days = archive.days()
    first = next((day for day, summary in days.items() if summary.picks), None)
    if first is None:
        raise CopytasterError("the file has no picks: give it a `selected` column, or name a list with --picks")
    if first == max(days):
        raise CopytasterError(
            f"the file has no day after its first picks, of {first}: rows need a published_at or crawled_at"
        )
    return [day for day in days if day > first][-last_days:]


def backtest(training: Training, last_days: int, progress: Progress = iter) -> Iterator[JudgedDay]:
    """Score each of the last days with the set that the night before would have published."""
    settings, archive = training.settings, training.lessons.archive
    device, judged = choose_device(settings.device), judged_days(archive, last_days)
    training.advance(judged[0] - timedelta(days=1), progress)
    taster = None
    for number, day in enumerate(progress(judged), 1):
        if training.advance(day - timedelta(days=1)) or taster is None:
            taster = Taster(training.model_set(number), settings.timezone, device, settings.threads)
        yield JudgedDay.of(archive, day, taster.score(archive.articles(day)))
