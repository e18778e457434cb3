"""The default model's CPU time from parsed article to score, on one core.

python -m benchmarks.scoring FILE [--timezone TZ] [--last-days N]

It learns the N days before the file's last 5,000 articles, and scores those.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from benchmarks.replay import command_line
from copytaster.files import Source, read_messages
from copytaster.messages import Article
from copytaster.settings import read_settings
from copytaster.taster import Taster
from trainer.backtest import scratch_archive
from trainer.training import Training

ARTICLES = 5000


def microseconds(run: Callable[[], object], articles: int) -> float:
    times = []
    for _ in range(5):
        start = time.thread_time()
        run()
        times.append(time.thread_time() - start)
    return 1e6 * min(times) / articles


def main() -> None:
    arguments = command_line(__doc__, last_days=8)
    settings = read_settings(model="default", timezone=arguments.timezone)
    messages = list(read_messages(Source(arguments.file), settings))
    articles = [message for message in messages if isinstance(message, Article)][-ARTICLES:]
    unseen = {article.id for article in articles}
    with scratch_archive([message for message in messages if message.id not in unseen], settings) as archive:
        training = Training(settings, archive)
        for day in list(training.lessons.days)[-arguments.last_days :]:
            training.teach(day, [])
        taster = Taster(training.model_set(1), settings.timezone, audit_share=settings.audit_share)
    moments = [datetime.now(UTC)] * len(articles)
    runs = {
        "in batches, to a probability": (lambda: taster.predict(articles, moments), len(articles)),
        "in batches, to a Score": (lambda: taster.score(articles), len(articles)),
        "one at a time, to a Score": (lambda: [taster.score([article]) for article in articles[:500]], 500),
    }
    for name, (run, count) in runs.items():
        print(f"{name:30} {microseconds(run, count):6.1f} µs an article")


if __name__ == "__main__":
    main()
