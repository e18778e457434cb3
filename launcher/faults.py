"""The drill's system of real processes, and its faults. Each fault returns the evidence that it fired."""

import random
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from copytaster import broker
from copytaster.errors import CopytasterError, Unavailable
from copytaster.offsets import partitions
from copytaster.settings import Settings
from copytaster.store import Store
from launcher.services import COMMAND, Services, environment

SCORERS = 3
Process = subprocess.Popen[bytes]


class System:
    def __init__(self, settings: Settings, services: Services, chance: random.Random, scorer: Sequence[str]) -> None:
        self.settings, self.services, self.chance, self._scorer = settings, services, chance, scorer
        self.scorers: list[Process] = []
        self._logs: dict[Process, Path] = {}

    def start(self) -> None:
        self.run("train")
        self.scorers = [self.spawn_scorer() for _ in range(SCORERS)]
        self.steady()

    def finish(self) -> None:
        self.run("train")
        self.wait("the scorers to catch up", lambda: self.lag() == 0)
        for scorer in self.scorers:
            scorer.terminate()
        if {scorer.wait(60) for scorer in self.scorers} != {0} or self.members():
            raise CopytasterError("a scorer did not leave its group cleanly on SIGTERM")

    def close(self) -> None:
        for child in self._logs:
            child.kill()
            child.wait()

    def spawn(self, *command: str) -> Process:
        folder = self.settings.data_dir
        path = folder / f"process-{len(self._logs)}.log"
        with path.open("wb") as log:
            child = subprocess.Popen(command, env=environment(self.settings), cwd=folder, stdout=log, stderr=log)
        self._logs[child] = path
        return child

    def spawn_scorer(self) -> Process:
        return self.spawn(*self._scorer)

    def output(self, child: Process) -> str:
        return self._logs[child].read_text()

    def last_words(self, child: Process) -> str:
        return "".join(self.output(child).splitlines()[-1:])

    def run(self, *words: str) -> None:
        if (child := self.spawn(*COMMAND, *words)).wait():
            raise CopytasterError(f"`{' '.join(words)}` failed in the drill: {self.last_words(child)}")

    def wait(self, what: str, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline:
            for scorer in self.scorers:
                if scorer.poll() is not None:
                    raise CopytasterError(f"a scorer stopped by itself: {self.last_words(scorer)}")
            with suppress(Unavailable):
                if condition():
                    return
            time.sleep(0.3)
        raise CopytasterError(f"the drill waited five minutes for {what}")

    def members(self, state: str | None = None) -> set[str]:
        """Those of the scorers' group, or none if it is not in the given state."""
        with broker.admin(self.settings) as admin:
            (group,) = admin.describe_groups([self.settings.group("scorer")]).values()
        return {member["member_id"] for member in group["members"] if state in (None, group["group_state"])}

    def steady(self) -> set[str]:
        self.wait("three scorers to have their partitions", lambda: len(self.members("Stable")) == SCORERS)
        return self.members()

    def lag(self) -> int:
        with broker.consumer(self.settings, self.settings.group("scorer")) as consumer:
            ends = consumer.end_offsets(partitions(consumer, [self.settings.topic("articles")]))
            return sum(end - (consumer.committed(partition) or 0) for partition, end in ends.items())


def kill_scorer(system: System) -> str:
    before = system.steady()
    victim = system.scorers.pop(system.chance.randrange(SCORERS))
    victim.kill()
    victim.wait()
    system.scorers.append(system.spawn_scorer())
    system.wait("the group to drop the dead scorer", lambda: before - system.members())
    system.steady()
    return f"killed a scorer (exit status {victim.returncode}), and a new one took its place"


def pause_scorer(system: System) -> str:
    before, victim, start = system.steady(), system.chance.choice(system.scorers), time.monotonic()
    victim.send_signal(signal.SIGSTOP)
    system.wait("the group to drop the paused scorer", lambda: before - system.members())
    victim.send_signal(signal.SIGCONT)
    dropped = time.monotonic() - start
    system.steady()
    return f"paused a scorer until its group dropped it after {dropped:.0f} s, and it came back"


def kill_trainer(system: System) -> str:
    ledger, longest = system.settings.data_dir / "archive/ledger.sqlite", 3.0
    while True:
        before, trainer = ledger.stat().st_mtime_ns, system.spawn(*COMMAND, "train")
        while ledger.stat().st_mtime_ns == before and trainer.poll() is None:
            time.sleep(0.005)
        time.sleep(delay := system.chance.uniform(0, longest))
        trainer.kill()
        if trainer.wait() == -signal.SIGKILL:
            return f"killed the trainer {delay:.2f} s after it began to write to the archive"
        if trainer.returncode:
            raise CopytasterError(f"`train` failed in the drill: {system.last_words(trainer)}")
        longest /= 10


def restart_broker(system: System) -> str:
    kafka, start = system.services.kafka, time.monotonic()
    kafka.process.kill()
    status = kafka.process.wait()
    kafka.start()
    kafka.wait_until_ready()
    down = time.monotonic() - start
    system.steady()
    return f"killed the broker (exit status {status}), which was back after {down:.0f} s"


def empty_redis(system: System) -> str:
    redis, store = system.services.redis, Store(system.settings)
    redis.process.kill()
    redis.process.wait()
    redis.start()
    redis.wait_until_ready()
    held = store.current()
    time.sleep(1)
    system.run("models", "restore")
    return f"restarted Redis, which then held {held or 'no set'}, and restored {store.current()}"


def swap_models(system: System) -> str:
    store = Store(system.settings)
    before = store.current()
    system.run("train")
    if store.current() == before:  # a trainer that was to be killed got there first
        system.run("models", "rollback")
    name = str(store.current())
    system.wait("the scorers to swap", lambda: all(name in system.output(scorer) for scorer in system.scorers))
    return f"swapped all three scorers from {before} to {name}"


FAULTS = (kill_scorer, kill_scorer, pause_scorer, kill_trainer, kill_trainer, restart_broker, empty_redis, swap_models)
