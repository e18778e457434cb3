"""What the models said about each day before they learned it. All that is stacked on them is fitted to this."""

from datetime import date

import numpy as np

from copytaster.features import Array
from trainer.lessons import Lesson


class Forecasts:
    def __init__(self, kept_days: int) -> None:
        self._kept = kept_days
        self._days: dict[date, tuple[Array, Array]] = {}

    @property
    def days(self) -> list[date]:
        return sorted(self._days)

    def record(self, day: date, keys: Array, values: Array) -> None:
        order = keys.argsort()
        self._days[day] = keys[order], values[order].astype(np.float32)
        self._days = {day: self._days[day] for day in self.days[-self._kept :]}

    def latest(self, days: int) -> list[Array]:
        return [self._days[day][1] for day in self.days[-days:]]

    def find(self, lesson: Lesson) -> tuple[Array, Array]:
        """The rows of the lesson that have a forecast, and those forecasts. An article that came late has none."""
        rows, values = [np.zeros(0, int)], [forecast[:0] for _, forecast in self._days.values()][:1]
        for day, (keys, forecast) in self._days.items():
            own = np.flatnonzero(lesson.days == day.toordinal())
            places = keys.searchsorted(lesson.keys[own]).clip(max=len(keys) - 1)
            found = keys[places] == lesson.keys[own]
            rows.append(own[found])
            values.append(forecast[places[found]])
        return np.concatenate(rows), np.concatenate(values or [np.zeros(0, np.float32)])

    def state(self) -> dict[str, Array]:
        return {f"{day}/{part}": pair[part] for day, pair in self._days.items() for part in (0, 1)}

    def restore(self, state: dict[str, Array]) -> None:
        days = sorted({name.split("/")[0] for name in state})
        self._days = {date.fromisoformat(day): (state[f"{day}/0"], state[f"{day}/1"]) for day in days}
