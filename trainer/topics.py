"""Latent semantic analysis of the desk's own articles. It needs no labels, so a few picks speak for a whole subject."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from copytaster.features import Array

TOPICS, MOST_TOKENS, LEAST_ARTICLES = 64, 2**15, 5
FOCUS_FLOOR = 0.1


class Topics(NamedTuple):
    """An article's vector is the sum of its tokens', divided by the sum of their focus.

    That sum stands in for the vector's length. Being linear, it lets a scorer do with two numbers for each token.
    """

    tokens: Array  # the commonest
    vectors: Array
    focus: Array  # how far each token points the way of the articles that it is in
    articles: Array  # their vectors


def find_topics(words: sparse.csr_array, seen: Array) -> Topics:
    """`words` has each article's TF-IDF, and `seen` the number of articles that each token is in."""
    tokens = np.flatnonzero(seen >= LEAST_ARTICLES)
    tokens = tokens[np.argsort(-seen[tokens], kind="stable")[:MOST_TOKENS]]
    x = words[:, tokens]
    if min(x.shape) <= TOPICS:
        return Topics(tokens[:0], np.zeros((0, 0)), np.zeros(0), np.zeros((x.shape[0], 0), np.float32))
    _, strengths, axes = randomized_svd(x, 1 + TOPICS, n_iter=3, random_state=0)
    # The first axis is what all articles share. Equal lengths give a rare word as much say as a common one.
    vectors, mass = normalize(axes[1:].T * strengths[1:] ** 0.5), x.sum(0)
    vectors -= np.average(vectors, 0, mass)
    sums = x @ vectors
    focus = np.maximum((x.T @ normalize(sums) * vectors).sum(1) / mass, 0)
    return Topics(tokens, vectors, focus, sums / (x @ focus + FOCUS_FLOOR)[:, None])
