"""The word vectors that all nets share: a pretrained model's, fitted to the log's texts."""

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize as unit_rows
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from copytaster.errors import CopytasterError
from copytaster.features import Array, Inputs
from copytaster.reader.views import TOKENS
from trainer.fitting import one_hot
from trainer.reader.pretrained import Pretrained

SLICE = 2**14
TAUGHT_TEXTS, TAUGHT_TOKENS = 5000, 100_000  # at most
TABLE_SHARE = 0.1  # how far a word may lean on the words that the table puts near it


class WordVectors(nn.Module):
    """In 8 bits, with row 0 for padding. A rarer word is longer, and what all texts share is taken out."""

    codes: Tensor
    steps: Tensor
    centre: Tensor

    def __init__(self, model: Pretrained, ends: list[int], views: Inputs, size: int) -> None:
        """`ends` are the tokens that the model expects around a text."""
        super().__init__()
        texts = _texts(views)
        table, lengths = model.table, np.count_nonzero(texts, axis=1)
        if texts.max() > len(table):
            raise CopytasterError(f"the tokenizer of {model.source} has more tokens than its model has vectors")
        counts = one_hot(texts, 1 + len(table))[:, 1:]
        rarity = np.log(1 + len(texts) / (1 + counts.sum(0))).astype(np.float32)
        used = np.flatnonzero(counts.sum(0))
        bags = sparse.csr_array(counts[:, used] * rarity[used])
        mean = table[:: len(table) // 30_000 + 1].float().mean(0)
        directions = normalize(table[used].float() - mean)
        if model.reads_texts and len(ends) == 2:
            taught = np.random.default_rng(0).permutation(len(texts))[:TAUGHT_TEXTS]
            taught = taught[lengths[taught].cumsum() <= TAUGHT_TOKENS]
            meanings = _meanings(model, ends, texts[taught])
            shared, own = _distil(unit_rows(bags[taught]), directions, meanings @ _axes(meanings, size))
        else:
            shared, own = _axes(directions, size), torch.zeros(len(used), size)
        means = torch.from_numpy(bags @ (directions @ shared + own).numpy() / lengths[:, None]).float()
        scale = 0.15 / means.std(0, correction=0).square().mean().sqrt().clamp(min=1e-9)
        self.register_buffer("centre", scale * means.mean(0))
        self.register_buffer("codes", torch.zeros(1 + len(table), size, dtype=torch.int8))
        self.register_buffer("steps", torch.zeros(1 + len(table), 1))
        for rows in torch.arange(len(table)).split(SLICE):
            self._store(rows, scale * normalize(table[rows].float() - mean) @ shared, rarity)
        self._store(torch.from_numpy(used), scale * (directions @ shared + own), rarity)

    def _store(self, rows: Tensor, vectors: Tensor, rarity: Array) -> None:
        vectors = vectors * torch.from_numpy(rarity)[rows, None]
        self.steps[1 + rows] = steps = vectors.abs().amax(1, keepdim=True).clamp(min=1e-9) / 127
        self.codes[1 + rows] = (vectors / steps).round().to(torch.int8)

    def forward(self, words: Tensor) -> Tensor:
        return self.codes[words].float() * self.steps[words] - self.centre * (words > 0)[:, None]


def _texts(views: Inputs) -> Array:
    """The opening tokens of every view of every article."""
    width = TOKENS["abstract"]
    texts = [views[name][views[name][:, 0] > 0, :width] for name in TOKENS if name in views]
    texts = texts or [np.ones((1, 1), np.int32)]  # a model of categories alone reads no word
    return np.concatenate([np.pad(own, ((0, 0), (0, width - own.shape[1]))) for own in texts])


def _meanings(model: Pretrained, ends: list[int], texts: Array) -> Tensor:
    """The whole model's vector for each text, centred and of length 1."""
    lengths, vectors = np.count_nonzero(texts, axis=1), torch.zeros(len(texts), model.table.shape[1])
    for length in np.unique(lengths):
        for rows in torch.from_numpy(np.flatnonzero(lengths == length)).split(64):
            tokens = torch.from_numpy(texts)[rows, :length].long() - 1
            vectors[rows] = model.text_vectors(tokens, ends)
    return normalize(vectors - vectors.mean(0))


def _distil(bags: sparse.csr_array, directions: Tensor, meanings: Tensor) -> tuple[Tensor, Tensor]:
    """Ridge regression of the texts' meanings on their words, so that a sum of word vectors stands in for the model.

    Returns a map of the table's directions, which serves any word, and each of these words' own correction.
    """
    means = torch.from_numpy(bags @ directions.numpy())
    means -= means.mean(0)
    kernel = torch.from_numpy((bags @ bags.T).toarray()).addmm_(means, means.T, alpha=TABLE_SHARE)
    kernel.diagonal().add_(1)
    weights = torch.linalg.solve(kernel, meanings)
    return TABLE_SHARE * means.T @ weights, torch.from_numpy(bags.T @ weights.numpy())


def _axes(vectors: Tensor, size: int) -> Tensor:
    """The principal ones."""
    axes = torch.linalg.eigh(vectors.T @ vectors)[1].flip(1)[:, :size]
    return pad(axes, (0, size - axes.shape[1]))
