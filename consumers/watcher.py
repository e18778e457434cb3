"""Follows the current model set in Redis. A new set is loaded and checked aside, while the old one goes on serving."""

import ctypes
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any, Generic, TypeVar

from copytaster.errors import Complaint, CopytasterError, Unavailable
from copytaster.runtime import choose_device, cuda_obstacle
from copytaster.settings import Settings
from copytaster.store import Store
from copytaster.taster import Taster, precision_for

log = logging.getLogger(__name__)

INTERVAL = 0.5
RETRY = 5  # seconds after a set failed to load or Redis failed to answer

Loaded = TypeVar("Loaded")


class Watcher(Generic[Loaded]):
    def __init__(self, store: Store[Any], load: Callable[[str], Loaded]) -> None:
        self._store, self._load = store, load
        self._current: Loaded | None = None
        self._bug: Exception | None = None
        self._name, self._complaint = "", Complaint(log)

    @property
    def current(self) -> Loaded | None:
        if self._bug:
            raise self._bug
        return self._current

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
            remedy = (
                "`copytaster train` publishes one once there is an ended day to learn from, and restores a lost one"
            )
            return self._complain(f"Redis at {self._store.address} holds no model set; {remedy}")
        if name != self._name:
            self._current, self._name = self._load(name), name
            log.info("using model set %s", name)
            if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc would keep what the load freed
                trim(0)
        self._complaint.drop()

    def _complain(self, cause: str) -> None:
        self._complaint.make(f"keeping {self._name}: {cause}" if self._name else f"waiting for a model: {cause}")


def watch_tasters(settings: Settings, on_swap: Callable[[Taster], None] = lambda _: None) -> Watcher[Taster]:
    def load(name: str) -> Taster:
        model_set = store.read(name, [precision_for(device)])
        on_swap(taster := Taster(model_set, settings.timezone, device, settings.threads, settings.audit_share))
        log.info("scoring on the %s, in %s%s", device, taster.precision, reason)
        return taster

    store, device = Store(settings), choose_device(settings.device)
    reason = f", since {cuda_obstacle()}" if device == "cpu" and settings.device == "auto" else ""
    return Watcher(store, load)
