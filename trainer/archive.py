"""Everything that the trainer has read: articles in Parquet by day, and a SQLite ledger of ids and decisions.

The ledger is the truth. An article waits in its inbox until its day's file has been replaced whole, and taking
in the same record twice changes nothing, so a kill at any point loses nothing and doubles nothing.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime
from hashlib import blake2b
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from copytaster.days import moment
from copytaster.errors import CopytasterError
from copytaster.messages import Article, Label, Message, Score
from trainer.dayfiles import DayFiles

FORMAT = 1


class Day(NamedTuple):
    picks: int
    passes: int
    digest: int


class Verdict(NamedTuple):
    id: str
    digest: int
    picked: bool
    labelled: bool  # a pass that nobody labelled may be a pick that has not come in yet
    judged: bool  # if not, it is neither a pick nor a pass
    # As it was served before its day was learned, if it was:
    score: float | None
    shortlisted: bool | None
    audit: float | None
    model_set: str | None


def fingerprint(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)


@contextmanager
def open_archive(data_dir: Path, zone: ZoneInfo) -> Iterator["Archive"]:
    folder = data_dir / "archive"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(folder / "ledger.sqlite")) as ledger:
            yield Archive(folder, ledger, zone)
    except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
        raise
    except sqlite3.DatabaseError as error:
        raise CopytasterError(f"cannot use the archive in {folder}: {error}") from None


class Archive:
    def __init__(self, folder: Path, ledger: sqlite3.Connection, zone: ZoneInfo) -> None:
        self.ledger, self.zone = ledger, zone
        self._files = DayFiles(folder / "articles")
        (version,) = ledger.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise CopytasterError(
                f"the archive in {folder} has format {version}, newer than {FORMAT}: upgrade copytaster"
            )
        if version == 0:
            schema = files("trainer").joinpath("ledger.sql").read_text()
            ledger.executescript(f"PRAGMA auto_vacuum = FULL; BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;")
        with ledger:
            if not ledger.execute("SELECT 1 FROM articles UNION ALL SELECT 1 FROM inbox").fetchone():
                ledger.execute("REPLACE INTO facts VALUES ('zone', ?)", [zone.key])
        (recorded,) = ledger.execute("SELECT value FROM facts WHERE name = 'zone'").fetchone()
        if recorded != zone.key:
            raise CopytasterError(f"the archive in {folder} counts days in {recorded}: set COPYTASTER_TIMEZONE to that")

    def take(self, arrivals: Iterable[tuple[Message, float]]) -> None:
        """Store messages with their times of arrival, in one transaction. `settle` makes them count."""
        execute = self.ledger.execute
        with self.ledger:
            for message, arrived in arrivals:
                if isinstance(message, Article):
                    crawled = moment(message.crawled_at, arrived, self.zone)
                    times = arrived, str(crawled.date()), crawled.timestamp()
                    row = message.id, *times, message.backlog, message.encode()
                    execute("INSERT INTO inbox VALUES (?, ?, ?, ?, ?, ?)", row)
                    continue
                if isinstance(message, Score):
                    if message.day > message.trained_through:
                        served = message.score, message.shortlisted, message.model_set, str(message.trained_through)
                        execute(
                            "INSERT OR IGNORE INTO scores VALUES (?, ?, ?, ?, ?, ?)",
                            (message.id, *served, message.audit),
                        )
                    continue
                if isinstance(message, Label):
                    decided = moment(message.decided_at, arrived, self.zone).timestamp()
                    execute(
                        """INSERT INTO decisions VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE
                        SET selected = ?3, decided = ?4, arrived = iif((selected, decided) IS (?3, ?4), arrived, ?5)
                        WHERE (?4, ?5) >= (decided, arrived)""",
                        (message.id, message.editor or "", message.selected, decided, arrived),
                    )
                else:
                    execute("INSERT OR IGNORE INTO seen VALUES (?)", [message.id])
                execute("INSERT OR IGNORE INTO touched VALUES (?)", [message.id])

    def settle(self) -> None:
        """File the inbox under its days, and sum up each day that has changed."""
        execute = self.ledger.execute
        with self.ledger:
            execute(
                """INSERT OR IGNORE INTO articles (id, day, arrived, crawled, backlog)
                SELECT id, day, arrived, crawled, backlog FROM inbox ORDER BY id, arrived, rowid"""
            )
        for (day,) in execute("SELECT DISTINCT a.day FROM inbox CROSS JOIN articles a USING (id)").fetchall():
            self._file(date.fromisoformat(day))
        with self.ledger:
            execute("DELETE FROM inbox")
        with self.ledger:
            for (day,) in execute("SELECT DISTINCT day FROM touched CROSS JOIN articles USING (id)").fetchall():
                verdicts = [verdict for verdict in self.verdicts(date.fromisoformat(day)) if verdict.judged]
                picks = sum(verdict.picked for verdict in verdicts)
                digest = fingerprint(repr([verdict[:3] for verdict in verdicts]).encode())
                execute("REPLACE INTO days VALUES (?, ?, ?, ?)", (day, picks, len(verdicts) - picks, digest))
            execute("DELETE FROM touched")

    def _file(self, day: date) -> None:
        latest = {}
        for id, arrived, crawled, data in self.ledger.execute(
            """SELECT id, i.arrived, a.crawled, article FROM articles a CROSS JOIN inbox i USING (id)
            WHERE a.day = ? AND i.arrived >= a.updated ORDER BY i.arrived, i.rowid""",
            [str(day)],
        ):
            article = Article.model_validate_json(data)
            article.crawled_at = datetime.fromtimestamp(crawled, self.zone)  # a re-crawl does not move it
            latest[id] = arrived, article
        self._files.merge(day, [article for _, article in latest.values()])
        with self.ledger:
            self.ledger.executemany(
                "UPDATE articles SET updated = ?, digest = ? WHERE id = ?",
                [(arrived, fingerprint(article.encode()), id) for id, (arrived, article) in latest.items()],
            )
            self.ledger.executemany("INSERT OR IGNORE INTO touched VALUES (?)", [(id,) for id in latest])

    def days(self) -> dict[date, Day]:
        rows = self.ledger.execute("SELECT * FROM days ORDER BY day")
        return {date.fromisoformat(day): Day(*summary) for day, *summary in rows}

    def left_out(self) -> dict[date, str]:
        return {date.fromisoformat(day): reason for day, reason in self.ledger.execute("SELECT * FROM left_out")}

    def leave_out(self, days: Iterable[date], reason: str) -> None:
        with self.ledger:
            self.ledger.executemany("REPLACE INTO left_out VALUES (?, ?)", [(str(day), reason) for day in days])

    def put_back(self, days: Iterable[date]) -> None:
        with self.ledger:
            self.ledger.executemany("DELETE FROM left_out WHERE day = ?", [[str(day)] for day in days])

    def watched(self, day: date) -> bool:
        """Whether the day has seen records."""
        query = "SELECT EXISTS (SELECT 1 FROM articles WHERE day = ? AND id IN seen)"
        return bool(self.ledger.execute(query, [str(day)]).fetchone()[0])

    def verdicts(self, day: date) -> list[Verdict]:
        """The day's articles, by id. One that nobody saw is no pass on a watched day, or if it is backlog."""
        rows = self.ledger.execute(
            """SELECT a.id, digest, (SELECT max(selected) FROM decisions d WHERE d.id = a.id),
            a.id IN seen OR NOT (? OR coalesce(backlog, 0)), score, shortlisted, audit, model_set
            FROM articles a LEFT JOIN scores s ON s.id = a.id AND trained_through < day WHERE day = ? ORDER BY a.id""",
            [self.watched(day), str(day)],
        )
        return [
            Verdict(
                id,
                digest,
                bool(pick),
                pick is not None,
                bool(seen) or pick is not None,
                score,
                None if listed is None else bool(listed),
                *rest,
            )
            for id, digest, pick, seen, score, listed, *rest in rows
        ]

    def find(self, ids: Iterable[str]) -> list[Article]:
        """Those that it holds."""
        days = self.ledger.execute(
            """SELECT day, json_group_array(id) FROM articles WHERE id IN (SELECT value FROM json_each(?))
            AND updated > 0 GROUP BY day ORDER BY day""",
            [json.dumps(list(ids))],
        ).fetchall()
        return [article for day, own in days for article in self.articles(date.fromisoformat(day), json.loads(own))]

    def articles(self, day: date, ids: list[str] | None = None) -> list[Article]:
        """All of a day's articles, or those named, in order of id."""
        return self._files.read(day, ids)
