"""Tables and progress bars. Text is printed as it is, never read as markup."""

import sys
from collections.abc import Iterable, Sequence
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

if TYPE_CHECKING:
    from trainer.backtest import JudgedDay

console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)


def table(first: str, *others: str) -> Table:
    columns = [Column(first, no_wrap=True), *(Column(name, justify="right") for name in others)]
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)


def progress(days: list[date]) -> Iterable[date]:
    errors = Console(stderr=True)
    span = f"{days[0]} to {days[-1]}" if days else ""
    return track(days, span, console=errors, transient=True, disable=not (days and errors.is_terminal))


def printable(text: str) -> str:
    """Without the control characters by which a crawled title could steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def show_figures(days: Sequence["JudgedDay"], model: str) -> None:
    listing = table(
        "day",
        "pool",
        "picks",
        "AUC",
        "AP",
        "best\nF1",
        "its\nprec.",
        "its\nrecall",
        "list\nF1",
        "list\nprec.",
        "list\nrecall",
        "list\nshare",
    )
    listing.collapse_padding = True
    rows = []
    for day in days:
        row = [f.auc, f.average_precision, *f.hindsight[:3], *f.shortlist] if (f := day.figures) else []
        rows += [row] if row else []
        listing.add_row(str(day.day), str(len(day.scores)), str(day.picked.sum()), *(f"{value:.3f}" for value in row))
    if rows:
        listing.add_row("mean", "", "", *(f"{value:.3f}" for value in np.mean(rows, axis=0)), style="bold")
    console.print(listing)
    console.print(
        f"Model {model}. AP is average precision. The best F1 takes its threshold in hindsight.\n"
        "The list is the shortlist that editors get, with its threshold fixed the night before."
    )
