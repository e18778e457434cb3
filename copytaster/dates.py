"""Dates as people and spreadsheets spell them. What could mean two things is refused, never guessed."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from dateutil import parser

from copytaster.errors import BadRecord

DateOrder = Literal["dmy", "mdy"]

_NUMERIC = re.compile(r"(?<![\d/.:-])(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})(?![\d/])")
_CHINESE = re.compile(r"(\d{4})\s*[年년]\s*(\d{1,2})\s*[月월]\s*(\d{1,2})\s*[日일]")
_HOURS = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9}
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


class AmbiguousDate(BadRecord):
    def __init__(self, text: str) -> None:
        super().__init__("invalid", f"{text!r} could be day first or month first: set --date-order to dmy or mdy")


def shown_order(value: Any) -> DateOrder | None:
    """The order that a date like 25/03/2026 gives away."""
    if not (isinstance(value, str) and (match := _NUMERIC.search(value))):
        return None
    first, second = int(match[1]), int(match[3])
    return "dmy" if first > 12 >= second else "mdy" if second > 12 >= first else None


def read_date(value: Any, order: DateOrder | None) -> datetime:
    """A time without a zone stays without one."""
    if isinstance(value, datetime):
        return value
    text = str(value).strip()
    try:
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
        if re.fullmatch(r"\d{9,10}(\.\d+)?|\d{13}", text):
            return datetime.fromtimestamp(float(text) / (1000 if float(text) > 1e11 else 1), UTC)
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return _spelled(text[:100], order)
    except (ValueError, OverflowError):
        raise BadRecord("invalid", f"{text[:60]!r} is not a date: write it like 2026-03-25T14:30+01:00") from None


def _spelled(text: str, order: DateOrder | None) -> datetime:
    spelling = _CHINESE.sub(r"\1-\2-\3 ", text)
    if match := _NUMERIC.search(spelling):
        first, separator, second, year = match.groups()
        order = order or shown_order(text) or ("dmy" if separator == "." or int(first) == int(second) else None)
        if order is None:
            raise AmbiguousDate(text)
        day, month = (first, second) if order == "dmy" else (second, first)
        if int(month) > 12:
            raise BadRecord("invalid", f"{text!r} is not in the order {order}, as the other dates are")
        year = year if len(year) == 4 else str(datetime.strptime(year, "%y").year)
        spelling = spelling.replace(match[0], f"{year}-{month:0>2}-{day:0>2}")
    # dateutil reads "GMT+2" as POSIX does, two hours behind; people mean ahead.
    spelling = re.sub(r"(?:GMT|UTC)\s*(?=[+-]\d)|\(.*\)$", " ", spelling)
    one, other = (parser.parse(spelling, default=datetime(n, n, n), tzinfos=_zone) for n in (1, 4))
    if one != other:
        raise ValueError("a part of the date is missing")
    return one


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None and name not in _HOURS:  # CST, BST and IST each name several zones
        raise BadRecord("invalid", f"the time zone {name} is unknown or ambiguous: write an offset, such as +01:00")
    return offset if offset is not None or not name else 3600 * _HOURS[name]
