"""What benchmarks.stream measures with: the contestants' models, their processes, and a light client."""

import itertools
import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.int8 import plain_exports
from benchmarks.measure import variables
from copytaster import broker
from copytaster.messages import Article, Label, Message
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from launcher.programs import cache
from trainer.backtest import scratch_archive
from trainer.training import Training

HERE, NIGHTS = Path(__file__).parent, 8


def prepare(folder: Path, messages: list[Message], settings: Settings) -> None:
    """Every contestant learns from all of these. Ours need only the last nights, as each replays the days before."""
    with scratch_archive(messages, settings) as archive:
        for model in ("default", "paper"):
            training = Training(settings.model_copy(update={"model": model}), archive)
            for last in list(training.lessons.days)[-NIGHTS:]:
                training.teach(last, [])
            Shelf(folder / model).add(training.model_set(1))
        for number, graph in enumerate(plain_exports(training.learner.net, training.lessons.of(last)[:4].inputs)):
            (folder / f"plain-{number}.onnx").write_bytes(graph)
        picks = {message.id for message in messages if isinstance(message, Label) and message.selected}
        history = [article for day in archive.days() for article in archive.articles(day)]
    rows = [article.model_dump(mode="json") | {"selected": article.id in picks} for article in history]
    (folder / "history.json").write_text(json.dumps(rows))


def peers_python() -> Path:
    uv, folder = Path(sys.executable).with_name("uv"), cache() / "peers"
    subprocess.run([uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, "-r", HERE / "peers.txt"], check=True)
    return folder / "bin/python"


@contextmanager
def started(command: Sequence[Any], settings: Settings, copies: int = 1) -> Iterator[list[psutil.Popen]]:
    one_thread = variables(settings) | {"OMP_NUM_THREADS": "1"}
    with ExitStack() as stack:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        processes = [psutil.Popen(command, env=one_thread, cwd=settings.data_dir, **quiet) for _ in range(copies)]
        for process in processes:
            stack.enter_context(process)
            stack.callback(process.kill)
        yield processes


def cpu(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


class Client:
    """Sends the file's articles, again and again, as new ones, and watches the scores."""

    def __init__(self, settings: Settings, articles: list[Article]) -> None:
        place = {"bootstrap.servers": settings.kafka_bootstrap_servers, "log_level": 0}
        self.producer = Producer(place | {"linger.ms": 1})
        self.consumer = Consumer(place | {"group.id": "watcher", "enable.auto.commit": False, "fetch.wait.max.ms": 100})
        rests = [own.model_copy(update={"crawled_at": None}).model_dump_json(exclude={"id"}) for own in articles]
        self._records = enumerate(itertools.cycle(rest[1:].encode() for rest in rests))

    def send(self, topic: str, count: int) -> int:
        """Returns the last id."""
        for number, rest in itertools.islice(self._records, count):
            self.producer.produce(topic, b'{"id":"%d",%s' % (number, rest), b"%d" % number)
            if number % 5000 == 0 and count > 1:
                self.producer.flush()
        self.producer.poll(0)
        return number

    def ends(self, topic: str) -> list[TopicPartition]:
        partitions = [TopicPartition(topic, number, -1) for number in range(broker.PARTITIONS)]
        return self.consumer.offsets_for_times(partitions)

    def wait_for(self, topic: str, count: int, processes: Sequence[psutil.Popen]) -> int:
        while (found := sum(end.offset for end in self.ends(topic))) < count:
            assert all(process.poll() is None for process in processes), "a contestant has stopped"
            time.sleep(0.02)
        return found
