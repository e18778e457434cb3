"""A file of articles, and perhaps a list of picks, as messages. No row is dropped in silence."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from copytaster.cells import DATES
from copytaster.dates import AmbiguousDate, shown_order
from copytaster.errors import BadRecord, CopytasterError
from copytaster.fields import Fields
from copytaster.messages import MAX_BYTES, Article, Label, Message, parse
from copytaster.settings import Settings
from copytaster.tables import Table, open_table

log = logging.getLogger(__name__)

LONG_AGO = datetime(1971, 1, 2, tzinfo=UTC)
COLUMNS = [*Article.model_fields, "selected"]
FAULTS_SHOWN = 20


@dataclass(frozen=True)
class Source:
    file: Path
    picks: Path | None = None
    skip_bad_rows: bool = False


def warn_of_missing_bodies(bodies: int, articles: int) -> None:
    if bodies < articles / 2:
        remedy = "if their text has another name, map it, as in --fields body=content"
        log.warning("%d of %d articles have no body; %s", articles - bodies, articles, remedy)


def read_messages(source: Source, settings: Settings) -> Iterator[Message]:
    """Each good row's article, followed by its label if it has one. Bad rows raise an error after the last good one."""
    fields = settings.mapping()
    picks = _read_picks(source.picks, settings) if source.picks else set()
    unmatched, faults, articles, bodies = set(picks), 0, 0, 0
    first_fault = ""
    with open_table(source.file, settings.encoding) as table:
        for number, row in table.rows(lambda names: _lacks(fields, names)):
            try:
                if isinstance(row, BadRecord):
                    raise row
                article, selected = _read_row(table, number, row, fields)
            except BadRecord as fault:
                faults += 1
                first_fault = first_fault or f"{table.name}, line {number}: {fault}"
                if (faults > 1 or source.skip_bad_rows) and faults <= FAULTS_SHOWN:
                    log.warning("%s, line %d: %s", table.name, number, fault)
                continue
            articles, bodies = articles + 1, bodies + bool(article.body)
            unmatched.discard(article.id)
            yield article
            if article.id in picks or selected is not None:
                # Dated to the article, so that importing a file again undoes no later correction.
                yield Label(
                    id=article.id, selected=article.id in picks or selected, decided_at=article.crawled_at or LONG_AGO
                )
    if unmatched:
        log.warning(
            "%d of the %d picks are not in %s, such as %s", len(unmatched), len(picks), table.name, min(unmatched)
        )
        yield from (Label(id=id, selected=True, decided_at=LONG_AGO) for id in sorted(unmatched))
    warn_of_missing_bodies(bodies, articles)
    if faults and not (source.skip_bad_rows and articles):
        raise CopytasterError(
            f"{first_fault}. {faults:,} of {faults + articles:,} rows are bad; --skip-bad-rows does without them"
        )
    if faults:
        log.warning("left out %d bad rows of %d", faults, faults + articles)
    if not articles:
        raise CopytasterError(f"{table.name} has no rows")


def _read_row(table: Table, number: int, row: dict[str, Any], fields: Fields) -> tuple[Article, bool | None]:
    try:
        values = fields.values(row, COLUMNS)
    except AmbiguousDate as fault:
        dates = (
            fields.find(other, DATES)
            for _, other in table.rows(lambda names: _lacks(fields, names))
            if isinstance(other, dict)
        )
        orders = {shown_order(value) for found in dates for _, value in found.values()} - {None}
        if len(orders) != 1:
            raise CopytasterError(f"{table.name}, line {number}: {fault}") from None
        fields.date_order = orders.pop()
        values = fields.values(row, COLUMNS)
    if values.get("id") is None or not (values.get("title") or values.get("body")):
        raise BadRecord(
            "invalid", f"it has {_lacks(fields, list(row)) or 'an empty id, or neither a title nor a body'}"
        )
    values["crawled_at"] = values.get("crawled_at") or values.get("published_at")
    article = parse(Article, values)
    if (size := len(fields.encode(article))) > MAX_BYTES:
        raise BadRecord("too-large", f"the article has {size:,} bytes, and the limit is {MAX_BYTES:,}")
    return article, values.get("selected")


def _lacks(fields: Fields, names: list[str]) -> str | None:
    found = fields.find(dict.fromkeys(names), ["id", "title", "body"])
    missing = "id" if "id" not in found else None if len(found) > 1 else "title"
    columns = ", ".join(name.strip()[:30] for name in names[:20])
    return missing and f"no column for {missing} among {columns}: name it, as in --fields {missing}=COLUMN"


def _read_picks(path: Path, settings: Settings) -> set[str]:
    """A bare list of ids, or a table with an id column. Where that has `selected` too, only its picks count."""
    fields, picks = settings.mapping(), set()
    with open_table(path, settings.encoding) as table:
        for number, row in table.rows(
            lambda names: None if fields.find(dict.fromkeys(names), ["id"]) else "no column for id", bare="id"
        ):
            try:
                if isinstance(row, BadRecord):
                    raise row
                values = fields.values(row, ["id", "selected"])
                if not isinstance(values.get("id"), str):
                    raise BadRecord("invalid", "it has no id")
            except BadRecord as fault:
                raise CopytasterError(f"{table.name}, line {number}: {fault}") from None
            if values.get("selected", True):
                picks.add(values["id"])
    if not picks:
        raise CopytasterError(f"{path} lists no picks")
    return picks
