"""What readers were shown and what they clicked, and MIND's files of that."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

import numpy as np

from copytaster.cells import tidy
from copytaster.dates import read_date
from copytaster.errors import BadRecord, CopytasterError
from copytaster.features import Array
from copytaster.messages import Article, parse
from copytaster.settings import Settings


class Visit(NamedTuple):
    """An impression. Articles are rows of the log's list."""

    id: str
    reader: int
    time: float
    history: Array  # what the reader is known to have clicked before
    shown: Array
    clicked: Array | None  # for each one shown; None in an unlabelled file


class Log(NamedTuple):
    articles: list[Article]
    visits: list[Visit]


def reader_key(user: str) -> int:
    """Nothing that copytaster stores holds a reader's own id."""
    return int.from_bytes(blake2b(user.encode(), digest_size=8, person=b"reader").digest()) >> 1


def read_log(folder: Path, settings: Settings) -> Log:
    articles: dict[str, Article] = {}
    with _rows(folder / "news.tsv", 4, 8, settings) as rows:
        for id, category, subcategory, title, abstract, url, *entities in rows:
            names = [name for cell in entities for name in _entities(cell)]
            fields = {"category": category, "subcategory": subcategory, "abstract": abstract, "url": url}
            articles[id] = parse(Article, {"id": id, "title": title or abstract or "-", "entities": names, **fields})
    if (folder / "bodies.tsv").exists():
        with _rows(folder / "bodies.tsv", 1, None, settings) as rows:
            for id, *text in rows:
                if id in articles:  # one file of bodies may serve several logs
                    articles[id].body = " ".join(text)
    places = {id: place for place, id in enumerate(articles)}
    with _rows(folder / "behaviors.tsv", 5, 5, settings) as rows:
        visits = [_visit(row, places, settings) for row in rows]
    if not visits:
        raise CopytasterError(f"{folder / 'behaviors.tsv'} holds no impression")
    return Log(list(articles.values()), visits)


@contextmanager
def _rows(path: Path, least: int, most: int | None, settings: Settings) -> Iterator[Iterator[list[str]]]:
    """Cells end at tabs and nowhere else: MIND has no quoting. A fault in a row is given the row's line."""
    number = 0

    def rows() -> Iterator[list[str]]:
        nonlocal number
        for number, line in enumerate(file, 1):  # noqa: B007
            if line := line.removeprefix("\ufeff").rstrip():
                cells = [cell.strip() for cell in line.split("\t")]
                if all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in cells):  # a spreadsheet's doing
                    cells = [cell[1:-1].replace('""', '"') for cell in cells]
                if not least <= len(cells) <= (most or len(cells)):
                    raise BadRecord("invalid", f"it has {len(cells)} columns between tabs, and MIND's has {most}")
                yield cells + [""] * ((most or 0) - len(cells))

    with path.open(encoding=settings.encoding) as file:
        try:
            yield rows()
        except BadRecord as fault:
            raise CopytasterError(f"{path}, line {number}: {fault}") from None
        except UnicodeError:
            raise CopytasterError(f"{path} is not in {settings.encoding}: name its encoding with --encoding") from None


def _entities(cell: str) -> list[str]:
    try:
        return [str(entity["Label"]) for entity in json.loads(cell)] if cell not in ("", "[]") else []
    except (ValueError, TypeError, KeyError):
        raise BadRecord("invalid", f"{cell[:60]!r} is not a JSON list of entities, each with a Label") from None


def _visit(row: list[str], places: dict[str, int], settings: Settings) -> Visit:
    id, user, when, history, impressions = row
    if not (id and user and impressions):
        raise BadRecord("invalid", "it lacks its id, its user or its candidates")
    try:
        time = datetime.strptime(when, "%m/%d/%Y %I:%M:%S %p")
    except ValueError:
        time = read_date(when, settings.date_order)
    shown, clicked = impressions.split(), None
    if shown[0] not in places:
        if bad := next((item for item in shown if not item.endswith(("-0", "-1"))), None):
            raise BadRecord("invalid", f"{bad[:60]!r} is neither in news.tsv nor an article with -0 or -1")
        shown, clicked = [item[:-2] for item in shown], np.array([item[-1] == "1" for item in shown])
    try:
        read, offered = (np.array([places[own] for own in ids], np.int32) for ids in (history.split(), shown))
    except KeyError as missing:
        raise BadRecord("invalid", f"article {missing} is not in news.tsv") from None
    stamp = time.replace(tzinfo=time.tzinfo or settings.timezone).timestamp()
    return Visit(tidy("id", id, None), reader_key(user), stamp, read, offered, clicked)
