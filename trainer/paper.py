"""Teaches the paper's model and its three baselines."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import torch
from scipy import sparse

from copytaster.features import SOURCES, Features
from copytaster.modelset import Recipe
from trainer.attention import Prior, Served, fit_attention
from trainer.fitting import fit_logistic, log_odds, one_hot, train_cnn
from trainer.forecasts import Forecasts
from trainer.learner import Learner
from trainer.lessons import HORIZON, Lesson, Lessons
from trainer.nets import Attention, CharCNN, PaperNet

ATTENTION_WINDOW = 14  # days
RARE_AUTHOR = 3  # the paper drops authors seen fewer times
HALF_LIFE = 60  # days, of an article's weight in Eq. 5
LEARNING_RATE = 3e-4
NAME_PRIOR, DEEP_PRIOR = 0.7, 10  # the standard deviations of Eq. 5's weights


class PaperLearner(Learner):
    net: PaperNet

    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self.features, self.device, self.days = Features(), device, []
        self.models = recipe.attention_days if recipe.model == "paper" else 1
        rows = self.features.character_rows, self.features.name_rows
        parts = {"text": recipe.model != "lr-meta", "meta": recipe.model != "cnn-text"}
        self.net = PaperNet(*rows, self.models, recipe.attention_alpha, **parts).to(device).eval()
        self._cnns = [cnn for cnn in self.net.cnns if isinstance(cnn, CharCNN)]
        self.forecasts = {"score": Forecasts(28), "deep": Forecasts(HORIZON), "members": Forecasts(ATTENTION_WINDOW)}

    def members(self) -> list[str]:
        return [str(day) for day in self.days[: self.models]]

    def forecast(self, lessons: Lessons, day: date) -> None:
        def outputs(characters: torch.Tensor, names: torch.Tensor) -> Sequence[torch.Tensor]:
            deep, predictions = self.net.members(characters, names)
            score, _ = self.net.attention(names, deep, predictions)
            return score, deep[:, 0, 0], torch.cat([deep, predictions.unsqueeze(2)], 2)

        lesson = lessons.pool(day)
        for kind, values in zip(("score", "deep", "members"), self.predict(lesson.inputs, outputs), strict=True):
            self.forecasts[kind].record(day, lesson.keys, values)

    def learn(self, lessons: Lessons, day: date, revised: Sequence[date]) -> None:
        replay, fresh = lessons.replay(day), [lessons.of(changed) for changed in sorted({*revised, day})]
        random = np.random.default_rng(day.toordinal())
        if not self.days:
            for cnn in self._cnns:
                torch.nn.init.constant_(cnn.output.bias, log_odds(replay))
        if day not in self.days:
            self._age()
            self.days = [day, *self.days][: self.models + ATTENTION_WINDOW]
        for age, own in enumerate(self.days[: self.models]):
            # An older net learns its own day again, and never a later one: those must stay unseen by it.
            if age == 0:
                self._fit_net(0, fresh, replay, random)
            elif own in revised:
                self._fit_net(age, [lessons.of(own)], lessons.replay(own), random)
        self.fit_attention(lessons, self.net.attention)

    @torch.no_grad()
    def _age(self) -> None:
        """Move each net up one place. The first stays too, as the start of tonight's."""
        for older, newer in reversed(list(zip(self._cnns[1:], self._cnns, strict=False))):
            older.load_state_dict(newer.state_dict())
        if wide := self.net.wide:
            for weights in (wide.names.T, wide.dense, wide.bias):
                weights[1:] = weights[:-1].clone()

    def _fit_net(self, age: int, fresh: list[Lesson], replay: Lesson, random: np.random.Generator) -> None:
        if self._cnns:
            train_cnn(self._cnns[age], fresh, replay, LEARNING_RATE, random)
        if self.net.wide:
            self._fit_wide(age, replay)

    @torch.no_grad()
    def _fit_wide(self, age: int, replay: Lesson) -> None:
        """Eq. 5, on the o_D that each article got before the CNN had seen it.

        Trained jointly, the CNN memorises the replay and leaves the names nothing to explain.
        """
        assert self.net.wide
        names = replay.inputs["names"].copy()
        authors = names[:, len(SOURCES) :]
        authors[np.bincount(authors.ravel())[authors] < RARE_AUTHOR] = 0
        rows, forecast = self.forecasts["deep"].find(replay)
        usual = float(forecast.mean()) if len(rows) else 0
        deep = np.zeros((len(replay), 1), np.float32)
        deep[rows, 0] = forecast - usual
        x = sparse.hstack(
            [
                NAME_PRIOR * one_hot(names, self.features.name_rows),
                sparse.csr_array(np.hstack([DEEP_PRIOR * deep, np.ones_like(deep)])),
            ],
            "csr",
        )
        weight = replay.faded(HALF_LIFE)
        offset = log_odds(replay)
        w = torch.from_numpy(fit_logistic(x, replay.picked, weight, self.device, offset))
        self.net.wide.names[:, age] = NAME_PRIOR * w[:-2]
        self.net.wide.dense[age] = DEEP_PRIOR * w[-2]
        self.net.wide.bias[age] = offset + w[-1] - DEEP_PRIOR * w[-2] * usual

    def fit_attention(self, lessons: Lessons, attention: Attention) -> None:
        history, forecasts = [], self.forecasts["members"]
        for day in forecasts.days:
            earlier = [own.toordinal() for own in self.days if own < day][: self.models]
            if len(earlier) > 1 and day in lessons.days:
                rows, values = forecasts.find(lessons.of(day))
                lesson = lessons.of(day)[rows]
                history.append(Served(lesson, lesson.inputs["names"], values[:, :, :1], values[:, :, 1], earlier))
        tonight = [day.toordinal() for day in self.days[: self.models]]
        fit_attention(attention, history, tonight, Prior(names=1, dense=(2,), bias=2))
