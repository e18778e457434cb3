"""What the trainer and the crawler report. They post it in Redis for the desk."""

from datetime import date, datetime
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from copytaster.disk import write_whole


class DayQuality(BaseModel):
    """A day, judged by the scores that its articles really got before the day was learned."""

    model_set: str
    articles: int
    picks: int
    auc: float
    average_precision: float
    recall: float  # of the shortlist, among the picks that were made
    share: float  # of the pool that was shortlisted


class Recall(BaseModel):
    """Of the shortlist, over the last days."""

    days: int
    share: float  # of the pool that was shortlisted
    missed: float
    estimate: float
    interval: tuple[float, float] | None  # None is unverified


class FailingFeed(BaseModel):
    feed: str
    error: str
    failures: int


class FeedReport(BaseModel):
    at: datetime
    feeds: int
    failing: list[FailingFeed]


class Night(BaseModel):
    """Where the trainer stands. Times are Unix seconds, and 0 for never."""

    succeeded_at: float = 0
    failed: bool = False
    seconds: float = 0
    archived_at: float | None = None
    retention: float | None = None  # None if the topics are kept for ever, or Kafka does not say
    last_label_at: float = 0
    dead_letters: int = 0
    drift: dict[str, float] = {}


class Logbook(BaseModel):
    night: Night = Night()
    days: dict[date, DayQuality] = {}
    recall: Recall | None = None

    @classmethod
    def read(cls, data_dir: Path) -> Self:
        path = data_dir / "logbook.json"
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def write(self, data_dir: Path) -> None:
        write_whole(data_dir / "logbook.json", self.model_dump_json(indent=1).encode())
