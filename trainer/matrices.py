"""Articles' tokens as sparse matrices, with a row for each article."""

import numpy as np
import torch
from scipy import sparse

from copytaster.features import Array, Inputs
from copytaster.tokens import CHUNK
from trainer.default_net import NORM_FLOORS


def by_article(inputs: Inputs, values: Array, rows: int) -> sparse.csr_array:
    """`values` has one for each of the inputs' tokens."""
    articles = len(inputs["names"])
    ends = (CHUNK * inputs["owners"].searchsorted(2 * np.arange(articles + 1))).astype(np.int32)
    return sparse.csr_array((values.ravel(), inputs["tokens"].ravel(), ends), shape=(articles, rows))


def tf_idf(inputs: Inputs, idf: Array, scale: Array | None = None, title: bool = True) -> sparse.csr_array:
    """The vectors that DefaultNet multiplies its tables with. `scale` stands in for the IDF, except in their length."""
    owners, articles = inputs["owners"], len(inputs["names"])
    values = inputs["counts"] * look_up(idf, inputs["tokens"])
    squares = np.bincount(owners, np.einsum("ij,ij->i", values, values), 2 * articles)
    if scale is not None:
        values = inputs["counts"] * look_up(scale, inputs["tokens"])
    factors = np.tile([1, title], articles) / np.sqrt(squares + np.tile(NORM_FLOORS, articles))
    values *= factors.astype(np.float32)[owners, None]
    return by_article(inputs, values, len(idf))


def look_up(table: Array, rows: Array) -> Array:
    """NumPy would first copy the rows to 64 bits."""
    return torch.from_numpy(table).index_select(0, torch.from_numpy(rows.ravel())).numpy().reshape(rows.shape)
