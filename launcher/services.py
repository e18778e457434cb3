"""A real Kafka and a real Redis on this machine's loopback, as child processes."""

import base64
import os
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import randbelow
from typing import Any

from copytaster.disk import locked
from copytaster.errors import CopytasterError
from copytaster.settings import Settings
from launcher import programs

HOST = "127.0.0.1"
COMMAND = (sys.executable, "-m", "launcher")


def free_port() -> int:
    """Below those that the system gives to clients, one of which could take it before a server starts, or restarts."""
    for _ in range(100):
        with suppress(OSError), socket.create_server((HOST, 20_000 + randbelow(12_000))) as listener:
            return listener.getsockname()[1]
    raise CopytasterError(f"found no port to listen on at {HOST}")


def require_free(port: int, user: str) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise CopytasterError(f"{user} cannot listen on port {port}: {getattr(error, 'strerror', error)}") from None


class Server:
    """A program that says in its log when it is ready."""

    process: "subprocess.Popen[bytes]"

    def __init__(self, name: str, command: Sequence[Any], folder: Path, port: int, ready: str) -> None:
        self.name, self.port = name, port
        self._command, self._ready, self.log = command, ready, folder / f"{name.lower()}.log"

    def start(self) -> None:
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + 120
        while self._ready not in self.log.read_text(errors="replace"):
            self.require_running()
            if time.monotonic() > deadline:
                raise CopytasterError(f"{self.name} did not start in two minutes: see {self.log}")
            time.sleep(0.05)

    def require_running(self) -> None:
        if self.process.poll() is not None:
            cause = _cause(self.log.read_text(errors="replace"))
            raise CopytasterError(f"{self.name} has stopped: {cause} (see {self.log})")

    def stop(self) -> None:
        stop_process(self.process)


def stop_process(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(20)
    except (subprocess.TimeoutExpired, KeyboardInterrupt):
        process.kill()
        process.wait()


def environment(settings: Settings) -> dict[str, str]:
    """For a child that should have these settings and no others. It must start in a folder without a .env."""
    return {
        name: value for name, value in os.environ.items() if not name.startswith("COPYTASTER_")
    } | settings.variables()


def _cause(output: str) -> str:
    lines = output.strip().splitlines()
    return next((line for line in lines if "ERROR" in line or "Exception" in line), "".join(lines[-1:]))[:300]


def kafka_server(folder: Path, port: int, extra: Mapping[str, str] | None = None) -> Server:
    controller, data, path = free_port(), folder / "kafka", folder / "kafka.properties"
    properties = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{HOST}:{controller}",
        "controller.listener.names": "CONTROLLER",
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller}",
        "log.dirs": data,
        "auto.create.topics.enable": "false",
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "broker.session.timeout.ms": 4000,  # a killed broker waits this long to be let back in
        "broker.heartbeat.interval.ms": 500,
    }
    text = "".join(f"{name}={value}\n" for name, value in (properties | dict(extra or {})).items())
    # Java reads properties as Latin-1, with escapes for the rest.
    path.write_text(text.replace("\\", "\\\\"), "latin-1", "backslashreplace")
    java: list[str | Path] = [programs.java(), "-Xmx512m", "-XX:+UseSerialGC", "-cp", programs.kafka_classpath()]
    if not (data / "meta.properties").exists():
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        command = [*java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "--config", path]
        if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise CopytasterError(f"Kafka could not prepare {data}: {_cause(result.stderr)}")
    return Server("Kafka", [*java, "kafka.Kafka", path], folder, port, "Kafka Server started")


def redis_server(folder: Path, port: int, extra: Sequence[str] = ()) -> Server:
    # It saves nothing: the lasting copy of each model set is in DATA_DIR.
    options = ["--bind", HOST, "--port", str(port), "--save", "", "--dir", folder, *extra]
    return Server("Redis", [programs.redis_server(), *options], folder, port, "Ready to accept connections")


@contextmanager
def running(*servers: Server) -> Iterator[None]:
    with ExitStack() as stack:
        for server in servers:
            server.start()
            stack.callback(server.stop)
        for server in servers:
            server.wait_until_ready()
        yield


@dataclass(frozen=True)
class Services:
    kafka: Server
    redis: Server

    def require_running(self) -> None:
        self.kafka.require_running()
        self.redis.require_running()

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "kafka_bootstrap_servers": f"{HOST}:{self.kafka.port}",
            "redis_url": f"redis://{HOST}:{self.redis.port}",
        }


@contextmanager
def local_services(folder: Path, kafka_port: int = 0, redis_port: int = 0) -> Iterator[Services]:
    """Port 0 is any free port."""
    require_free(kafka_port, "Kafka")
    require_free(redis_port, "Redis")
    folder = folder.resolve()
    with locked(folder):
        services = Services(
            kafka_server(folder, kafka_port or free_port()), redis_server(folder, redis_port or free_port())
        )
        with running(services.kafka, services.redis):
            yield services
