"""Which tokens the default model has weights for. They are listed anew each night, commonest first.

Looking a row up is a wait for memory. In this order the busiest rows lie together in the processor's cache.
"""

import numpy as np
import torch
from scipy import sparse

from copytaster.features import Array, Inputs
from copytaster.tokens import CHUNK
from trainer.default_net import NORM_FLOORS, DefaultNet
from trainer.lessons import Lesson

LEAST_ARTICLES = 2


def list_tokens(net: DefaultNet, replay: Lesson) -> Array:
    """Returns three counts for each place: of the replay's articles, of those that they stand for, and of picks."""
    inputs, weight = replay.inputs, replay.weight
    each = np.stack([np.ones_like(weight), weight, weight * replay.picked], 1)
    tallies = by_article(inputs, np.sign(inputs["counts"]), len(net.places)).T @ each
    tokens = np.flatnonzero(tallies[:, 0] >= LEAST_ARTICLES)
    rarity = -tallies[tokens, 0].clip(max=2**14).astype(np.int16)  # NumPy sorts 16 bits in linear time
    tokens = tokens[rarity.argsort(kind="stable")[: len(net.by_token) - 1]]
    places = np.zeros(len(net.places), np.int32)
    places[tokens] = np.arange(1, 1 + len(tokens))
    net.move_tokens(torch.from_numpy(places).to(net.places))
    return np.pad(tallies[tokens], [(1, len(net.by_token) - 1 - len(tokens)), (0, 0)]).T


def placed(net: DefaultNet, inputs: Inputs) -> Inputs:
    """With each token's place in its stead."""
    return inputs | {"tokens": _look_up(net.places.cpu().numpy(), inputs["tokens"])}


def by_article(inputs: Inputs, values: Array, rows: int) -> sparse.csr_array:
    """A value for each of the inputs' tokens, as a matrix with a row for each article."""
    articles = len(inputs["names"])
    ends = (CHUNK * inputs["owners"].searchsorted(2 * np.arange(articles + 1))).astype(np.int32)
    return sparse.csr_array((values.ravel(), inputs["tokens"].ravel(), ends), shape=(articles, rows))


def tf_idf(inputs: Inputs, idf: Array, scale: Array | None = None, title: bool = True) -> sparse.csr_array:
    """The vectors that DefaultNet multiplies its tables with. `scale` stands in for the IDF, except in their length."""
    owners, articles = inputs["owners"], len(inputs["names"])
    values = inputs["counts"] * _look_up(idf, inputs["tokens"])
    squares = np.bincount(owners, np.einsum("ij,ij->i", values, values), 2 * articles)
    if scale is not None:
        values = inputs["counts"] * _look_up(scale, inputs["tokens"])
    factors = np.tile([1, title], articles) / np.sqrt(squares + np.tile(NORM_FLOORS, articles))
    values *= factors.astype(np.float32)[owners, None]
    return by_article(inputs, values, len(idf))


def _look_up(table: Array, rows: Array) -> Array:
    """NumPy would first copy the rows to 64 bits."""
    return torch.from_numpy(table).index_select(0, torch.from_numpy(rows.ravel())).numpy().reshape(rows.shape)
