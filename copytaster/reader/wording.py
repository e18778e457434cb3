"""How far a headline uses the very words of a reader's earlier ones. Word vectors blur a rare name; this does not."""

import numpy as np

from copytaster.features import Array, Inputs
from copytaster.reader.views import TOKENS

SLOTS, READ = 2**15, 32
# An article's hashed tokens, their TF-IDF, and its match with the average article.
WORDING = np.dtype([("slots", np.int32, READ), ("weights", np.float32, READ), ("usual", np.float32)])


def wording_table(views: Inputs) -> Array:
    """Each slot's IDF, and its weight in the average article."""
    slots = _slots(views)
    idf = np.log((1 + len(slots)) / (1 + np.bincount(slots.ravel(), minlength=SLOTS))).clip(min=0) + 1
    idf[0] = 0
    return np.stack([idf, np.bincount(slots.ravel(), _unit(idf[slots]).ravel(), SLOTS) / len(slots)], dtype=np.float32)


def wording_of(views: Inputs, table: Array) -> Array:
    slots = _slots(views)
    wording, weights = np.zeros(len(slots), WORDING), _unit(table[0, slots])
    wording["slots"], wording["weights"], wording["usual"] = slots, weights, (weights * table[1, slots]).sum(1)
    return wording


def match(candidates: Array, history: Array) -> Array:
    """From their wordings, each candidate's mean cosine with the history, beyond the usual."""
    bag = np.bincount(history["slots"].ravel(), history["weights"].ravel(), SLOTS)
    sums = (bag[candidates["slots"]] * candidates["weights"]).sum(1)
    return ((sums - len(history) * candidates["usual"]) / (len(history) + 2)).astype(np.float32)


def _slots(views: Inputs) -> Array:
    """Of the first view that is text."""
    texts = [views[name] for name in TOKENS if name in views]
    return texts[0][:, :READ] % SLOTS if texts else np.zeros((len(views["category"]), READ), np.int32)


def _unit(weights: Array) -> Array:
    return weights / np.maximum(np.linalg.norm(weights, axis=1, keepdims=True), 1e-6)
