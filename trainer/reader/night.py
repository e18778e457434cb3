"""Stage two's part of the nightly run."""

import json
import logging
from datetime import date, datetime
from hashlib import blake2b

import numpy as np

from copytaster import broker
from copytaster.reader.logs import Log, Visit
from copytaster.reader.ranker import ReaderManifest
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from trainer.archive import Archive
from trainer.reader.impressions import open_impressions, read_impressions
from trainer.reader.training import ReaderTraining, TooFewClicks

log = logging.getLogger(__name__)

WINDOW, MOST = 28 * 86400, 200_000  # of the latest impressions, in seconds and in number
RECIPE = {f"reader_{name}" for name in ("model", "views", "vectors", "recurrence", "blend", "refit", "exposure")}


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
    digest = blake2b(settings.model_dump_json(include=RECIPE).encode(), digest_size=8)
    for row in rows:
        digest.update(repr(row).encode())
    if not rows or (newest and newest.digest == digest.hexdigest()):
        return
    articles = archive.find({id for *_, shown, _ in rows for id in json.loads(shown)})
    places, visits, unknown = {article.id: place for place, article in enumerate(articles)}, [], 0
    for id, reader, time, shown, clicked in reversed(rows):
        known, clicks = [own for own in json.loads(shown) if own in places], json.loads(clicked)
        unknown += len(json.loads(shown)) - len(known)
        offered, hits = (
            np.array([places[own] for own in known], np.int32),
            np.array([own in clicks for own in known], bool),
        )
        visits.append(Visit(id, reader, time, offered[:0], offered, hits))
    if unknown:
        log.warning("%d showings are of articles that the archive lacks, and are left out", unknown)
    try:
        training = ReaderTraining(settings, Log(articles, [own for own in visits if len(own.shown)]), lives=[True])
    except TooFewClicks as reason:
        log.info("no reader model yet: %s", reason)
    else:
        shelf.add(training.model_set(newest.number + 1 if newest else 1, digest.hexdigest()), kept=1)
        log.info("trained the reader model on %d impressions, on the %s", len(visits), training.material.device)
