"""A reader model set, loaded and ready to rank. `reader predict` and `reader serve` both use this."""

import io
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from copytaster.features import Array, Inputs
from copytaster.messages import Article
from copytaster.modelset import ModelSet, ReaderManifest
from copytaster.reader.audience import Audience, Offer
from copytaster.reader.figures import ranks
from copytaster.reader.logs import Log
from copytaster.reader.tally import REPORTED
from copytaster.reader.views import TOKENS, Views, batch, distinct, labels_of
from copytaster.reader.wording import match, wording_of
from copytaster.runtime import Session

TOKENS_AT_ONCE, OFFERS_AT_ONCE = 4000, 64
OFFERS_AHEAD = 4096  # whose new articles are encoded together


class Encoded(NamedTuple):
    vectors: Array  # [articles, nets, values]
    plain: Array  # the mean of each one's pretrained word vectors
    labels: Array
    wording: Array

    @classmethod
    def empty(cls) -> "Encoded":
        return cls(*[np.zeros(0)] * len(cls._fields))

    def with_rows(self, rows: Array, fresh: "Encoded", room: int) -> "Encoded":
        """These tables, or a copy with `room` rows if they are too short."""
        tables, known = self, len(self.plain)
        if rows.max() >= known:
            tables = Encoded(*(np.zeros((room, *own.shape[1:]), own.dtype) for own in fresh))
            for table, old in zip(tables, self, strict=True) if known else ():
                table[:known] = old
        for table, own in zip(tables, fresh, strict=True):
            table[rows] = own
        return tables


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


def articles_in(offers: Sequence[Offer]) -> tuple[Array, Array]:
    """The distinct ones, and a table of each one's place among them."""
    return distinct(np.concatenate([own for offer in offers for own in (offer.history, offer.candidates)]))


def matches(offers: Sequence[Offer], wording: Array) -> Array:
    return np.concatenate([match(wording[offer.candidates], wording[offer.history]) for offer in offers])


def rank_inputs(offers: Sequence[Offer], matched: Array) -> Inputs:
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
        "match": matched,
    }


def columns(offers: Sequence[Offer], encoded: Encoded, matched: Array) -> Array:
    """What the trees see: popularity, and how like the reader's history each candidate is."""
    likeness = np.column_stack([np.concatenate([_likeness(offer, encoded) for offer in offers]), 10 * matched])
    # A tree splits at values that it has seen, where the last bit of a sum would decide the branch.
    return np.hstack([np.concatenate([offer.popularity for offer in offers]), likeness.round(3)])


def _likeness(offer: Offer, encoded: Encoded) -> Array:
    candidates, history = offer.candidates, offer.history
    own = np.zeros((len(candidates), 8), np.float32)
    own[:, :2] = offer.live, len(history)
    if len(history):
        alike, labels = encoded.plain[candidates] @ encoded.plain[history].T, encoded.labels[history].T
        own[:, 2], own[:, 3], own[:, 4] = alike.mean(1), alike.max(1), alike[:, -5:].mean(1)
        own[:, 5:7] = ((encoded.labels[candidates][:, :, None] == labels) & (labels > 0)).mean(2)
        own[:, 7] = (candidates[:, None] == history).any(1)
    return own


def blendable(members: Array, blend: str) -> Array:
    return members if blend == "scores" else np.stack([-ranks(own) / len(own) for own in members.T], 1)


class Ranker:
    def __init__(self, model_set: ModelSet[ReaderManifest], threads: int | None = None) -> None:
        self.manifest, parts = model_set.manifest, model_set.graphs
        self._views = Views(parts["tokenizer.json"], self.manifest.views)
        self._sessions = {name: Session(part, "cpu", threads or 1) for name, part in parts.items() if "." not in name}
        self._audiences = {live: parts.get(f"audience-{live:d}.npz") for live in (False, True)}
        self._wording_table = unpack(parts["wording.npz"])["table"]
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
        return Encoded(vectors, plain, labels_of(views), wording_of(views, self._wording_table))

    def score(self, offers: Sequence[Offer], encoded: Encoded) -> list[Array]:
        """For each offer, a row for each candidate: its score, then each member's."""
        ends = np.cumsum([len(offer.candidates) for offer in offers])
        members, matched = np.zeros((ends[-1], len(self.manifest.weights))), matches(offers, encoded.wording)
        if "nets" in self._sessions:
            inputs = rank_inputs(offers, matched)
            inputs |= {name: encoded.vectors[inputs[name]] for name in ("read", "offered")}
            inputs["long_terms"] = self._long_terms[known_readers(self._readers, offers)]
            members += self._sessions["nets"].run(inputs)[0] @ self._snapshots
        if "trees" in self._sessions:
            members[:, -1:] = self._sessions["trees"].run({"columns": columns(offers, encoded, matched)})[0]
        weights, blend = np.array(list(self.manifest.weights.values())), self.manifest.blend
        return [
            np.column_stack([blendable(own, blend) @ weights[:, int(offer.live)], own])
            for offer, own in zip(offers, np.split(members, ends[:-1]), strict=True)
        ]

    def replay(self, log: Log, live: bool) -> Iterator[tuple[int, Array]]:
        """Each visit's place in the log, and its scores."""
        audience = Audience(live, self.manifest.exposure, "trees" in self._sessions or "F" in self.manifest.views)
        encoded, done = Encoded.empty(), np.zeros(len(log.articles), bool)
        # What the training log left carries on only into a later one. Anywhere else it would be the future.
        if (stored := self._audiences[live]) and (state := unpack(stored))["time"] <= min(v.time for v in log.visits):
            audience.restore(state)
        offers = audience.replay(log)
        while some := sorted(islice(offers, OFFERS_AHEAD), key=lambda own: len(own[1].history)):
            rows = articles_in([offer for _, offer in some])[0]
            if len(rows := rows[~done[rows]]):
                encoded = encoded.with_rows(rows, self.encode([log.articles[row] for row in rows]), len(done))
                done[rows] = True
            for at in range(0, len(some), OFFERS_AT_ONCE):
                numbers, own = zip(*some[at : at + OFFERS_AT_ONCE], strict=True)
                yield from zip(numbers, self.score(own, encoded), strict=True)


def known_readers(keys: Array, offers: Sequence[Offer]) -> Array:
    """Each offer's row of the sorted keys. The first key is -1, and stands for any unknown reader."""
    readers = np.array([offer.reader for offer in offers], np.int64)
    rows = keys.searchsorted(readers, "right") - 1
    return np.where(keys[rows] == readers, rows, 0)
