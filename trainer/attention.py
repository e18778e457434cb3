"""Fits Eq. 6 to what each model predicted for days after its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy

from copytaster.features import Array
from trainer.fitting import minimize
from trainer.lessons import Lesson
from trainer.nets import Attention, attend


class Served(NamedTuple):
    """One day, as the set of that time saw it."""

    lesson: Lesson
    dense: Array  # [articles, models, values]
    predictions: Array  # [articles, models]
    identities: list[int]  # which model stood in each column in use
    weight: float = 1


class Penalty(NamedTuple):
    """On the squares of the weights of a Wide, against the sum of the log loss."""

    names: float
    dense: float
    bias: float


def fit_attention(attention: Attention, history: Sequence[Served], tonight: list[int], penalty: Penalty) -> None:
    """Speciality follows each model as it ages; timeliness stays with the age.

    Tonight's newest model has predicted nothing yet, so its speciality is the prior's zero: that of an average model.
    """
    device, (_, models), values = (
        attention.absent.device,
        attention.speciality.names.shape,
        attention.speciality.dense.shape[1],
    )
    identities = sorted({*tonight, *(identity for served in history for identity in served.identities)})
    names, counts = np.unique(
        [0, *(name for s in history for name in s.lesson.inputs["names"].ravel())], return_counts=True
    )
    names = names[(counts >= 3) | (names == 0)]  # a name seen once or twice says nothing of any model
    compact = np.zeros(len(attention.speciality.names), np.int64)
    compact[names] = np.arange(len(names))
    # A row for each name, then each dense value, then the bias. The scale turns each penalty into a unit one.
    widths = torch.tensor(
        [0, *[penalty.names**-0.5] * (len(names) - 1), *[penalty.dense**-0.5] * values, penalty.bias**-0.5],
        device=device,
    )[:, None]
    speciality, timeliness = (
        torch.zeros(len(widths), n, device=device, requires_grad=True) for n in (len(identities), models)
    )
    days = []
    for served in history:
        ids = np.sort(compact[served.lesson.inputs["names"]], axis=1)
        live = len(served.identities)
        arrays = (
            ids[:, ids.any(0)],
            served.dense[:, :live],
            served.predictions[:, :live],
            served.lesson.picked.astype(np.float32),
            served.lesson.weight * np.float32(served.weight),
        )
        days.append(
            ([identities.index(i) for i in served.identities], *(torch.from_numpy(a).to(device) for a in arrays))
        )

    def relevance(weights: torch.Tensor, ids: torch.Tensor, dense: torch.Tensor) -> torch.Tensor:
        return (
            torch.nn.functional.embedding(ids, weights).sum(1)
            + (dense * weights[len(names) : -1].T).sum(2)
            + weights[-1]
        )

    def loss() -> torch.Tensor:
        total = (speciality.square().sum() + timeliness.square().sum()) / 2
        by_model, by_age = widths * speciality, widths * timeliness
        for columns, ids, dense, predictions, picked, weight in days:
            lambdas = relevance(by_model[:, columns], ids, dense), relevance(by_age[:, : len(columns)], ids, dense)
            score, _ = attend(*lambdas, attention.alpha, predictions.new_zeros(1), predictions)
            total = total + binary_cross_entropy(score.clamp(1e-6, 1 - 1e-6), picked, weight, reduction="sum")
        return total

    minimize([speciality, timeliness], loss, steps=15)
    with torch.no_grad():
        attention.absent.copy_(torch.arange(models) >= len(tonight))
        own = [identities.index(identity) for identity in tonight]
        for wide, weights in ((attention.speciality, speciality[:, own]), (attention.timeliness, timeliness)):
            fitted, live = widths * weights, weights.shape[1]
            wide.names.zero_()[names, :live] = fitted[: len(names)]
            wide.dense.zero_()[:live] = fitted[len(names) : -1].T
            wide.bias.zero_()[:live] = fitted[-1]
