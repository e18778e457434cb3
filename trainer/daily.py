"""Fits one of the default model's daily models: what the last few days say that the long memory did not."""

import numpy as np
import torch
from scipy import sparse
from scipy.special import expit

from copytaster.features import Array
from trainer.default_net import DAILY, SQUARED_IDF, DefaultNet
from trainer.fitting import fit_logistic, one_hot
from trainer.lessons import Lesson
from trainer.matrices import tf_idf
from trainer.vocabulary import placed

HALF_LIFE = 3  # days
SURPRISE = 3.4  # standard errors that a feature must show before its prior widens
FLOOR = 0.4  # added to each variance, so that one odd article is no surprise
# The widths of the priors: of any feature, for each standard error of surprise, and of the trust and the bias.
QUIET, LOUD, TRUST, LEVEL = 0.5, 1.5, 0.3, 1
FOLDS = 4


class DailyFit:
    """`long` has the logits that the long memory gave the recent articles before it learned them.

    A change of taste shows as a few features whose articles were picked far more, or less, than predicted. Those
    get a wide prior and the rest a narrow one, so a change is learned in a day and a calm week changes little.
    """

    def __init__(self, net: DefaultNet, recent: Lesson, long: Array) -> None:
        self._net, self._long, self._picked, self._weight = net, long, recent.picked, recent.faded(HALF_LIFE)
        self._keys, self._own = recent.keys, np.flatnonzero(recent.days == recent.days.max(initial=0))
        self._usual = float(long.mean()) if len(long) else 0
        self._calibration = sparse.csr_array(np.stack([TRUST * (long - self._usual), np.full_like(long, LEVEL)], 1))
        idf = net.by_token[:, SQUARED_IDF].sqrt().cpu().numpy()
        words = tf_idf(placed(net, recent.inputs), idf, scale=np.sign(idf))
        self._x = sparse.hstack([words, one_hot(recent.inputs["context"], len(net.by_context))], "csr")
        self._own_x = self._x[self._own]
        self._quiet = QUIET * np.concatenate([idf, np.full(len(net.by_context), 0.3, np.float32)])

    def store(self, age: int) -> None:
        net = self._net
        fitted, (trust, level), _ = self._fit(self._weight)
        weights = torch.from_numpy(fitted).split([len(net.by_token), len(net.by_context)])
        net.by_token[:, DAILY + age], net.by_context[:, 1 + age] = weights
        net.daily[:, age] = torch.tensor([1 + TRUST * trust, LEVEL * level - TRUST * trust * self._usual])

    def rehearse(self) -> tuple[Array, Array]:
        """The keys of the model's own day, and their logits from fits that each held a part of that day out.

        The parts are small, since half a day is often too little for a change of taste to be a surprise.
        """
        logits = self._long[self._own]
        for fold in range(FOLDS):
            weight = self._weight.copy()
            weight[self._own[fold::FOLDS]] = 0
            logits[fold::FOLDS] = self._fit(weight)[2][fold::FOLDS]
        return self._keys[self._own], logits

    def _fit(self, weight: Array) -> tuple[Array, Array, Array]:
        """What the last few days share, then what is particular to the model's own day. The logits are of that day."""
        shared, calibration, logits = self._shared(weight)
        x, (picked, weight, logits) = self._own_x, (array[self._own] for array in (self._picked, weight, logits))
        scale = _surprise(x, picked, weight, logits)
        particular = scale * fit_logistic(_scaled(x, scale), picked, weight, self._net.bias.device, logits)
        return shared + particular, calibration, logits + x @ particular

    def _shared(self, weight: Array) -> tuple[Array, Array, Array]:
        """The features' weights, the calibration's, and the logits that they give."""
        x, calibration, long, picked = self._x, self._calibration, self._long, self._picked
        device = self._net.bias.device
        calibrated = long + calibration @ fit_logistic(calibration, picked, weight, device, long)
        scale = self._quiet + _surprise(x, picked, weight, calibrated)
        both = sparse.hstack([_scaled(x, scale), calibration], "csr")
        fitted = fit_logistic(both, picked, weight, device, long)
        return scale * fitted[:-2], fitted[-2:], long + both @ fitted


def _surprise(x: sparse.csr_array, picked: Array, weight: Array, logits: Array) -> Array:
    """How much wider each feature's prior should be, by the score test of its presence."""
    p = expit(logits)
    presence = sparse.csr_array((np.sign(x.data), x.indices, x.indptr), x.shape)
    tallies = np.stack([weight * (picked - p), weight**2 * p * (1 - p), np.ones_like(p)], 1, dtype=np.float32)
    excess, variance, articles = (presence.T @ tallies).T
    errors = np.abs(excess) / np.sqrt(variance + FLOOR)
    return LOUD * np.clip(errors - SURPRISE, 0, 4) * articles / (x.T @ np.ones(len(p), np.float32) + 1e-9)


def _scaled(x: sparse.csr_array, scale: Array) -> sparse.csr_array:
    scaled = sparse.csr_array((x.data * scale[x.indices], x.indices.copy(), x.indptr.copy()), x.shape)
    scaled.eliminate_zeros()
    return scaled
