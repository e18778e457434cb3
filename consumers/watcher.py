"""Follows the current model set in Redis. A new set is loaded and checked aside, while the old one goes on serving."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from copytaster.errors import CopytasterError, Unavailable
from copytaster.runtime import choose_device, cuda_obstacle
from copytaster.settings import Settings
from copytaster.store import Store
from copytaster.taster import Taster, precision_for

log = logging.getLogger(__name__)

INTERVAL = 0.5
RETRY = 5  # seconds after a set failed to load or Redis failed to answer


class SetWatcher:
    def __init__(self, settings: Settings, on_swap: Callable[[Taster], None]) -> None:
        self._settings, self._on_swap = settings, on_swap
        self._device = choose_device(settings.device)
        if settings.expect_gpu and self._device == "cpu":
            log.warning("a GPU is expected, but %s", cuda_obstacle() or "DEVICE is cpu")
        self._store = Store(settings)
        self._taster: Taster | None = None
        self._bug: Exception | None = None
        self._complaint = ""

    @property
    def taster(self) -> Taster | None:
        if self._bug:
            raise self._bug
        return self._taster

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._refresh()  # at the start, a failure ends the process
        done = Event()
        thread = Thread(target=self._watch, args=[done], name="set-watcher", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _watch(self, done: Event) -> None:
        pause = INTERVAL
        while not done.wait(pause):
            try:
                self._refresh()
                pause = INTERVAL
            except CopytasterError as error:
                self._complain(str(error))
                pause = RETRY if isinstance(error, Unavailable) else 2 * RETRY
            except Exception as bug:
                self._bug = bug
                return

    def _refresh(self) -> None:
        name = self._store.current()
        if name is None:
            remedy = "`copytaster train` publishes one once a day with picks has ended, and restores a lost one"
            return self._complain(f"Redis at {self._store.address} holds no model set; {remedy}")
        if self._taster is None or name != self._taster.manifest.name:
            model_set = self._store.read(name, [precision_for(self._device)])
            settings = self._settings
            self._taster = Taster(model_set, settings.timezone, self._device, settings.threads, settings.audit_share)
            self._on_swap(self._taster)
            log.info("using model set %s on the %s, in %s", name, self._device, self._taster.precision)
        self._complaint = ""

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            self._complaint = complaint
            log.warning(
                "%s: %s", f"keeping {self._taster.manifest.name}" if self._taster else "waiting for a model", complaint
            )
