"""The articles and the picks that the ranker has read from the topics, in a scratch database."""

import sqlite3
from collections.abc import Iterable, Sequence
from threading import Lock
from typing import NamedTuple

from copytaster.days import moment
from copytaster.messages import Article, Label, Message
from copytaster.settings import Settings
from copytaster.text import plain

KEPT = 35 * 86400
SCHEMA = """
CREATE TABLE articles (id TEXT PRIMARY KEY, arrived REAL, title TEXT, url TEXT, article BLOB);
CREATE INDEX articles_by_arrival ON articles (arrived);
CREATE TABLE decisions (id TEXT, editor TEXT, selected, decided REAL, arrived REAL, PRIMARY KEY (id, editor));
CREATE INDEX picks ON decisions (decided) WHERE selected;
"""


class Pick(NamedTuple):
    decided: float
    title: str | None
    url: str | None


class Pool:
    def __init__(self, settings: Settings) -> None:
        self._zone, self._span = settings.timezone, settings.reader_pool_days * 86400
        self._database, self._turn = sqlite3.connect("", check_same_thread=False), Lock()  # deleted as it is closed
        self._database.executescript(SCHEMA)
        self.picks: dict[str, Pick] = {}  # newest first

    def take(self, arrivals: Sequence[tuple[Message, float]]) -> None:
        with self._turn, self._database as database:
            for message, arrived in arrivals:
                if isinstance(message, Article):
                    title = " ".join(plain(message.title).split()) or None
                    row = message.id, arrived, title, message.url, message.encode()
                    database.execute("REPLACE INTO articles VALUES (?, ?, ?, ?, ?)", row)
                elif isinstance(message, Label):
                    decided = moment(message.decided_at, arrived, self._zone).timestamp()
                    database.execute(
                        """INSERT INTO decisions VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
                        SET selected = ?3, decided = ?4, arrived = ?5 WHERE (?4, ?5) >= (decided, arrived)""",
                        (message.id, message.editor or "", message.selected, decided, arrived),
                    )
            database.execute("DELETE FROM articles WHERE arrived < (SELECT max(arrived) FROM articles) - ?", [KEPT])
            # Counted back from the newest pick, so that a holiday does not empty the front page.
            rows = database.execute(
                """SELECT id, min(decided), title, url FROM decisions INDEXED BY picks JOIN articles USING (id)
                WHERE selected AND decided >= (SELECT max(decided) FROM decisions WHERE selected) - ?
                GROUP BY id ORDER BY 2 DESC, id""",
                [self._span],
            )
            self.picks = {id: Pick(*facts) for id, *facts in rows}

    def articles(self, ids: Iterable[str]) -> list[Article]:
        """Those that are known."""
        with self._turn:
            query = "SELECT article FROM articles WHERE id = ?"
            return [Article.model_validate_json(row[0]) for id in ids for row in self._database.execute(query, [id])]

    def unknown(self, ids: Iterable[str]) -> list[str]:
        with self._turn:
            query = "SELECT 1 FROM articles WHERE id = ?"
            return [id for id in ids if not self._database.execute(query, [id]).fetchone()]
