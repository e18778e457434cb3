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
from trainer.surprise import surprises
from trainer.vocabulary import placed

SURPRISE = 3.3  # standard errors that a feature must show to get a weight
LEAST_ARTICLES = 3  # fewer cannot reach SURPRISE
# The widths of the priors: for each standard error of surprise, and of the trust and the bias.
LOUD, TRUST, LEVEL = 2, 0.3, 1
FOLDS = 4


class DailyFit:
    """`long` has the logits that the long memory gave the recent articles before it learned them.

    A change of taste shows as a few features whose articles have been picked far more, or less, than predicted since
    some day. Only those get a weight, so a change is learned in a day and a calm week changes little.
    """

    def __init__(self, net: DefaultNet, recent: Lesson, long: Array) -> None:
        self._net, self._long, self._recent = net, long, recent
        self._ages = np.unique(-recent.days, return_inverse=True)[1]
        self._usual = float(long.mean()) if len(long) else 0
        self._calibration = sparse.csr_array(np.stack([TRUST * (long - self._usual), np.full_like(long, LEVEL)], 1))
        idf = net.by_token[:, SQUARED_IDF].sqrt().cpu().numpy()
        words = tf_idf(placed(net, recent.inputs), idf, scale=np.sign(idf))
        x = sparse.hstack([words, one_hot(recent.inputs["context"], len(net.by_context))], "csr")
        x.eliminate_zeros()
        self._features = np.flatnonzero(np.bincount(x.indices) >= LEAST_ARTICLES)
        self._x = x[:, self._features].tocsc()
        self._presence = self._x.sign()

    def store(self, age: int) -> None:
        net, sizes = self._net, [len(self._net.by_token), len(self._net.by_context)]
        weights = np.zeros(sum(sizes), np.float32)
        weights[self._features], (trust, level) = self._fit(self._recent.weight)
        net.by_token[:, DAILY + age], net.by_context[:, 1 + age] = torch.from_numpy(weights).split(sizes)
        net.daily[:, age] = torch.tensor([1 + TRUST * trust, LEVEL * level - TRUST * trust * self._usual])

    def rehearse(self) -> tuple[Array, Array]:
        """The keys of the model's own day, and their logits from fits that each held a part of that day out.

        The parts are small, since half a day is often too little for a change of taste to be a surprise.
        """
        own, logits = np.flatnonzero(self._ages == 0), self._long.copy()
        for fold in range(FOLDS):
            weight, held = self._recent.weight.copy(), own[fold::FOLDS]
            weight[held] = 0
            weights, calibration = self._fit(weight)
            logits[held] += (self._x @ weights + self._calibration @ calibration)[held]
        return self._recent.keys[own], logits[own]

    def _fit(self, weight: Array) -> tuple[Array, Array]:
        """The features' weights and the calibration's.

        The strongest surprises are fitted first. Most of the rest only keep them company, and then vanish.
        """
        picked, long, device = self._recent.picked, self._long, self._net.bias.device
        x, features, widths = self._calibration, np.zeros(0, int), np.zeros(0)
        fitted = fit_logistic(x, picked, weight, device, long)
        for share in (0.5, 0):  # of the strongest
            errors, onset = surprises(self._presence, picked, expit(long + x @ fitted), weight, self._ages)
            loud = np.flatnonzero(errors > max(SURPRISE, share * errors.max(initial=0)))
            if not len(loud):
                break
            columns = self._x[:, loud].tocoo()
            width = LOUD * np.minimum(errors[loud] - SURPRISE, 4) * np.bincount(columns.col) / columns.sum(0)
            # The days before a feature's onset would pull its weight back, so they do not count for it.
            columns.data *= width[columns.col] * (self._ages[columns.row] <= onset[loud][columns.col])
            x, features, widths = (
                sparse.hstack([x, columns], "csr"),
                np.append(features, loud),
                np.append(widths, width),
            )
            fitted = fit_logistic(x, picked, weight, device, long)
        return np.bincount(features, widths * fitted[2:], self._x.shape[1]), fitted[:2]
