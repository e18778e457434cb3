"""One night at the paper's scale: its time and its peak memory.

python -m benchmarks.night FILE [--days 180] [--per-day 5000]

FILE's articles are dealt out again and again under new ids. So that the set-up takes minutes, the stored
state has been taught only the last days, and its other forecasts are copies of one day's. The night itself is the real
`copytaster train`, in a process of its own, and replays the whole archive.
"""

import argparse
import itertools
import sys
import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from copytaster import broker
from copytaster.files import Source, read_messages
from copytaster.messages import Article, Label, Message
from copytaster.settings import read_settings
from copytaster.shelf import Shelf
from launcher.services import local_services
from producers.files import produce
from tests.kit import peak_kilobytes
from trainer.archive import open_archive
from trainer.forecasts import Forecasts
from trainer.lessons import Lessons
from trainer.training import Training

LAST = date(2026, 1, 31)


def copy_forecasts(forecasts: Forecasts, lessons: Lessons, days: list[date]) -> None:
    """Picks get the last day's picks' and passes its passes', or the head would learn that forecasts mean nothing."""
    rows, values = forecasts.find(last := lessons.verdicts(days[-1]))
    by_verdict = values[last.picked[rows].argsort(kind="stable")]
    for day in days[:-1]:
        lesson = lessons.verdicts(day)
        forecasts.record(day, lesson.keys[lesson.picked.argsort(kind="stable")], by_verdict)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--days", type=int, default=180)
    parser.add_argument("--per-day", type=int, default=5000)
    arguments = parser.parse_args()
    messages = list(read_messages(Source(arguments.file), read_settings()))
    picks = {message.id for message in messages if isinstance(message, Label) and message.selected}
    source = itertools.cycle([message for message in messages if isinstance(message, Article)])

    def pool(day: date) -> Iterator[Message]:
        noon = datetime(day.year, day.month, day.day, 12)
        for number, article in enumerate(itertools.islice(source, arguments.per_day)):
            yield article.model_copy(update={"id": f"{day}-{number}", "crawled_at": noon})
            if article.id in picks:
                yield Label(id=f"{day}-{number}", selected=True, decided_at=noon)

    with TemporaryDirectory() as folder, local_services(Path(folder, "services")) as services:
        settings = read_settings(**services.settings, data_dir=folder, model="default")
        days = [LAST - timedelta(days=age) for age in range(arguments.days, 0, -1)]
        with open_archive(settings.data_dir, settings.timezone) as archive:
            for day in days:
                archive.take((message, time.time()) for message in pool(day))
                archive.settle()
            training = Training(settings, archive)
            for day in days[-2:]:
                training.teach(day, [])
            learner, taught = training.learner, {day: training.lessons.days[day].digest for day in days}
            for forecasts in learner.forecasts.values():
                copy_forecasts(forecasts, training.lessons, days)
            learner.days, training._learned = days[:-22:-1], taught
            Shelf(settings.data_dir).add(training.model_set(1), training.state())
        broker.create_topics(settings)
        produce(settings, pool(LAST))
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in services.settings.items()]
        train = [sys.executable, "-m", "launcher", "train", f"--data-dir={folder}", *flags]
        start = time.monotonic()
        peak = peak_kilobytes(*train)
        print(f"{Shelf(settings.data_dir).newest()}: {time.monotonic() - start:.0f} s, {peak / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
