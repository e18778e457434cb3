"""Which tokens the default model has weights for. They are listed anew each night, commonest first.

Looking a row up is a wait for memory. In this order the busiest rows lie together in the processor's cache.
"""

import numpy as np
import torch

from copytaster.features import Array, Inputs
from trainer.default_net import DefaultNet
from trainer.lessons import Lesson
from trainer.matrices import by_article, look_up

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
    return inputs | {"tokens": look_up(net.places.cpu().numpy(), inputs["tokens"])}
