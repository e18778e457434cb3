"""Finds the features whose articles have stopped being picked as predicted, and since when."""

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from copytaster.features import Array

DOUBT = 0.2  # of a pick and of a pass, added to what came and to what was due, so that one odd article is no surprise


def surprises(
    presence: sparse.csc_array, picked: Array, predicted: Array, weight: Array, ages: Array
) -> tuple[Array, Array]:
    """Each feature's surprise in standard errors, and the age of the day from which it is greatest.

    It is the root of the binomial deviance. The normal approximation would overrate a few picks where none was due,
    and underrate picks that fail to come.
    """
    # An article that stands for several is still one piece of evidence.
    since = (ages[:, None] <= np.arange(ages.max(initial=0) + 1)) * (weight / weight.max(initial=1))[:, None]
    articles, picks, due = (presence.T @ (since * each[:, None]) for each in (np.ones(len(ages)), picked, predicted))
    deviance = rel_entr(picks + DOUBT, due + DOUBT) + rel_entr(articles - picks + DOUBT, articles - due + DOUBT)
    return np.sqrt(2 * deviance.max(1).clip(min=0)), deviance.argmax(1)
