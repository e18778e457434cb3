"""Trains one net, with early stopping and snapshots."""

import copy
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, softplus

from copytaster.features import Array, Inputs
from copytaster.reader.audience import Offer
from copytaster.reader.ranker import articles_in, by_length, known_readers, lengths, matches, rank_inputs
from copytaster.reader.tally import RECENT
from copytaster.reader.views import batch
from trainer.reader.cases import Case, auc
from trainer.reader.nets import MEMORY, Net

RATE, BATCH, RUN, NEGATIVES = 7e-4, 128, 32, 15
CHECKS, PATIENCE, MOST_CHECKS, SNAPSHOTS = 3, 3, 30, 2  # checks in an epoch; checks without a gain; in all; kept
MOST_TOKENS = 60_000  # in one pass; a larger batch is taken in parts
LEAST_STEPS = 10  # between two checks


class Material(NamedTuple):
    """What all nets read."""

    views: Inputs
    vectors: nn.Module
    wording: Array
    readers: Array  # their keys, sorted
    device: torch.device

    def tensors(self, inputs: Inputs) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array).to(self.device) for name, array in inputs.items()}


class Snapshot(NamedTuple):
    net: Net
    long_terms: Tensor
    check: int


class Trainee:
    def __init__(self, net: Net, material: Material, seed: int) -> None:
        self.net, self.material, self._random = net.to(material.device), material, np.random.default_rng(seed)
        self._long_terms = torch.zeros(len(material.readers), MEMORY, device=material.device, requires_grad=True)
        self._optimizers = [
            torch.optim.Adam(net.parameters(), RATE, fused=True),
            torch.optim.SparseAdam([self._long_terms], 10 * RATE),  # a reader is met far less often than a weight
        ]

    def checks(self, cases: Sequence[Sequence[Case]]) -> Iterator[int]:
        """Trains, and pauses three times an epoch. `cases` has the same impressions as each audience saw them."""
        steps, batches = max(len(cases[0]) // (BATCH * CHECKS), LEAST_STEPS), self.batches(cases)
        for check in range(1, MOST_CHECKS + 1):
            self.net.train()
            for _ in range(steps):
                self.step(next(batches))
            self.net.eval()
            yield check

    def snapshot(self, check: int) -> Snapshot:
        self.net.zero_grad()
        return Snapshot(copy.deepcopy(self.net), self._long_terms.detach().clone(), check)

    def batches(self, cases: Sequence[Sequence[Case]]) -> Iterator[list[Case]]:
        """A batch is a few runs of neighbours in time. They share most of their articles, which are encoded once."""
        random = self._random
        while True:
            starts = random.permutation(np.arange(0, len(cases[0]), RUN))
            for some in np.array_split(starts, -(-len(starts) * RUN // BATCH)):
                runs = (cases[int(random.integers(len(cases)))][at : at + RUN] for at in some)
                yield [case.thinned(NEGATIVES, random) for run in runs for case in run]

    def step(self, cases: list[Case]) -> None:
        for optimizer in self._optimizers:
            optimizer.zero_grad()
        self._backward(cases, sum(int(case.clicked.sum()) for case in cases))
        for optimizer in self._optimizers:
            optimizer.step()

    def _backward(self, cases: list[Case], clicks: int) -> None:
        material, offers = self.material, [case.offer for case in cases]
        rows, places = articles_in(offers)
        if len(cases) > 1 and lengths(material.views, rows).sum() > MOST_TOKENS:
            self._backward(cases[: len(cases) // 2], clicks)
            return self._backward(cases[len(cases) // 2 :], clicks)
        inputs = rank_inputs(offers, matches(offers, material.wording))
        # LSTUR hides half the readers' long-term vectors, so that it learns to do without.
        readers = known_readers(material.readers, offers) * (self._random.random(len(offers)) < 0.5)
        inputs |= {name: places[inputs[name]] for name in ("read", "offered")} | {"long_term": readers}
        tensors = material.tensors(inputs)
        scores = _score(self.net, self._long_terms, _encode(self.net, material, rows), tensors)
        if self.net.popularity is None:
            # Given the clicks that popularity explains, a net has no reason to learn last month's hits by heart.
            recent = np.concatenate([offer.popularity[:, RECENT] for offer in offers])
            scores = scores + torch.from_numpy(0.75 * np.log(recent + 0.3)).to(material.device)
        clicked = torch.from_numpy(np.concatenate([case.clicked for case in cases])).to(material.device)
        owners = tensors["owners"]
        passes = scores.new_zeros(len(cases)).index_add(0, owners, scores.clamp(-40, 40).exp() * ~clicked)
        losses = softplus(passes.log()[owners] - scores)[clicked]  # each click's softmax against the passes
        (losses.sum() / clicks).backward()


def _encode(net: Net, material: Material, rows: Array) -> Tensor:
    views = material.tensors(batch(material.views, rows))
    return net.articles(material.vectors(views["words"]), views)


def _score(net: Net, long_terms: Tensor, articles: Tensor, inputs: dict[str, Tensor]) -> Tensor:
    looked_up = {name: embedding(inputs[name], articles) for name in ("read", "offered")}
    return net(**inputs | looked_up | {"long_term": embedding(inputs["long_term"], long_terms, 0, sparse=True)})


@torch.no_grad()
def predict(snapshot: Snapshot, material: Material, offers: Sequence[Offer]) -> Array:
    net, scores = snapshot.net, []
    rows, places = articles_in(offers)
    batches = by_length(material.views, rows)
    articles = torch.cat([_encode(net, material, rows[some]) for some in batches])[np.concatenate(batches).argsort()]
    for at in range(0, len(offers), 4 * BATCH):
        some = offers[at : at + 4 * BATCH]
        inputs = rank_inputs(some, matches(some, material.wording))
        inputs |= {name: places[inputs[name]] for name in ("read", "offered")}
        inputs["long_term"] = known_readers(material.readers, some)
        scores.append(_score(net, snapshot.long_terms, articles, material.tensors(inputs)).cpu().numpy())
    return np.concatenate(scores)


def best_snapshots(trainee: Trainee, cases: Sequence[Sequence[Case]], held_out: Sequence[Case]) -> list[Snapshot]:
    best: list[tuple[float, Snapshot]] = []
    for check in trainee.checks(cases):
        snapshot = trainee.snapshot(check)
        figure = auc(held_out, predict(snapshot, trainee.material, [case.offer for case in held_out]))
        best = sorted([*best, (figure, snapshot)], key=lambda own: -own[0])[:SNAPSHOTS]
        if check - best[0][1].check >= PATIENCE:
            break
    return [snapshot for _, snapshot in best]


def snapshots_at(trainee: Trainee, cases: Sequence[Sequence[Case]], checks: list[int]) -> list[Snapshot]:
    run = zip(range(max(checks)), trainee.checks(cases), strict=False)
    return [trainee.snapshot(check) for _, check in run if check in checks]
