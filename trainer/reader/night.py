"""Stage two's part of the nightly run."""

import json
import logging
from datetime import date, datetime
from hashlib import blake2b

import numpy as np

from copytaster import broker
from copytaster.modelset import ReaderManifest
from copytaster.reader import RECIPE
from copytaster.reader.logs import Log, Visit
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from trainer.archive import Archive
from trainer.reader.impressions import open_impressions, read_impressions

log = logging.getLogger(__name__)

WINDOW, MOST = 28 * 86400, 200_000  # of the latest impressions, in seconds and in number


def archive_impressions(settings: Settings) -> None:
    with broker.admin(settings) as admin:
        used = settings.topic("impressions") in admin.list_topics()  # a newsroom may do without stage two
    if used:
        with open_impressions(settings) as database:
            read_impressions(settings, database)


def train_readers(settings: Settings, archive: Archive, through: date) -> None:
    """From scratch, so that nothing of a forgotten reader lives on in the weights."""
    with open_impressions(settings) as database:
        rows = database.execute(
            """SELECT id, reader, time, shown, clicked FROM impressions WHERE time <= ?1
            AND time > (SELECT max(time) FROM impressions WHERE time <= ?1) - ?2 ORDER BY time DESC, id LIMIT ?3""",
            (datetime.combine(through, datetime.max.time(), settings.timezone).timestamp(), WINDOW, MOST),
        ).fetchall()
    shelf = Shelf(settings.data_dir, ReaderManifest)
    newest = shelf.manifest(name) if (name := shelf.newest()) else None
    digest = blake2b(settings.model_dump_json(include=set(RECIPE)).encode(), digest_size=8)
    for row in rows:
        digest.update(repr(row).encode())
    if not rows or (newest and newest.digest == digest.hexdigest()):
        return
    from trainer.reader.training import ReaderTraining, TooFewClicks  # with XGBoost, which most nights do without

    clicks = _as_log(rows[::-1], archive)
    try:
        training = ReaderTraining(settings, clicks, lives=[True])
    except TooFewClicks as reason:
        log.info("no reader model yet: %s", reason)
    else:
        shelf.add(training.model_set(shelf.next_number(), digest.hexdigest()), kept=1)
        log.info("trained the reader model on %d impressions, on the %s", len(rows), training.material.device)


def _as_log(rows: list[tuple[str, int, float, str, str]], archive: Archive) -> Log:
    articles = archive.find({id for *_, shown, _ in rows for id in json.loads(shown)})
    places, visits, unknown = {article.id: place for place, article in enumerate(articles)}, [], 0
    for id, reader, time, shown, clicked in rows:
        ids, clicks = json.loads(shown), json.loads(clicked)
        known = [own for own in ids if own in places]
        unknown += len(ids) - len(known)
        if known:
            offered = np.array([places[own] for own in known], np.int32)
            visits.append(Visit(id, reader, time, offered[:0], offered, np.array([own in clicks for own in known])))
    if unknown:
        log.warning("%d showings are of articles that the archive lacks, and are left out", unknown)
    return Log(articles, visits)
