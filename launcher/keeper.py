"""`copytaster keep`: stays with DATA_DIR between nights. It refills Redis and reports the trainer's figures."""

import logging
import subprocess
import time
from contextlib import suppress
from datetime import date
from threading import Event

from copytaster.days import last_ended_day
from copytaster.disk import locked
from copytaster.errors import Complaint, CopytasterError
from copytaster.logbook import Logbook
from copytaster.modelset import STAGES
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from copytaster.store import Store
from exporters.logbook_metrics import KeeperMetrics
from exporters.probes import watched
from launcher.operate import stop_signal
from launcher.services import COMMAND, environment, stop_process

log = logging.getLogger(__name__)

INTERVAL, RETRY = 5, 3600


class Schedule:
    """Goes by the calendar and not by a timer, so a laptop that slept through midnight trains when it wakes."""

    def __init__(self, settings: Settings) -> None:
        self._zone, self._done, self._not_before = settings.timezone, date.min, 0.0

    def due(self, now: float) -> bool:
        return last_ended_day(now, self._zone) > self._done and now >= self._not_before

    def ran(self, started: float, succeeded: bool) -> None:
        if succeeded:
            self._done = last_ended_day(started, self._zone)
        else:
            self._not_before = started + RETRY


class Keeper:
    def __init__(self, settings: Settings, stop: Event) -> None:
        self._settings, self._stop = settings, stop
        self._stages = [(Store(settings, kind=kind), Shelf(settings.data_dir, kind)) for kind in STAGES]
        self._complaint = Complaint(log)
        self.metrics = KeeperMetrics(settings)

    def run(self, train: bool) -> None:
        settings, schedule, trainer, started = self._settings, Schedule(self._settings), None, 0.0
        try:
            while not self._stop.is_set():
                self.metrics.turned(self._refill())
                if trainer and trainer.poll() is not None:
                    schedule.ran(started, succeeded=trainer.returncode == 0)
                    trainer = None
                if train and not trainer and schedule.due(time.time()):
                    own = environment(settings.model_copy(update={"data_dir": "."}))
                    trainer = subprocess.Popen([*COMMAND, "train"], env=own, cwd=settings.data_dir)
                    started = time.time()
                self._stop.wait(INTERVAL)
        finally:
            if trainer:
                stop_process(trainer)

    def _refill(self) -> bool:
        try:
            for store, shelf in self._stages:
                if store.current() == shelf.current():
                    continue
                # A trainer that holds the folder refills Redis itself, as it ends.
                with suppress(BlockingIOError), locked(self._settings.data_dir, wait=False):
                    if name := store.restore(shelf):
                        Store(self._settings).post("logbook", Logbook.read(self._settings.data_dir))
                        self.metrics.restored.inc()
                        log.info("put model set %s back into Redis", name)
        except CopytasterError as error:
            self._complaint.make(str(error))
            return False
        self._complaint.drop()
        return True


def keep(settings: Settings, train: bool) -> None:
    settings.data_dir.mkdir(parents=True, exist_ok=True)
    keeper = Keeper(settings, stop := stop_signal())
    watched(settings, keeper.metrics, stop, lambda: keeper.run(train))
