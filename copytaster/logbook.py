"""What the trainer has to report. It is kept in DATA_DIR."""

from datetime import date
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
    recall: float  # of the shortlist
    share: float  # of the pool that was shortlisted
    mean_score: float


class Logbook(BaseModel):
    days: dict[date, DayQuality] = {}

    @classmethod
    def read(cls, data_dir: Path) -> Self:
        path = data_dir / "logbook.json"
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def write(self, data_dir: Path) -> None:
        write_whole(data_dir / "logbook.json", self.model_dump_json(indent=1).encode())
