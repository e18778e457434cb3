"""From the archive to a checked model set. The nightly run and the backtest both do it this way."""

import io
import logging
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import torch

from copytaster.errors import CopytasterError
from copytaster.features import BATCH
from copytaster.messages import Article
from copytaster.modelset import Manifest, ModelSet, Probe, Recipe, checksum
from copytaster.runtime import Session
from copytaster.selection import MIN_PICKS, threshold_for_budget, threshold_for_recall
from copytaster.settings import Settings
from exporters.graphs import TOLERANCE, check, export
from exporters.int8 import quantize
from trainer.archive import Archive
from trainer.default import DefaultLearner
from trainer.fitting import training_device
from trainer.learner import Learner
from trainer.lessons import HORIZON, Lesson, Lessons, features_of
from trainer.paper import PaperLearner

log = logging.getLogger(__name__)

Progress = Callable[[list[date]], Iterable[date]]  # passes the days through, and may show a bar

INT8_TOLERANCE = 0.1
NOON = datetime(2026, 1, 5, 12)
# Made up, since a manifest goes to every scorer and should carry no publisher's text.
PROBES = [
    Article(id="markup-only", title="<p></p>", crawled_at=NOON),
    Article(
        id="english",
        title="Council votes on the budget",
        body="The vote is due on Friday.",
        category="politics",
        crawled_at=NOON,
    ),
    Article(id="chinese", title="央行宣布降准", body="市场普遍预期利率下行。", organization="快讯", crawled_at=NOON),
]


class Training:
    def __init__(self, settings: Settings, archive: Archive, ended: date = date.max) -> None:
        self.settings = settings
        self.recipe = Recipe(**settings.model_dump(include=set(Recipe.model_fields)))
        device = training_device(settings)
        torch.manual_seed(0)
        self.learner: Learner = (DefaultLearner if settings.model == "default" else PaperLearner)(self.recipe, device)
        self.lessons = Lessons(archive, self.learner.features, ended)
        self._learned: dict[date, int] = {}  # each day's digest, as it was when learned

    @property
    def through(self) -> date | None:
        return max(self._learned, default=None)

    def due(self, through: date) -> tuple[list[date], list[date]]:
        """The days that are new, and those that have changed since they were learned."""
        last, days = self.through or date.min, self.lessons.days
        new = [day for day in days if last < day <= through]
        known = {day: summary.digest for day, summary in days.items() if day <= last}
        return new, [day for day in known if known[day] != self._learned.get(day) and (last - day).days < HORIZON]

    def advance(self, through: date, progress: Progress = iter) -> bool:
        """Learn whatever is due, one day after another. Returns whether anything was."""
        days, revised = self.due(through)
        if revised and not days:
            days = [max(self._learned)]
        for day in progress(days):
            self.teach(day, revised if day == days[0] else [])
        return bool(days)

    def teach(self, day: date, revised: list[date]) -> None:
        torch.manual_seed(day.toordinal())
        if self._learned and day not in self._learned:
            self.learner.forecast(self.lessons, day)
        self.learner.learn(self.lessons, day, revised)
        self._learned |= {changed: self.lessons.days[changed].digest for changed in (*revised, day)}
        self.lessons.forget(day - timedelta(days=28))

    def model_set(self, number: int) -> ModelSet:
        """Export the net, and hold both graphs against torch."""
        learner, through = self.learner, self.through
        assert through is not None
        articles = [*PROBES, *self.lessons.archive.articles(through)[:BATCH]]
        batches = [features_of(learner.features, (articles * BATCH)[:size]) for size in (1, 2, 7, BATCH)]
        cases = [(batch, learner.predict(batch)) for batch in batches]
        graphs = {"float": export(learner.net, batches[2])}
        graphs["int8"] = quantize(graphs["float"])
        probed = {}
        for precision, graph in graphs.items():
            session = Session(graph, threads=torch.get_num_threads())
            try:
                check(session, cases, TOLERANCE if precision == "float" else INT8_TOLERANCE)
            except CopytasterError as fault:
                raise CopytasterError(f"the {precision} set for {through} was not published: {fault}") from None
            probed[precision] = session.run(features_of(learner.features, PROBES))[0]
        manifest = Manifest(
            number=number,
            created_at=datetime.now(UTC),
            trained_through=through,
            recipe=self.recipe,
            features=learner.features,
            members=learner.members(),
            threshold=self.threshold(),
            checksums={precision: checksum(graph) for precision, graph in graphs.items()},
            probes=[Probe(article=a, scores={p: probed[p][i] for p in graphs}) for i, a in enumerate(PROBES)],
        )
        return ModelSet(manifest, graphs)

    def threshold(self) -> float | None:
        """From the scores that the last days got before they were learned. None while those hold too few picks."""
        forecasts = self.learner.forecasts["score"]
        if not (days := forecasts.days):
            return None
        recent = Lesson.join([self.lessons.verdicts(day) for day in days])
        rows, scores = forecasts.find(recent)
        recent = recent[rows]
        if recent.picked.sum() < MIN_PICKS:
            return None
        if budget := self.settings.reading_budget:
            week = forecasts.latest(7)
            return threshold_for_budget(np.concatenate(week), budget * len(week))
        # Counting only the picks that were made would raise the threshold every night. So an unseen article counts
        # for its score, corrected by how the audited ones fared against theirs.
        audited = recent.audit > 1
        correction = (recent.picked[audited].sum() + 2) / (scores[audited].sum() + 2)
        picks = np.where(recent.weight > 0, recent.picked, correction * scores)
        return threshold_for_recall(scores, picks, self.settings.target_recall)

    def state(self) -> bytes:
        learned = np.array([(day.toordinal(), digest) for day, digest in self._learned.items()])
        data = io.BytesIO()
        np.savez(data, allow_pickle=False, learned=learned, **self.learner.state())
        return data.getvalue()

    def restore(self, path: Path) -> None:
        """Carry on from a stored state, unless it is another version's or has learned what must be unlearned."""
        with np.load(path) as stored:
            state = dict(stored)
        learned = {date.fromordinal(day): digest for day, digest in state.pop("learned").tolist()}
        if lost := [day for day in learned if day not in self.lessons.days]:
            log.info("%s has nothing to teach any more, so training starts again without it", lost[0])
        elif not self.learner.fits(state):
            log.info("the model has changed with this version, so training starts again from the archive")
        else:
            self._learned = learned
            self.learner.restore(state)
