"""`copytaster run`: the whole system on this machine, for real."""

import subprocess
import time
from contextlib import ExitStack
from datetime import date
from pathlib import Path

from consumers.desk.access import require_safe_address
from copytaster import broker
from copytaster.days import last_ended_day
from copytaster.errors import CopytasterError
from copytaster.settings import Settings
from launcher.operate import stop_signal
from launcher.services import COMMAND, environment, local_services, stop_process
from producers.feedlist import read_feed_list

RETRY = 3600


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


def run(settings: Settings, feeds: Path) -> None:
    read_feed_list(feeds)
    require_safe_address(settings)
    with local_services(settings.data_dir / "services") as services, ExitStack() as children:

        def start(*words: str) -> subprocess.Popen[bytes]:
            child = subprocess.Popen([*COMMAND, *words], env=environment(own), cwd=own.data_dir / "services")
            children.callback(stop_process, child)
            return child

        own = settings.elsewhere(**services.settings, data_dir=settings.data_dir.resolve())
        broker.create_topics(own)
        stop, schedule = stop_signal(), Schedule(own)
        lasting = {"scorer": start("score"), "desk": start("desk"), "crawler": start("crawl", str(feeds.resolve()))}
        trainer, started = None, 0.0
        while not stop.wait(1):
            services.require_running()
            for name, child in lasting.items():
                if child.poll() is not None:
                    raise CopytasterError(f"the {name} has stopped, so everything has")
            if trainer and trainer.poll() is not None:
                schedule.ran(started, succeeded=trainer.returncode == 0)
                trainer = None
            if not trainer and schedule.due(time.time()):
                trainer, started = start("train"), time.time()
