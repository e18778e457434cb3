"""A newsroom's own field names. One mapping serves files and topics, in both directions."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, TypeVar

from pydantic import AliasChoices, AliasGenerator, AliasPath, ConfigDict

from copytaster.cells import tidy
from copytaster.dates import DateOrder
from copytaster.errors import BadRecord
from copytaster.messages import MAX_BYTES, Article, Label, Message, Seen, parse

M = TypeVar("M", bound=Message)
MAPPED = (Article, Label, Seen)
FIELDS = list({field: None for kind in MAPPED for field in kind.model_fields})
ABSENT: Any = object()
# Numbers keep their spelling: 2503.11680 is an id, and not the same one as 2503.1168.
_DECODER = json.JSONDecoder(parse_float=str)


def read_mapping(text: str) -> dict[str, list[str]]:
    """From "body=content, id=guid|article.id" to each of our fields' other names."""
    mapping = {}
    for pair in filter(str.strip, text.split(",")):
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if ours not in FIELDS or not theirs:
            raise ValueError(f"{pair.strip()!r} should be like body=content, starting with one of {', '.join(FIELDS)}")
        mapping[ours] = [name.strip() for name in theirs.split("|")]
    return mapping


def spelling(name: str) -> str:
    """The same for "Published At", "published_at" and "publishedAt"."""
    return re.sub(r"[\s_\ufeff-]", "", name).casefold()


class Fields:
    def __init__(self, mapping: str = "", date_order: DateOrder | None = None) -> None:
        self._text, self.mapping, self.date_order = mapping, read_mapping(mapping), date_order
        self._places = lru_cache(64)(self._look_for)  # rows mostly have the same columns

    def names(self, field: str) -> list[str]:
        """Theirs first. Ours still counts, unless they use it for something else."""
        taken = any(field in names for names in self.mapping.values())
        return self.mapping.get(field, []) + [field] * (not taken)

    def find(self, row: Mapping[str, Any], fields: Iterable[str]) -> dict[str, tuple[str, Any]]:
        """The name and the value under which the row has each field. A dot in a name leads into an object."""
        found: dict[str, tuple[str, Any]] = {}
        for field, name, nested in self._places(tuple(row), tuple(fields)):
            if field not in found and (value := _nested(row, name) if nested else row[name]) is not ABSENT:
                found[field] = name, value
        return found

    def _look_for(self, columns: tuple[str, ...], fields: tuple[str, ...]) -> list[tuple[str, str, bool]]:
        keys = {spelling(column): column for column in columns}
        return [
            (field, keys.get(spelling(name), name), spelling(name) not in keys)
            for field in fields
            for name in self.names(field)
            if spelling(name) in keys or "." in name
        ]

    def values(self, row: Mapping[str, Any], fields: Iterable[str]) -> dict[str, Any]:
        values = {}
        for field, (name, value) in self.find(row, fields).items():
            try:
                values[field] = tidy(field, value, self.date_order)
            except BadRecord as fault:
                fault.args = (f"column {name}: {fault}",)
                raise
        return values

    def decode(self, kind: type[M], record: bytes) -> M:
        """A topic's record. One that is not quite in our form is read as a file's row would be."""
        if len(record) > MAX_BYTES:
            raise BadRecord("too-large", f"the record has {len(record):,} bytes, and the limit is {MAX_BYTES:,}")
        try:
            return parse(_renamed(kind, self._text), record)
        except BadRecord:
            if not isinstance(row := read_json(record), dict):
                raise
        values = self.values(row, [field for field in kind.model_fields if field != "published_at"])
        with suppress(BadRecord):  # it never decides a record's day, so it is not worth losing the article for
            values |= self.values(row, ["published_at"])
        return parse(kind, values)

    def encode(self, message: Message) -> bytes:
        """Under their names, since other programs read their topics too."""
        if not self.mapping:
            return message.encode()
        record: dict[str, Any] = {}
        for field, value in message.model_dump(mode="json").items():
            if (value is not None or field == "selected") and self.names(field):
                *parents, last = self.names(field)[0].split(".")
                place = record
                for parent in parents:
                    place = place.setdefault(parent, {})
                place[last] = value
        return json.dumps(record, ensure_ascii=False).encode()


def read_json(data: bytes | str) -> Any:
    try:
        return _DECODER.decode(data.decode("utf-8-sig") if isinstance(data, bytes) else data)
    except (ValueError, RecursionError) as error:
        raise BadRecord("not-json", f"not JSON: {str(error).replace('line 1 ', '')}") from None


def _nested(row: Any, name: str) -> Any:
    for key in name.split("."):
        row = row.get(key, ABSENT) if isinstance(row, dict) else ABSENT
    return row


@cache
def _renamed(kind: type[M], mapping: str) -> type[M]:
    """The message's model under the mapped names, so that a well-formed record is parsed in one native call."""
    if not mapping:
        return kind
    fields = Fields(mapping)

    def choices(field: str) -> AliasChoices:
        return AliasChoices(*(AliasPath(*name.split(".")) for name in fields.names(field) or ["\0"]))

    config = ConfigDict(alias_generator=AliasGenerator(validation_alias=choices))
    return type(kind.__name__, (kind,), {"model_config": config, "__module__": __name__})
