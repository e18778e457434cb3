"""The XGBoost ranker."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import xgboost

from copytaster.features import Array
from copytaster.reader.ranker import Encoded, columns, matches
from trainer.reader.cases import Case

MOST_ROUNDS, PATIENCE, MOST_CASES = 600, 30, 80_000
OPTIONS = {"max_depth": 4, "eta": 0.1, "min_child_weight": 10, "lambda": 20, "colsample_bynode": 0.4, "max_bin": 64}


def table(cases: Sequence[Case], encoded: Encoded) -> Array:
    offers = [case.offer for case in cases]
    return columns(offers, encoded, matches(offers, encoded.wording))


class Softmax:
    """The loss of each impression's clicks under a softmax over its candidates."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._clicked = np.concatenate([case.clicked for case in cases])
        self._sizes = np.array([len(case.clicked) for case in cases])
        self._starts = self._sizes.cumsum() - self._sizes
        self._shares = (self._clicked / self._sums(self._clicked.astype(int))).astype(np.float32)

    def loss(self, scores: Array, *_: Any) -> tuple[str, float]:
        return "loss", float(-self._shares @ np.log(self._chances(scores)) / len(self._sizes))

    def gradients(self, scores: Array, *_: Any) -> tuple[Array, Array]:
        chances = self._chances(scores)
        return chances - self._shares, chances * (1 - chances) + 1e-6

    def _chances(self, scores: Array) -> Array:
        odds = np.exp(scores.clip(-40, 40))
        return odds / self._sums(odds)

    def _sums(self, values: Array) -> Array:
        return np.add.reduceat(values, self._starts).repeat(self._sizes)


def fit_trees(
    cases: Sequence[Sequence[Case]],
    encoded: Encoded,
    seed: int,
    held_out: Sequence[Case] = (),
    rounds: int = MOST_ROUNDS,
) -> xgboost.Booster:
    """On each audience's latest cases. With `held_out`, it stops at the round that is best there."""
    latest = [case for own in cases for case in own[-MOST_CASES:]]
    options = OPTIONS | {"seed": seed, "base_score": 0, "nthread": torch.get_num_threads()}
    matrix, stopping = xgboost.QuantileDMatrix(table(latest, encoded), max_bin=OPTIONS["max_bin"]), {}
    if held_out:
        stopping = {
            "evals": [(xgboost.DMatrix(table(held_out, encoded)), "held_out")],
            "custom_metric": Softmax(held_out).loss,
            "callbacks": [xgboost.callback.EarlyStopping(rounds=PATIENCE, save_best=True)],
        }
    options["disable_default_eval_metric"] = True
    return xgboost.train(options, matrix, rounds, obj=Softmax(latest).gradients, verbose_eval=False, **stopping)
