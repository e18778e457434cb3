"""What the benchmarks of quality share."""

import argparse
from collections import defaultdict
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from copytaster.days import moment
from copytaster.features import Array
from copytaster.files import Source, read_messages
from copytaster.messages import Article, Label
from copytaster.settings import Settings
from launcher.terminal import console, table
from trainer.figures import Figures, judge


def command_line(description: str | None, last_days: int = 28, **flags: dict[str, Any]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--timezone")
    parser.add_argument("--last-days", type=int, default=last_days)
    for name, options in flags.items():
        parser.add_argument(f"--{name}", **options)
    return parser.parse_args()


def read_days(file: Path, settings: Settings) -> tuple[dict[date, list[Article]], set[str]]:
    """Each day's articles, oldest day first, and the ids of the picks."""
    pool, picks = defaultdict(list), set()
    for message in read_messages(Source(file), settings):
        if isinstance(message, Article):
            message.crawled_at = moment(message.crawled_at, 4e9, settings.timezone)
            pool[message.crawled_at.date()].append(message)
        elif isinstance(message, Label) and message.selected:
            picks.add(message.id)
    return dict(sorted(pool.items())), picks


class Results(dict[str, dict[date, Figures]]):
    def add(self, name: str, day: date, picked: Array, scores: Array) -> None:
        if figures := judge(picked, scores, np.ones_like(picked)):
            self.setdefault(name, {})[day] = figures


def print_results(results: Results, against: str) -> None:
    listing = table("", "AUC", "AP", "best F1", "precision", "recall", f"AUC less {against}'s, ± standard error")
    for name, days in results.items():
        means = np.mean([(f.auc, f.average_precision, *f.hindsight[:3]) for f in days.values()], axis=0)
        lead = np.array([figures.auc - results[against][day].auc for day, figures in days.items()])
        error = lead.std() / np.sqrt(max(len(lead) - 1, 1))
        listing.add_row(name, *(f"{mean:.4f}" for mean in means), f"{lead.mean():+.4f} ± {error:.4f}")
    console.print(listing)
