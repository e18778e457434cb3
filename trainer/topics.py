"""Latent semantic analysis of the desk's own articles. It needs no labels, so a few picks speak for a whole subject."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from copytaster.features import Array

TOPICS, MOST_TOKENS, LEAST_ARTICLES = 143, 2**15, 5
ROUNDS = 4  # of subspace iteration

Product = Callable[[Tensor], Tensor]


class Topics(NamedTuple):
    """An article's vector is the sum of its tokens', divided by the sum of their focus.

    That sum stands in for the vector's length. Being linear, it lets a scorer do with two numbers for each token.
    """

    vectors: Tensor  # of the commonest tokens
    focus: Tensor  # how far each token points the way of the articles that it is in
    sums: Tensor  # of each article's vectors, with the strongest topic last
    focused: Tensor  # the sum of each article's focus


def find_topics(words: sparse.csr_array, seen: Array, device: torch.device) -> Topics:
    """`words` has each article's TF-IDF by place, and `seen` the number of articles that each place's token is in."""
    x = words[:, 1 : 1 + np.count_nonzero(seen[: 1 + MOST_TOKENS] >= LEAST_ARTICLES)]
    if min(x.shape) <= TOPICS:
        sums = torch.zeros(x.shape[0], TOPICS, device=device)
        return Topics(sums[:0], sums[:0, 0], sums, sums[:, :1])
    by_article, by_token = _product(x, device), _product(x.T.tocsr(), device)
    axes = torch.randn(x.shape[1], 1 + TOPICS, generator=torch.Generator().manual_seed(0)).to(device)
    for _ in range(ROUNDS):
        axes = torch.linalg.qr(by_token(by_article(axes))).Q
    along = by_article(axes)
    variances, turn = torch.linalg.eigh(along.T @ along)
    # The strongest axis is what all articles share. Equal lengths give a rare word as much say as a common one.
    vectors = normalize(axes @ (turn * variances.clamp(min=0).sqrt())[:, :-1])
    mass = torch.from_numpy(x.sum(0)).to(device)
    vectors -= mass @ vectors / mass.sum()
    sums = by_article(vectors)
    focus = ((by_token(normalize(sums)) * vectors).sum(1) / mass).relu()
    return Topics(vectors, focus, sums, by_article(focus[:, None]))


def _product(x: sparse.csr_array, device: torch.device) -> Product:
    """`x @ dense`, at twice the speed of SciPy's product and three times that of torch's sparse one."""
    columns, starts, values = (torch.from_numpy(array).to(device) for array in (x.indices, x.indptr[:-1], x.data))
    return lambda dense: embedding_bag(columns, dense.contiguous(), starts, mode="sum", per_sample_weights=values)
