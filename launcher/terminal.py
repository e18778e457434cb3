"""Tables and progress bars. Text is printed as it is, never read as markup."""

import sys
from collections.abc import Iterable
from datetime import date

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Column, Table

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
