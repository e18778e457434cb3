"""Teaches the default model."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import torch
from torch import Tensor

from copytaster.features import Array, Features
from copytaster.modelset import Recipe
from trainer.attention import Prior, Served, fit_attention
from trainer.daily import DailyFit
from trainer.default_net import DAILY, DefaultNet, opinions
from trainer.fitting import train_cnn
from trainer.forecasts import Forecasts
from trainer.learner import Learner
from trainer.lessons import Lesson, Lessons
from trainer.long_memory import count_track_records, fit_head, fit_linear

HEAD_WINDOW, CNN_WINDOW, DAILY_WINDOW, ATTENTION_WINDOW = 180, 12, 4, 14  # days
ATTENTION_HALF_LIFE, GROWN = 5, 7  # days
# The weekday's is the widest. A model that is far from the newest on an article is expected to be out of date there.
ATTENTION_PRIOR = Prior(0.05, (4, 4, 10, 4), bias=3, timeliness=2, level=1, expected=(0, 0, 0, -10), evidence=5)
REHEARSAL = 3  # its weight in served days, as it alone has seen the newest model


class DefaultLearner(Learner):
    net: DefaultNet

    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self.features, self.device, self.days = Features(name_rows=2**20, token_bits=20), device, []
        self._models = recipe.attention_days
        self.net = DefaultNet(self.features, self._models, recipe.attention_alpha).to(device).eval()
        self.forecasts = {"score": Forecasts(28), "signals": Forecasts(HEAD_WINDOW), "members": Forecasts(28)}

    def members(self) -> list[str]:
        return ["long-memory", *(str(day) for day in self.days[: self._models])]

    def forecast(self, lessons: Lessons, day: date) -> None:
        def outputs(**inputs: Tensor) -> Sequence[Tensor]:
            signals, recent = self.net.read(**inputs)
            logits = self.net.members(signals, recent)
            return self.net.combine(logits, inputs["context"], inputs["weekday"])[0], signals, logits

        lesson = lessons.pool(day)
        for kind, values in zip(("score", "signals", "members"), self.predict(lesson.inputs, outputs), strict=True):
            self.forecasts[kind].record(day, lesson.keys, values)

    def learn(self, lessons: Lessons, day: date, revised: Sequence[date]) -> None:
        self.learn_long_memory(lessons, day, revised)
        if day not in self.days:
            self.days = [day, *self.days][: self._models + ATTENTION_WINDOW]
            for table in (self.net.by_token[:, DAILY:], self.net.by_context[:, 1:], self.net.daily):
                table[:, 1:] = table[:, :-1].clone()
        for age, own in enumerate(self.days[1 : self._models], 1):
            if any(_window_start(lessons, own) <= changed <= own for changed in revised):
                self._daily_fit(lessons, own).store(age)
        newest = self._daily_fit(lessons, day)
        newest.store(0)
        self._fit_attention(lessons, *newest.rehearse())

    def _daily_fit(self, lessons: Lessons, day: date) -> DailyFit:
        recent = lessons.replay(day, (day - _window_start(lessons, day)).days + 1).as_shown()
        # At first the long memory is itself only the last few days, and daily models would learn them a second time.
        grown = min(sum(own < day for own in lessons.days) / GROWN, 1) ** 2
        recent = replace(recent, weight=grown * recent.weight)
        rows, logits = self.forecasts["members"].find(recent)
        return DailyFit(self.net, recent[rows], logits.reshape(-1, 1 + self._models)[:, 0])

    def learn_long_memory(self, lessons: Lessons, day: date, revised: Sequence[date]) -> None:
        replay = lessons.replay(day)
        fresh = [lessons.of(changed) for changed in sorted({*revised, day})[-CNN_WINDOW:]]
        rows, signals = self.forecasts["signals"].find(replay)
        fit_linear(self.net, replay, rows, signals)
        count_track_records(self.net, replay)
        train_cnn(self.net.cnn, fresh, replay, 5e-3, np.random.default_rng(day.toordinal()))
        fit_head(self.net.head, replay.labels()[rows], signals)

    def _fit_attention(self, lessons: Lessons, keys: Array, rehearsed: Array) -> None:
        """The newest model has served no day. Its rehearsal on held-out parts of its own day stands in for one."""
        history, forecasts, tonight = [], self.forecasts["members"], self.days[: self._models]
        for day in forecasts.days[-ATTENTION_WINDOW:]:
            rows, logits = forecasts.find(lessons.of(day))
            lesson, earlier = lessons.of(day)[rows], [own for own in self.days if own < day][: self._models]
            history.append(self._served(lesson, logits, day, earlier))
            if day == tonight[0]:
                # Only by beating the same weekday's model does the newest show a change of taste, and not a habit.
                rivals = sorted(earlier, key=lambda own: own.weekday() != day.weekday())[: self._models - 1]
                _, rows, places = np.intersect1d(lesson.keys, keys, return_indices=True)
                logits = logits[rows][:, [0, *(1 + earlier.index(own) for own in rivals)]]
                rehearsal = self._served(lesson[rows], np.insert(logits, 1, rehearsed[places], 1), day, [day, *rivals])
                history.append(rehearsal._replace(weight=REHEARSAL, aged=False))
        self.net.weekdays.copy_(self._weekdays(tonight))
        fit_attention(self.net.attention, history, _identities(tonight), ATTENTION_PRIOR)

    def _served(self, lesson: Lesson, logits: Array, day: date, models: list[date]) -> Served:
        tensor = torch.from_numpy(logits)
        same_weekday = self._weekdays(models)[day.weekday(), : logits.shape[1]]
        same_weekday[1:2] *= day not in models  # a rehearsal's own day is not its weekday come round again
        arrays = opinions(tensor, same_weekday.expand_as(tensor)).numpy(), tensor.sigmoid().numpy()
        weight = 0.5 ** ((self.days[0] - day).days / ATTENTION_HALF_LIFE)
        return Served(lesson.labels().as_shown(), lesson.inputs["context"], *arrays, _identities(models), weight)

    def _weekdays(self, models: list[date]) -> Tensor:
        """For each weekday, 1 for the members whose own day was one."""
        table = torch.zeros(7, 1 + self._models)
        table[[own.weekday() for own in models], range(1, 1 + len(models))] = 1
        return table


def _window_start(lessons: Lessons, day: date) -> date:
    """The first day that the model of `day` learns from. Weekends and holidays use up none of its window."""
    return min([own for own in lessons.days if own <= day][-DAILY_WINDOW:], default=day)


def _identities(days: list[date]) -> list[int]:
    """The long memory's is 0."""
    return [0, *(day.toordinal() for day in days)]
