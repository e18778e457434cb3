"""From a log to a checked reader model set."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import torch
import xgboost
from scipy.optimize import minimize

from copytaster.errors import CopytasterError
from copytaster.features import Array
from copytaster.modelset import ModelSet, ReaderManifest, checksum
from copytaster.reader.audience import Audience
from copytaster.reader.figures import teaches
from copytaster.reader.logs import Log
from copytaster.reader.ranker import Encoded, blendable, by_length, pack
from copytaster.reader.views import LABELS, VIEWS, Views, batch, labels_of
from copytaster.reader.wording import wording_of, wording_table
from copytaster.settings import Settings
from trainer.fitting import training_device
from trainer.reader.cases import Case, auc, cases_of, split
from trainer.reader.fitting import Material, Snapshot, Trainee, best_snapshots, predict, snapshots_at
from trainer.reader.graphs import graphs_of
from trainer.reader.nets import ArticleGraph, Net, Size
from trainer.reader.pretrained import Pretrained, file_of
from trainer.reader.trees import Softmax, fit_trees, table
from trainer.reader.vectors import WordVectors

log = logging.getLogger(__name__)

LEAST_CASES, HELD_OUT, MOST_HELD_OUT = 50, 0.2, 6000


class TooFewClicks(CopytasterError):
    pass


class ReaderTraining:
    """`lives` says which audiences the set is for: a running service is only ever live."""

    def __init__(
        self,
        settings: Settings,
        clicks: Log,
        seed: int = 0,
        lives: Sequence[bool] = (False, True),
        size: Size | None = None,
    ) -> None:
        self.settings, self.seed, self.size = settings, seed, size or Size()
        counts = [
            visit.clicked.sum() for visit in clicks.visits if visit.clicked is not None and teaches(visit.clicked)
        ]
        if len(counts) < LEAST_CASES:
            raise TooFewClicks(f"{len(counts)} impressions have both a click and a pass, and it takes {LEAST_CASES}")
        sampled = settings.reader_exposure is None and counts == [1] * len(clicks.visits)
        if sampled:
            log.info(
                "each impression has exactly one click, as if its passes were sampled, so showings are not counted"
            )
        self.exposure = settings.reader_exposure is not False and not sampled
        self.tokenizer = file_of(settings.reader_vectors, "tokenizer.json").read_bytes()
        viewer = Views(self.tokenizer, settings.reader_views)
        views = viewer.of(clicks.articles)
        self.letters = "".join(own for own in settings.reader_views if own == "F" or views[VIEWS[own]].any())
        if self.letters in ("", "F"):
            raise CopytasterError(f"no article has any of the views {settings.reader_views}")
        views = {name: array for name, array in views.items() if name in LABELS or array.any()}
        device = training_device(settings)
        readers = np.unique([-1, *(visit.reader for visit in clicks.visits)])
        vectors = WordVectors(Pretrained(settings.reader_vectors, device), viewer.ends(), views, self.size.word)
        self.wording_table = wording_table(views)
        self.material = Material(views, vectors.to(device), wording_of(views, self.wording_table), readers, device)
        self.audiences = [Audience(live, self.exposure) for live in lives]
        self.cases = [cases_of(clicks, audience, seed) for audience in self.audiences]

    def trainee(self, kind: str) -> Trainee:
        torch.manual_seed(self.seed)
        return Trainee(Net(kind, self.letters, self.size, self.settings.reader_recurrence), self.material, self.seed)

    def model_set(self, number: int = 1, digest: str = "") -> ModelSet[ReaderManifest]:
        settings, material, cases = self.settings, self.material, self.cases
        cut = len(cases[0]) - min(int(HELD_OUT * len(cases[0])), MOST_HELD_OUT)
        earlier, later = [own[:cut] for own in cases], [own[cut:] for own in cases]
        members = ["nrms", "lstur", "xgboost"] if settings.reader_model == "ensemble" else [settings.reader_model]
        encoded = self._plain()
        snapshots, booster, held_out = list[Snapshot](), None, list[list[Array]]()
        for member in members:
            if member == "xgboost":
                booster = fit_trees(earlier, encoded, self.seed, [case for own in later for case in own])
                held_out.append([booster.inplace_predict(table(own, encoded)) for own in later])
                if settings.reader_refit:
                    booster = fit_trees(cases, encoded, self.seed, rounds=booster.num_boosted_rounds())
            else:
                best = best_snapshots(self.trainee(member), earlier, later[-1])
                offers = ([case.offer for case in own] for own in later)
                held_out.append([np.mean([predict(one, material, own) for one in best], 0) for own in offers])
                checks = [snapshot.check for snapshot in best]
                snapshots += snapshots_at(self.trainee(member), cases, checks) if settings.reader_refit else best
            log.info("%s ranks the held-out impressions at AUC %.4f", member, auc(later[-1], held_out[-1][-1]))
        blind, live = (
            _weights(later[n], np.stack([own[n] for own in held_out], 1), settings.reader_blend) for n in (0, -1)
        )
        log.info("together they reach %.4f", auc(later[-1], np.stack([own[-1] for own in held_out], 1) @ live))
        parts = self._parts(snapshots, booster, encoded)
        manifest = ReaderManifest(
            number=number,
            created_at=datetime.now(UTC),
            trained_through=datetime.fromtimestamp(self.audiences[0].time, settings.timezone).date(),
            checksums={name: checksum(part) for name, part in parts.items()},
            model=settings.reader_model,
            views=self.letters,
            nets=[snapshot.net.kind for snapshot in snapshots],
            weights=dict(zip(members, zip(blind, live, strict=True), strict=True)),
            blend=settings.reader_blend,
            exposure=self.exposure,
            digest=digest,
        )
        return ModelSet(manifest, parts)

    @torch.no_grad()
    def _plain(self) -> Encoded:
        """The articles as the trees see them."""
        material, views = self.material, self.material.views
        graph, batches = ArticleGraph(material.vectors, []), by_length(views, np.arange(len(views["category"])))
        plain = torch.cat([graph(**material.tensors(batch(views, rows)))[1] for rows in batches]).cpu().numpy()
        plain = plain[np.concatenate(batches).argsort()]
        return Encoded(plain[:, :0], plain, labels_of(views), material.wording)

    def _parts(self, snapshots: list[Snapshot], booster: xgboost.Booster | None, encoded: Encoded) -> dict[str, bytes]:
        parts = graphs_of(snapshots, booster, self.material, self.cases[-1], encoded)
        if len(self.audiences) > 1:  # a service counts from the topic
            parts |= {f"audience-{audience.live:d}.npz": pack(audience.state()) for audience in self.audiences}
        return parts | {"tokenizer.json": self.tokenizer, "wording.npz": pack({"table": self.wording_table})}


def _weights(cases: Sequence[Case], scores: Array, blend: str) -> list[float]:
    """Of a weighted average of the members' scores. It is the best member alone unless it beats that."""
    scores = np.concatenate([blendable(own, blend) for own in split(cases, scores)])
    softmax, alone = Softmax(cases), np.eye(scores.shape[1])

    def loss(weights: Array) -> tuple[float, Array]:
        return softmax.loss(scores @ weights)[1], softmax.gradients(scores @ weights)[0] @ scores / len(cases)

    fitted = minimize(loss, alone.mean(0), jac=True, bounds=[(1e-6, None)] * len(alone)).x
    return max([fitted / fitted.sum(), *alone], key=lambda weights: auc(cases, scores @ weights)).tolist()
