"""Fits Eq. 6 to what each model predicted for days after its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, embedding

from copytaster.features import Array
from trainer.fitting import minimize
from trainer.lessons import Lesson
from trainer.nets import Attention, attend


class Served(NamedTuple):
    """One day, as the set of that time saw it."""

    lesson: Lesson
    names: Array  # [articles, slots]
    dense: Array  # [articles, models, values]
    predictions: Array  # [articles, models]
    identities: list[int]  # which model stood in each column in use
    weight: float = 1
    aged: bool = True  # False where the columns' ages say nothing of how old each model's knowledge was


class Prior(NamedTuple):
    """What is believed of the weights of speciality and of timeliness. The first five are standard deviations."""

    names: float
    dense: tuple[float, ...]  # for each dense value
    bias: float
    timeliness: float = 1  # how many times wider they are for timeliness
    level: float = 0  # of a logit for each day. Without it, a model gains by having guessed how many picks a day had.
    expected: tuple[float, ...] = ()  # the mean of timeliness's weight on each dense value, at every age
    evidence: float = 0  # the log posterior by which a fit must beat the plain mean. Otherwise attention stays even.


def fit_attention(attention: Attention, history: Sequence[Served], tonight: list[int], prior: Prior) -> None:
    """Speciality follows each model as it ages; timeliness stays with the age.

    A model that appears in no day of `history` keeps the prior's speciality of zero: that of an average model.
    """
    device, ages = attention.absent.device, len(attention.absent)
    identities = sorted({*tonight, *(identity for served in history for identity in served.identities)})
    names, places = _common_names(history, len(attention.speciality.names))
    # The weights have a row for each name (the first is padding), then for each dense value, then for the bias.
    scale = torch.tensor([0, *[prior.names] * (len(names) - 1), *prior.dense, prior.bias], device=device)
    by_model = torch.zeros(len(scale), len(identities), device=device, requires_grad=True)
    by_age = torch.zeros(len(scale), ages, device=device, requires_grad=True)
    shared = torch.zeros(len(scale), 1, device=device, requires_grad=True)  # what holds at every age
    levels = torch.zeros(len(history), device=device, requires_grad=True)
    parameters, expected = [by_model, by_age, shared, levels], torch.zeros_like(shared)
    for row, mean in enumerate(prior.expected, len(names)):
        expected[row] = mean / (prior.timeliness * scale[row])
    days = [([identities.index(i) for i in served.identities], _tensors(served, places, device)) for served in history]

    def relevance(weights: Tensor, ids: Tensor, dense: Tensor) -> Tensor:
        weights = scale[:, None] * weights
        return embedding(ids, weights).sum(1) + (dense * weights[len(names) : -1].T).sum(2) + weights[-1]

    def loss() -> Tensor:
        total = torch.cat([own.flatten() for own in (by_model, by_age, shared - expected, levels)]).square().sum() / 2
        for served, level, (columns, tensors) in zip(history, levels, days, strict=True):
            ids, dense, predictions, picked, weight = tensors
            timeliness = prior.timeliness * (served.aged * by_age[:, : len(columns)] + shared)
            lambdas = relevance(by_model[:, columns], ids, dense), relevance(timeliness, ids, dense)
            score, _ = attend(*lambdas, attention.alpha, predictions.new_zeros(1), predictions)
            logits = score.logit(1e-6) + prior.level * level
            total = total + binary_cross_entropy_with_logits(logits, picked, weight, reduction="sum")
        return total

    if prior.level and history:
        minimize([levels], loss, steps=3)
    even = loss().item()
    minimize(parameters, loss, steps=15)
    with torch.no_grad():
        convincing = even - loss() >= prior.evidence
        attention.absent.copy_(torch.arange(ages) >= len(tonight))
        own = [identities.index(identity) for identity in tonight]
        for wide, weights in (
            (attention.speciality, by_model[:, own]),
            (attention.timeliness, prior.timeliness * (by_age + shared)),
        ):
            fitted, live = convincing * scale[:, None] * weights, weights.shape[1]
            wide.names.zero_()[names, :live] = fitted[: len(names)]
            wide.dense.zero_()[:live] = fitted[len(names) : -1].T
            wide.bias.zero_()[:live] = fitted[-1]


def _common_names(history: Sequence[Served], rows: int) -> tuple[Array, Array]:
    """The names seen often enough to say something of a model, and each name's place among them (0 for the rest)."""
    counts = sum((np.bincount(s.names.ravel(), minlength=rows) for s in history), np.zeros(rows))
    counts[0] = np.inf
    names, places = np.flatnonzero(counts >= 3), np.zeros(rows, np.int64)
    places[names] = np.arange(len(names))
    return names, places


def _tensors(served: Served, places: Array, device: torch.device) -> list[Tensor]:
    lesson, live = served.lesson, len(served.identities)
    ids = np.sort(places[served.names], axis=1)
    floats = served.dense[:, :live], served.predictions[:, :live], lesson.picked, lesson.weight * served.weight
    return [torch.tensor(ids[:, ids.any(0)], device=device), *(torch.tensor(a, device=device).float() for a in floats)]
