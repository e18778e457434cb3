"""The desk's copy of the last 30 days, in SQLite. It holds nothing that the topics do not, so it can be deleted."""

import re
import sqlite3
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from importlib.resources import files
from pathlib import Path
from zlib import crc32
from zoneinfo import ZoneInfo

from consumers.desk import copies
from copytaster.days import moment
from copytaster.messages import Article, Label, Message, Score
from copytaster.text import plain
from copytaster.tokens import UNSPACED

KEPT = 30 * 86400
LAYOUT = 1
_UNSPACED = re.compile(f"(?=[{UNSPACED}])|(?<=[{UNSPACED}])")


def searchable(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(" ", text)


def connect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=30, check_same_thread=False)
    database.execute("PRAGMA synchronous = NORMAL")
    return database


def prepare(path: Path, recipe: str) -> None:
    """Start afresh unless the file was made by this layout and the same `recipe` of settings."""
    with closing(connect(path)) as database, suppress(sqlite3.DatabaseError):
        if database.execute("SELECT value FROM facts").fetchall() == [(f"{LAYOUT} {recipe}",)]:
            return
    for part in path.parent.glob(f"{path.name}*"):
        part.unlink()
    with closing(connect(path)) as database, database:
        database.executescript("PRAGMA journal_mode = WAL;" + files(__package__).joinpath("pool.sql").read_text())
        database.execute("INSERT INTO facts VALUES (?)", [f"{LAYOUT} {recipe}"])


class Pool:
    """Writes. Taking in a message twice changes nothing."""

    def __init__(self, database: sqlite3.Connection, zone: ZoneInfo) -> None:
        self._database, self._zone = database, zone
        self._recent_ranks: deque[float] = deque(maxlen=200)

    def take(self, arrivals: Sequence[tuple[Message, float]]) -> None:
        articles = [(message, arrived) for message, arrived in arrivals if isinstance(message, Article)]
        texts = [(" ".join(plain(a.title).split()), " ".join(plain(a.body)[:3000].split())) for a, _ in articles]
        signatures = copies.signatures([f"{title} {body}" for title, body in texts])
        with self._database:
            for (article, arrived), (title, body), signature in zip(articles, texts, signatures, strict=True):
                self._article(article, arrived, title, body, signature)
            for message, arrived in arrivals:
                if isinstance(message, Score):
                    self._score(message, arrived)
                elif isinstance(message, Label):
                    self._label(message, arrived)
            self._sum_up({message.id for message, _ in arrivals})

    def _article(self, article: Article, arrived: float, title: str, body: str, signature: bytes) -> None:
        execute, when = self._database.execute, moment(article.crawled_at, arrived, self._zone)
        source = " ".join(plain(article.organization or article.website).split())[:100]
        site = article.website or re.sub(r"^\w+://|[/?#].*", "", article.url or "") or source
        times = str(when.date()), when.timestamp(), arrived
        number, story = execute(
            """INSERT INTO articles VALUES (NULL, ?1, ?2, ?3, ?4, NULL, ?5, ?6, ?7, ?8, ?9, ?10)
            ON CONFLICT DO UPDATE SET title = ?5, opening = ?6, source = ?7, url = ?8 RETURNING number, story""",
            (article.id, *times, title[:400], body[:400], source, article.url, signature, site),
        ).fetchall()[0]
        execute("REPLACE INTO texts VALUES (?, ?)", (number, article.encode()))
        words = " ".join([title, body[:1000], source, article.website or "", *(article.authors or [])[:50]])
        execute("REPLACE INTO search (rowid, words) VALUES (?, ?)", (number, searchable(words)))
        if story is None:
            bands = copies.bands(signature, when.toordinal())
            query = f"""SELECT number, signature, site = ? FROM articles WHERE day = ? AND number IN
                (SELECT story FROM bands WHERE band IN ({",".join("?" * len(bands))})) ORDER BY number"""
            rivals = execute(query, [site, str(when.date()), *bands]).fetchall()
            length = len(title) + len(body)
            story = next((first for first, other, own in rivals if copies.alike(signature, other, length, own)), number)
            execute("UPDATE articles SET story = ? WHERE number = ?", (story, number))
            if story == number:
                self._database.executemany("INSERT OR IGNORE INTO bands VALUES (?, ?)", [(b, number) for b in bands])

    def _score(self, score: Score, arrived: float) -> None:
        rank, ranks = score.score, self._recent_ranks
        if score.shortlisted:
            ranks.append(rank)
        elif score.audit and ranks:
            rank = ranks[crc32(score.id.encode()) % len(ranks)]
        row = score.id, score.score, score.shortlisted or bool(score.audit), score.audit, rank, arrived
        self._database.execute("REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?)", row)

    def _label(self, label: Label, arrived: float) -> None:
        decided = moment(label.decided_at, arrived, self._zone).timestamp()
        self._database.execute(
            """REPLACE INTO decisions SELECT NULL, ?1, ?2, ?3, ?4, ?5 WHERE NOT EXISTS
            (SELECT 1 FROM decisions WHERE id = ?1 AND editor = ?2 AND (decided, arrived) > (?4, ?5))""",
            (label.id, label.editor or "", label.selected, decided, arrived),
        )

    def _sum_up(self, ids: Iterable[str]) -> None:
        """An unscored article is listed, so that a desk without a model, or with a stalled scorer, misses nothing."""
        execute = self._database.execute
        for story in {story for id in ids for (story,) in execute("SELECT story FROM articles WHERE id = ?", [id])}:
            members = execute(
                """SELECT (SELECT max(selected) FROM decisions d WHERE d.id = a.id) AS selected,
                coalesce(listed, 1), coalesce(rank, -1), day, number, crawled
                FROM articles a LEFT JOIN scores USING (id) WHERE story = ?
                ORDER BY selected DESC, 2 DESC, 3 DESC, number""",
                [story],
            ).fetchall()
            selected, _, _, day, lead, crawled = members[0]
            listed, rank = max(member[1:3] for member in members)
            execute(
                "REPLACE INTO stories VALUES (?, ?, ?, ?, ?, ?, ?)",
                (story, day, lead, listed, bool(selected), rank, crawled),
            )

    def prune(self, now: float) -> None:
        with self._database as database:
            old = "SELECT number FROM articles WHERE arrived < ?1"
            if not database.execute(f"{old} LIMIT 1", [now - KEPT]).fetchall():
                return
            for statement in (
                f"DELETE FROM search WHERE rowid IN ({old})",
                f"DELETE FROM texts WHERE number IN ({old})",
                f"DELETE FROM bands WHERE story IN ({old})",
                f"DELETE FROM stories WHERE story IN ({old})",
                "DELETE FROM articles WHERE arrived < ?1",
                "DELETE FROM scores WHERE arrived < ?1",
                "DELETE FROM decisions WHERE arrived < ?1 AND id NOT IN (SELECT id FROM articles)",
            ):
                database.execute(statement, [now - KEPT])
