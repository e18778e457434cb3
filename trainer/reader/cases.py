"""A log's impressions as cases to learn from."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from copytaster.features import Array
from copytaster.reader.audience import Audience, Offer
from copytaster.reader.figures import judge, teaches
from copytaster.reader.logs import Log

LEAST_PASSES, MOST_PASSES, ALL_PASSES = 4, 20, 1_300_000  # kept of each impression, and of the whole log


class Case(NamedTuple):
    offer: Offer
    clicked: Array

    def thinned(self, passes: int, random: np.random.Generator) -> Self:
        """With all its clicks, and so many of its other candidates."""
        offer, clicked = self
        kept = np.sort((random.random(len(clicked)) - clicked).argsort()[: np.count_nonzero(clicked) + passes])
        return type(self)(
            offer._replace(candidates=offer.candidates[kept], popularity=offer.popularity[kept]), clicked[kept]
        )


def cases_of(log: Log, audience: Audience, seed: int) -> list[Case]:
    """In order of time. With one seed, every audience keeps the same candidates."""
    random, cases = np.random.default_rng(seed), []
    passes = min(max(ALL_PASSES // len(log.visits), LEAST_PASSES), MOST_PASSES)
    for number, offer in audience.replay(log, training=True):
        if (clicked := log.visits[number].clicked) is not None and teaches(clicked):
            cases.append(Case(offer, clicked).thinned(passes, random))
    return cases


def split(cases: Sequence[Case], scores: Array) -> list[Array]:
    return np.split(scores, np.cumsum([len(case.clicked) for case in cases])[:-1])


def auc(cases: Sequence[Case], scores: Array) -> float:
    return judge([case.clicked for case in cases], [scores]).auc
