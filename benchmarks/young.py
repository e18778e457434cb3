"""A new desk: the default model and four scikit-learn peers, each given only a few days.

python -m benchmarks.young FILE [--timezone TZ] [--last-days N] [--history DAYS]

Every second one of the last days is judged, by models that know only the DAYS before it (3, 7 and 14).
"""

from collections.abc import Iterator
from datetime import date

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks.peers import vectorizers
from benchmarks.replay import Results, command_line, print_results, read_days
from copytaster.features import Array
from copytaster.messages import Article, Label
from copytaster.settings import Settings, read_settings
from trainer.backtest import scratch_archive
from trainer.lessons import features_of
from trainer.training import Training

Days = list[list[Article]]


def own_scores(past: Days, today: list[Article], picks: set[str], settings: Settings) -> Array:
    articles = [article for day in past for article in day]
    labels = [Label(id=own.id, selected=own.id in picks, decided_at=own.crawled_at) for own in articles]
    with scratch_archive([*articles, *labels], settings) as archive:
        training = Training(settings, archive)
        training.advance(date.max)
    return training.learner.predict(features_of(training.learner.features, today))[0]


def peer_scores(past: Days, today: list[Article], picks: set[str]) -> Iterator[tuple[str, Array]]:
    rows = [article.model_dump() for day in (*past, today) for article in day]
    known, picked = len(rows) - len(today), np.array([row["id"] in picks for row in rows])
    words, metadata = (vectorize(rows) for vectorize in vectorizers(rows[:known]))
    both = sparse.hstack([words, 0.15 * metadata], "csr")
    for name, x, start, model in (
        ("metadata, logistic", metadata, 0, LogisticRegression(C=0.1)),
        ("TF-IDF, SVM", words, 0, LinearSVC(C=0.11)),
        ("both, logistic", both, 0, LogisticRegression(C=2)),
        ("the same on 7 days", both, sum(map(len, past[:-7])), LogisticRegression(C=2)),
    ):
        model.set_params(class_weight="balanced").fit(x[start:known], picked[start:known])
        yield name, model.decision_function(x[known:])


def main() -> None:
    arguments = command_line(__doc__, 24, history={"type": int, "action": "append"})
    settings = read_settings(model="default", timezone=arguments.timezone)
    pool, picks = read_days(arguments.file, settings)
    days = list(pool.items())
    for history in arguments.history or (3, 7, 14):
        results = Results()
        for at in range(len(days) - 1, max(len(days) - arguments.last_days, history) - 1, -2):
            (day, today), past = days[at], [articles for _, articles in days[at - history : at]]
            picked = np.array([article.id in picks for article in today])
            results.add("default", day, picked, own_scores(past, today, picks, settings))
            for name, scores in peer_scores(past, today, picks):
                results.add(name, day, picked, scores)
        print(f"With {history} days of history, over {len(results['default'])} days:")
        print_results(results, against="default")


if __name__ == "__main__":
    main()
