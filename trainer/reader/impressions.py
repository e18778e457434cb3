"""The archive of impressions, in SQLite. It holds readers' keys and never their ids."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from copytaster import broker
from copytaster.broker import Outgoing, Sender
from copytaster.consume import Delivery, Loop, parsers_for
from copytaster.days import moment
from copytaster.errors import CopytasterError
from copytaster.messages import Forgotten
from copytaster.offsets import StoredBookmark
from copytaster.reader.logs import reader_key
from copytaster.settings import Settings

FORMAT, KEPT = 1, 90 * 86400
SCHEMA = f"""
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS impressions (reader, id, time, shown, clicked, PRIMARY KEY (reader, id));
CREATE INDEX IF NOT EXISTS impressions_by_time ON impressions (time);
CREATE TABLE IF NOT EXISTS forgotten (reader INTEGER PRIMARY KEY);
PRAGMA user_version = {FORMAT};
"""


@contextmanager
def open_impressions(settings: Settings) -> Iterator[sqlite3.Connection]:
    path = settings.data_dir / "archive" / "impressions.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path)) as database:
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise CopytasterError(f"{path} has format {version}, newer than {FORMAT}: upgrade copytaster")
            database.executescript(SCHEMA)
            yield database
    except sqlite3.OperationalError as error:
        raise CopytasterError(f"cannot use {path}: {error}") from None


def erase(database: sqlite3.Connection, reader: int) -> None:
    database.execute("INSERT OR IGNORE INTO forgotten VALUES (?)", [reader])
    database.execute("DELETE FROM impressions WHERE reader = ?", [reader])


def read_impressions(settings: Settings, database: sqlite3.Connection) -> None:
    """Archive all that the topic holds now. A repeat of an impression adds its clicks to the first."""

    def keep(batch: Sequence[Delivery], _: Sender) -> list[Outgoing]:
        with database:
            for delivery in batch:
                if isinstance(own := delivery.message, Forgotten):
                    erase(database, int(own.id))
                    continue
                time = moment(own.time, delivery.arrived, settings.timezone).timestamp()
                database.execute(
                    """INSERT INTO impressions SELECT ?1, ?2, ?3, ?4, ?5 WHERE ?1 NOT IN forgotten
                    ON CONFLICT DO UPDATE SET clicked = (SELECT json_group_array(value) FROM
                    (SELECT value FROM json_each(clicked) UNION SELECT value FROM json_each(?5)))""",
                    (reader_key(own.user), own.id, time, json.dumps(own.shown), json.dumps(own.clicked)),
                )
        return []

    for name in ("forgotten", "impressions"):
        bookmark = StoredBookmark(database, list(broker.describe_topics(settings, [name]).values()))
        Loop(settings, parsers_for(settings, name), keep, bookmark).run_once(drain=True)
    with database:
        database.execute("DELETE FROM impressions WHERE time < (SELECT max(time) FROM impressions) - ?", [KEPT])
