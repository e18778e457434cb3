"""Values as newsrooms write them, made into those of a message."""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from copytaster.dates import DateOrder, read_date
from copytaster.errors import BadRecord
from copytaster.tokens import UNSPACED

YES = {"true", "t", "yes", "y", "1", "x", "✓", "✔", "ja", "wahr", "oui", "vrai", "sí", "si", "verdadero", "是"}
NO = {"false", "f", "no", "n", "0", "nein", "falsch", "non", "faux", "falso", "否"}
ANSWERS = YES | NO
# But a title or an id may be any of these.
NOTHING = {"", "null", "none", "nan", "nat", "n/a", "#n/a", "na", "\\n", "-"}
DATES = ("published_at", "crawled_at", "decided_at", "seen_at")
_SURROGATE = re.compile("[\ud800-\udfff]")


def tidy(field: str, value: Any, order: DateOrder | None) -> Any:
    """None for an empty cell. Raises BadRecord."""
    if isinstance(value, str):
        if not value.isascii():
            value = _SURROGATE.sub("\ufffd", value)  # half an emoji, where a crawler cut the text
        value = value.strip()
        if not value or (field not in ("id", "title", "body") and len(value) < 5 and value.lower() in NOTHING):
            return None
    elif value is None or value != value:  # NaN
        return None
    if field in DATES:
        return read_date(value, order)
    return _READERS[field](value) if field in _READERS else value


def _id(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return value
    text = str(value)
    if re.fullmatch(r"\d[.,]\d+[eE]\+\d+|\d[eE]\+\d+", text):
        raise BadRecord("invalid", f"{text} has lost its digits in a spreadsheet: format the column as text")
    return text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text


def _selected(value: Any) -> bool:
    if (word := str(value).lower()) not in ANSWERS:
        with suppress(ValueError):
            word = f"{float(word.replace(',', '.')):g}"
    if word not in ANSWERS:
        raise BadRecord("invalid", f"{word[:60]!r} is neither a pick nor a pass: write yes or no")
    return word in YES


def _names(value: Any) -> Any:
    if isinstance(value, str):
        value = _split(value)
    if not isinstance(value, list):
        return value
    names = (item.get("name", item) if isinstance(item, dict) else item for item in value)
    return [tidied for name in names if (tidied := tidy("title", name, None)) is not None] or None


def _split(cell: str) -> list[Any]:
    if cell.startswith("[") and cell.endswith("]"):
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return list(read(cell))
        cell = cell[1:-1]
    if re.search("[;|\n、；]", cell):
        return re.split("[;|\n、；]", cell)
    names = []
    for group in re.split(r",? (?:and|&) ", cell):
        parts = re.split("[,，]", group)
        surname_first = len(parts) == 2 and re.fullmatch(rf" *[^ {UNSPACED}]+( \w\.)* *", parts[1])  # Curie, Marie S.
        names += [group] if surname_first else parts
    return names


_READERS: dict[str, Callable[[Any], Any]] = {
    "id": _id,
    "selected": _selected,
    "backlog": _selected,
    "authors": _names,
    "entities": _names,
}
