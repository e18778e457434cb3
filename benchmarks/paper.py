"""The paper's Table 2 and Figures 6 to 8 (AUC by day, by K and by α) on any corpus file.

python -m benchmarks.paper FILE [--timezone TZ] [--last-days N]

The daily nets do not depend on K or α, so they are trained once, and each variant fits its own attention to them.
"""

import copy
from datetime import timedelta

import torch

from benchmarks.replay import Results, command_line, print_results
from copytaster.files import Source, read_messages
from copytaster.settings import read_settings
from launcher.terminal import console, progress, table
from trainer.backtest import judged_days, scratch_archive
from trainer.nets import Attention
from trainer.paper import PaperLearner
from trainer.training import Training

VARIANTS = {f"K = {k}": (k, 0.8) for k in (1, 3, 5, 7, 9)} | {f"α = {alpha}": (7, alpha) for alpha in (0, 0.4, 0.8, 1)}
MODELS = ("lr-meta", "cnn-text", "wide-deep", "paper")


def main() -> None:
    arguments, results = command_line(__doc__), Results()
    settings = read_settings(model="paper", attention_days=9, timezone=arguments.timezone)
    with scratch_archive(read_messages(Source(arguments.file), settings), settings) as archive:
        nets, meta = Training(settings, archive), Training(settings.model_copy(update={"model": "lr-meta"}), archive)
        learner = nets.learner
        assert isinstance(learner, PaperLearner)
        for day in progress([day for day in judged_days(archive, arguments.last_days) if day in nets.lessons.days]):
            for training in (nets, meta):
                training.advance(day - timedelta(days=1))
            lesson = nets.lessons.of(day)
            deep, predictions = learner.predict(lesson.inputs, learner.net.members)
            scores = {"lr-meta": meta.learner.predict(lesson.inputs)[0], "cnn-text": deep[:, 0, 0]}
            scores["wide-deep"] = predictions[:, 0]
            for name, (k, alpha) in VARIANTS.items():
                attention, variant = Attention(learner.features.name_rows, k, alpha), copy.copy(learner)
                variant.models = k
                variant.fit_attention(nets.lessons, attention)
                arrays = lesson.inputs["names"], deep[:, :k], predictions[:, :k]
                scores[name] = attention(*map(torch.from_numpy, arrays))[0].detach().numpy()
            for name, values in (scores | {"paper": scores["K = 7"]}).items():
                results.add(name, day, lesson.picked, values)
    by_day = table("day", *MODELS)
    for day in results["paper"]:
        by_day.add_row(str(day), *(f"{results[model][day].auc:.3f}" for model in MODELS))
    console.print(by_day)
    print_results(Results({name: results[name] for name in (*MODELS, *VARIANTS)}), against="wide-deep")


if __name__ == "__main__":
    main()
