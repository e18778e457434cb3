"""The nightly run: archive the topics, learn what is due, publish. It is safe to run at any time."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date

from copytaster.days import last_ended_day
from copytaster.disk import locked
from copytaster.errors import CopytasterError, Unavailable
from copytaster.logbook import Logbook
from copytaster.modelset import STAGES, Manifest, ReaderManifest, SetManifest
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from copytaster.store import Store
from trainer.archive import open_archive
from trainer.intake import read_topics
from trainer.labels import require_matching_labels
from trainer.reader.night import archive_impressions, train_readers
from trainer.review import require_no_worse, review
from trainer.training import Progress, Training

log = logging.getLogger(__name__)


def run_night(
    settings: Settings,
    now: float,
    through: date | None = None,
    progress: Progress = iter,
    *,
    force: bool = False,
    leave_out: Sequence[date] = (),
    put_back: Sequence[date] = (),
) -> None:
    ended = last_ended_day(now, settings.timezone)
    if through and through > ended:
        raise CopytasterError(f"{through} has not ended in {settings.timezone.key}; the last day that has is {ended}")
    shelf, stores = Shelf(settings.data_dir), {kind: Store(settings, kind=kind) for kind in STAGES}

    def publish(*kinds: type[SetManifest]) -> None:
        for kind in kinds:
            if name := stores[kind].restore(Shelf(settings.data_dir, kind)):
                log.info("model set %s is now current", name)

    with locked(settings.data_dir), _logged(settings) as logbook:
        try:
            with open_archive(settings.data_dir, settings.timezone) as archive:
                archive.leave_out(leave_out, "asked for")
                archive.put_back(put_back)
                read_topics(settings, archive, logbook.night)  # first, so that a night that fails has still archived
                archive_impressions(settings)
                require_matching_labels(archive, force)
                review(logbook, archive, through or ended)
                _train(Training(settings, archive, ended), shelf, through or ended, progress, force)
                publish(Manifest)  # the editors do not wait for the readers
                train_readers(settings, archive, through or ended)
        except Exception:
            with suppress(CopytasterError):  # the last good sets should serve, but the first failure is the one to tell
                publish(*STAGES)
            raise
        publish(ReaderManifest)
    if pinned := shelf.pinned():
        log.warning("model set %s stays current until `copytaster models unpin`", pinned)


@contextmanager
def _logged(settings: Settings) -> Iterator[Logbook]:
    logbook, started = Logbook.read(settings.data_dir), time.time()
    night = logbook.night
    night.failed = True
    try:
        yield logbook
        night.failed, night.succeeded_at = False, time.time()
    finally:
        night.seconds = time.time() - started
        logbook.write(settings.data_dir)
        with suppress(Unavailable):
            Store(settings).post("logbook", logbook)


def _train(training: Training, shelf: Shelf, through: date, progress: Progress, force: bool) -> None:
    settings, archive = training.settings, training.lessons.archive
    newest: Manifest | None = shelf.manifest(name) if (name := shelf.newest()) else None
    if newest and newest.recipe != training.recipe:
        log.info("the model's settings have changed, so training starts again from the archive")
    elif newest:
        training.restore(shelf.state(newest.name))
    learned = training.advance(through, progress)
    retargeted = newest and training.through and training.threshold() != newest.threshold
    if not (learned or retargeted):
        log.info("nothing is due: no new or changed day with picks has ended by %s", through)
        return
    model_set = training.model_set(shelf.next_number())
    if (current := shelf.current()) and not force:
        require_no_worse(model_set, shelf.read(current, ["int8"]), archive)
    shelf.add(model_set, training.state())
    log.info("trained %s through %s on the %s", settings.model, training.through, training.learner.device)
