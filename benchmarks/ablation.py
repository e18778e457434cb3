"""The default model without each of its parts, on any corpus file.

python -m benchmarks.ablation FILE [--timezone TZ] [--last-days N] [--scores OUT.csv]

The linear model and the CNN do not depend on what stands above them, so they are fitted once. Each variant
fits its own head, daily models and attention on them, from WARM_UP days before the judged ones.
"""

import copy
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit

from benchmarks.replay import Results, command_line, print_results
from copytaster.files import Source, read_messages
from copytaster.settings import read_settings
from launcher.figures import show_figures, write_scores
from trainer.backtest import backtest, judged_days, scratch_archive
from trainer.default import DefaultLearner
from trainer.default_net import DAILY
from trainer.lessons import Lessons
from trainer.long_memory import fit_head
from trainer.training import Training

WARM_UP = 7
CNN_SIGNAL = 5


class Variant(DefaultLearner):
    def __init__(self, whole: DefaultLearner, head: bool) -> None:
        vars(self).update(copy.deepcopy(vars(whole)))
        self._whole, self._head = whole, head

    def learn_long_memory(self, lessons: Lessons, day: date, revised: Sequence[date]) -> None:
        net, whole = self.net, self._whole.net
        net.move_tokens(whole.places)
        net.by_token[:, :DAILY], net.by_context[:, 0] = whole.by_token[:, :DAILY], whole.by_context[:, 0]
        net.by_name, net.bias, net.cnn = whole.by_name, whole.bias, whole.cnn
        net.by_record, net.rate, net.subject = whole.by_record, whole.rate, whole.subject
        replay = lessons.replay(day).labels()
        rows, signals = self.forecasts["signals"].find(replay)
        if len(rows):  # a constant signal is given no weight
            signals[:, CNN_SIGNAL if self._head else slice(1, None)] = 0
        fit_head(net.head, replay[rows], signals)
        if not self._head:
            with torch.no_grad():
                net.head.output.weight.zero_()


class Ablation(Training):
    variants: dict[str, Variant]

    def teach(self, day: date, revised: list[date]) -> None:
        variants = getattr(self, "variants", {}).values()
        for variant in variants:  # first, as they share tables that the day is about to change
            variant.forecast(self.lessons, day)
        super().teach(day, revised)
        for variant in variants:
            variant.learn(self.lessons, day, revised)


def main() -> None:
    arguments = command_line(__doc__, scores={"type": Path})
    settings, results = read_settings(model="default", timezone=arguments.timezone), Results()
    with scratch_archive(read_messages(Source(arguments.file), settings), settings) as archive:
        training, days = Ablation(settings, archive), judged_days(archive, arguments.last_days)
        earlier = [day for day in training.lessons.days if day < days[0]]
        training.advance(max(earlier[0], earlier[-WARM_UP:][0] - timedelta(days=1)))
        whole = training.learner
        assert isinstance(whole, DefaultLearner)
        training.variants = {"without the CNN": Variant(whole, True), "without the head": Variant(whole, False)}
        judged = []
        for served in backtest(training, arguments.last_days):
            judged.append(served)
            if served.figures is None:
                continue
            lesson = training.lessons.of(served.day)
            results.add("attention", served.day, served.picked, served.column("score"))
            (logits,) = whole.predict(lesson.inputs, lambda **inputs: [whole.net.members(*whole.net.read(**inputs))])
            members = expit(logits[:, : len(whole.members())].astype(np.float64))
            results.add("plain mean", served.day, lesson.picked, members.mean(1))
            results.add("newest model only", served.day, lesson.picked, members[:, 1])
            results.add("long memory only", served.day, lesson.picked, members[:, 0])
            for name, variant in training.variants.items():
                results.add(name, served.day, lesson.picked, variant.predict(lesson.inputs)[0])
    if arguments.scores:
        write_scores(judged, arguments.scores)
    show_figures(judged, settings.model)
    print_results(results, against="attention")


if __name__ == "__main__":
    main()
