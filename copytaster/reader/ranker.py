"""A reader model set, loaded and ready to rank. `reader predict` and `reader serve` both use this."""

import io
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from copytaster.features import Array, Inputs
from copytaster.messages import Article
from copytaster.modelset import Manifest, ModelSet, SetManifest
from copytaster.reader.audience import Audience, Offer
from copytaster.reader.figures import ranks
from copytaster.reader.logs import Log
from copytaster.reader.tally import REPORTED
from copytaster.reader.views import LABELS, TOKENS, Views, batch, distinct
from copytaster.runtime import Session

TOKENS_AT_ONCE, OFFERS_AT_ONCE = 16_000, 64


class ReaderManifest(SetManifest):
    stage: ClassVar[str] = "reader-"

    model: str
    views: str
    nets: list[str]  # the kind of each snapshot
    weights: dict[str, tuple[float, float]]  # each member's, without live clicks and with them
    blend: Literal["scores", "ranks"]
    exposure: bool
    digest: str = ""  # of the settings and impressions that a night learned from

    @property
    def model_name(self) -> str:
        return self.model


STAGES: tuple[type[SetManifest], ...] = (Manifest, ReaderManifest)


class Encoded(NamedTuple):
    vectors: Array  # [articles, nets, values]
    plain: Array  # the mean of each one's pretrained word vectors
    labels: Array


def pack(arrays: dict[str, Array]) -> bytes:
    np.savez(data := io.BytesIO(), allow_pickle=False, **arrays)
    return data.getvalue()


def unpack(data: bytes) -> dict[str, Array]:
    return dict(np.load(io.BytesIO(data)))


def lengths(views: Inputs, rows: Array) -> Array:
    return sum((np.count_nonzero(views[name][rows], axis=1) for name in views if name in TOKENS), np.ones_like(rows))


def by_length(views: Inputs, rows: Array) -> list[Array]:
    """Places in `rows`, in batches of like length, so that little is padding."""
    order = (sizes := lengths(views, rows)).argsort(kind="stable")
    kinds = sizes[order].cumsum() // TOKENS_AT_ONCE
    return np.split(order, np.flatnonzero(np.diff(kinds)) + 1)


def rank_inputs(offers: Sequence[Offer]) -> Inputs:
    """ "read" and "offered" are articles, whose vectors the caller looks up. "history" has places in "read"."""
    history = np.zeros((len(offers), max(2, *(len(offer.history) for offer in offers))), np.int64)
    for row, offer in zip(history, offers, strict=True):
        row[: len(offer.history)] = offer.history + 1
    read, places = distinct(np.append(history, 0))
    offered = np.concatenate([offer.candidates for offer in offers])
    return {
        "read": np.where(read > 0, read - 1, offered[0]),
        "history": places[history],
        "offered": offered,
        "owners": np.repeat(np.arange(len(offers)), [len(offer.candidates) for offer in offers]),
        "popularity": np.concatenate([offer.popularity[:, :REPORTED] for offer in offers]),
    }


def columns(offer: Offer, encoded: Encoded) -> Array:
    """What the trees see: popularity, and how like the reader's history each candidate is."""
    candidates, history = offer.candidates, offer.history
    own = np.zeros((len(candidates), 8), np.float32)
    own[:, :2] = offer.live, len(history)
    if len(history):
        alike, labels = encoded.plain[candidates] @ encoded.plain[history].T, encoded.labels[history].T
        own[:, 2], own[:, 3], own[:, 4] = alike.mean(1), alike.max(1), alike[:, -5:].mean(1)
        own[:, 5:7] = ((encoded.labels[candidates][:, :, None] == labels) & (labels > 0)).mean(2)
        own[:, 7] = (candidates[:, None] == history).any(1)
    # A tree splits at values that it has seen, where the last bit of a sum would decide the branch.
    return np.concatenate([offer.popularity, own.round(3)], 1)


def blendable(members: Array, blend: str) -> Array:
    return members if blend == "scores" else np.stack([-ranks(own) / len(own) for own in members.T], 1)


class Ranker:
    def __init__(self, model_set: ModelSet[ReaderManifest], threads: int | None = None) -> None:
        self.manifest, parts = model_set.manifest, model_set.graphs
        self._views = Views(parts["tokenizer.json"], self.manifest.views)
        self._sessions = {name: Session(part, "cpu", threads or 1) for name, part in parts.items() if "." not in name}
        self._audiences = {live: parts.get(f"audience-{live:d}.npz") for live in (False, True)}
        readers = unpack(parts["readers.npz"])
        self._readers, self._long_terms = readers["keys"], readers["vectors"]
        nets = np.array([[net == member for member in self.manifest.weights] for net in self.manifest.nets])
        self._snapshots = nets / np.maximum(nets.sum(0), 1)

    def encode(self, articles: Sequence[Article]) -> Encoded:
        views = self._views.of(articles)
        batches = by_length(views, np.arange(len(articles)))
        outputs = zip(*(self._sessions["articles"].run(batch(views, rows)) for rows in batches), strict=True)
        order = np.concatenate(batches).argsort()
        vectors, plain = (np.concatenate(parts)[order] for parts in outputs)
        return Encoded(vectors, plain, np.stack([views[name] for name in LABELS], 1))

    def score(self, offers: Sequence[Offer], encoded: Encoded) -> list[Array]:
        """For each offer, a row for each candidate: its score, then each member's."""
        ends = np.cumsum([len(offer.candidates) for offer in offers])
        members = np.zeros((ends[-1], len(self.manifest.weights)))
        if "nets" in self._sessions:
            inputs = rank_inputs(offers)
            inputs |= {name: encoded.vectors[inputs[name]] for name in ("read", "offered")}
            inputs["long_terms"] = self._long_terms[known_readers(self._readers, offers)]
            members += self._sessions["nets"].run(inputs)[0] @ self._snapshots
        if "trees" in self._sessions:
            table = np.concatenate([columns(offer, encoded) for offer in offers])
            members[:, -1:] = self._sessions["trees"].run({"columns": table})[0]
        weights, blend = np.array(list(self.manifest.weights.values())), self.manifest.blend
        return [
            np.column_stack([blendable(own, blend) @ weights[:, int(offer.live)], own])
            for offer, own in zip(offers, np.split(members, ends[:-1]), strict=True)
        ]

    def replay(self, log: Log, live: bool) -> Iterator[tuple[int, Array]]:
        """Each visit's place in the log, and its scores."""
        audience, encoded = Audience(live, self.manifest.exposure), self.encode(log.articles)
        # What the training log left carries on only into a later one. Anywhere else it would be the future.
        if (stored := self._audiences[live]) and (state := unpack(stored))["time"] <= min(v.time for v in log.visits):
            audience.restore(state)
        offers = audience.replay(log)
        while some := sorted(islice(offers, 8 * OFFERS_AT_ONCE), key=lambda own: len(own[1].history)):
            for at in range(0, len(some), OFFERS_AT_ONCE):
                numbers, own = zip(*some[at : at + OFFERS_AT_ONCE], strict=True)
                yield from zip(numbers, self.score(own, encoded), strict=True)


def known_readers(keys: Array, offers: Sequence[Offer]) -> Array:
    """Each offer's row of the sorted keys. The first key is -1, and stands for any unknown reader."""
    readers = np.array([offer.reader for offer in offers], np.int64)
    rows = keys.searchsorted(readers, "right") - 1
    return np.where(keys[rows] == readers, rows, 0)
