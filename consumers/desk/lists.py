"""What the desk's pages ask of the pool."""

import re
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from consumers.desk.pool import searchable
from copytaster.messages import Article

PAGE = 60
View = Literal["shortlist", "rest", "picked"]
VIEWS: dict[View, str] = {"shortlist": "listed = 1", "rest": "listed = 0", "picked": "picked"}
Standing = dict[str, bool]  # each editor's decision


class Copy(NamedTuple):
    title: str
    source: str
    link: str | None


@dataclass(frozen=True)
class Entry:
    id: str
    title: str
    opening: str
    source: str
    link: str | None
    copies: list[Copy]
    standing: Standing
    crawled: float
    score: float | None
    audit: float | None


class Lists:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._execute = database.execute

    def neighbours(self, day: date) -> tuple[str | None, str | None]:
        """The nearest earlier and later days that have articles."""
        query = "SELECT (SELECT max(day) FROM stories WHERE day < ?1), (SELECT min(day) FROM stories WHERE day > ?1)"
        return self._execute(query, [str(day)]).fetchone()

    def counts(self, day: date) -> dict[View, int]:
        query = "SELECT count(*) FROM stories WHERE day = ? AND "
        return {view: self._execute(query + test, [str(day)]).fetchone()[0] for view, test in VIEWS.items()}

    def page(self, day: date, view: View, page: int) -> list[Entry]:
        """Best first, then newest first. One more than a page, if there is another."""
        query = f"""SELECT story, lead FROM stories WHERE day = ? AND {VIEWS[view]}
            ORDER BY rank DESC, crawled DESC, story DESC LIMIT ? OFFSET ?"""
        return self._entries(self._execute(query, (str(day), PAGE + 1, PAGE * (page - 1))).fetchall())

    def search(self, text: str, page: int) -> list[Entry]:
        """Stories of any day with all the words, or their beginnings; the latest to arrive first."""
        phrases = [" ".join(re.findall(r"\w+", searchable(word))) for word in text.split()[:12]]
        if not (match := " ".join(f'"{phrase}"*' for phrase in phrases if phrase)):
            return []
        query = """SELECT DISTINCT story, lead FROM search CROSS JOIN articles ON number = search.rowid
            CROSS JOIN stories USING (story) WHERE search MATCH ? ORDER BY search.rowid DESC LIMIT ? OFFSET ?"""
        return self._entries(self._execute(query, (match, PAGE + 1, PAGE * (page - 1))).fetchall())

    def _entries(self, stories: Iterable[tuple[int, int]]) -> list[Entry]:
        entries = []
        for story, lead in stories:
            query = """SELECT id, title, opening, source, url, crawled, score, audit
                FROM articles LEFT JOIN scores USING (id) WHERE story = ? ORDER BY number != ?, number LIMIT 100"""
            if members := self._execute(query, (story, lead)).fetchall():
                (id, title, opening, source, url, *facts), *others = members
                copies = [Copy(other[1], other[3], _link(other[4])) for other in others]
                entries.append(Entry(id, title, opening, source, _link(url), copies, self.standing(id), *facts))
        return entries

    def standing(self, id: str) -> Standing:
        rows = self._execute("SELECT editor, selected FROM decisions WHERE id = ? AND selected IS NOT NULL", [id])
        return {editor: bool(selected) for editor, selected in rows}

    def last_change(self) -> int:
        return self._execute("SELECT coalesce(max(change), 0) FROM decisions").fetchone()[0]

    def changes(self, since: int) -> tuple[int, dict[str, Standing]]:
        rows = self._execute(
            "SELECT change, id FROM decisions WHERE change > ? ORDER BY change LIMIT 500", [since]
        ).fetchall()
        return rows[-1][0] if rows else since, {id: self.standing(id) for _, id in rows}

    def article(self, id: str) -> tuple[Article, float] | None:
        """With the time at which it was crawled."""
        row = self._execute(
            "SELECT article, crawled FROM articles JOIN texts USING (number) WHERE id = ?", [id]
        ).fetchone()
        return row and (Article.model_validate_json(row[0]), row[1])


def _link(url: str | None) -> str | None:
    """Only the web is linked to, so that no link runs as script."""
    return url if url and re.match(r"https?://", url, re.I) else None
