"""copytaster beside its peers on a real Kafka, on any corpus file.

python -m benchmarks.stream FILE [--timezone TZ] [--days N] [--only PART] [--models DIR]

Every contestant learns the file's first N days, by default all but the last 28. The backlog is of the days after.
Its rate is the articles that it scores, per second of its own process's CPU time, from its first answers to its last.
--models keeps the trained models for another run on the same file and days.
"""

import sys
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np

import copytaster
from benchmarks.contest import HERE, Client, cpu, peers_python, prepare, started
from benchmarks.measure import childrens_cpu, print_turns, seconds
from benchmarks.replay import command_line, read_days
from copytaster import broker
from copytaster.messages import Article, Label
from copytaster.modelset import ModelSet
from copytaster.settings import Settings, read_settings
from copytaster.shelf import Shelf
from copytaster.store import Store
from launcher.services import COMMAND, free_port, local_services

SCORER, CEILING = [*COMMAND, "score"], [sys.executable, "-m", "benchmarks.ceiling"]
BACKLOG = 50_000


class Race:
    def __init__(self, settings: Settings, models: Path, articles: list[Article]) -> None:
        self.settings, self.models, self.articles = settings, models, articles
        self.client = Client(settings, articles)

    def desk(self, model: str = "default", **changes: Any) -> Settings:
        settings = self.settings.model_copy(update={"topic_prefix": f"{uuid.uuid4().hex[:8]}.", **changes})
        broker.create_topics(settings)
        self.swap(settings, 1, model)
        return settings

    def swap(self, settings: Settings, number: int, model: str = "default") -> None:
        own = (shelf := Shelf(self.models / model)).read(str(shelf.newest()), ["int8"])
        Store(settings).publish(ModelSet(own.manifest.model_copy(update={"number": number}), own.graphs), grace=2)

    def rate(self, command: Sequence[Any], settings: Settings, count: int, copies: int = 1) -> float:
        with started(command, settings, copies) as processes:
            first, before = self.client.wait_for(settings.topic("scores"), count // 8, processes), cpu(processes)
            return (self.client.wait_for(settings.topic("scores"), count, processes) - first) / (
                cpu(processes) - before
            )

    def throughput(self) -> None:
        topic, python = self.desk().topic("articles"), peers_python()
        self.client.send(topic, BACKLOG)
        self.client.producer.flush()

        def own(command: Sequence[Any], count: int, model: str = "default", copies: int = 1) -> float:
            return self.rate(command, self.desk(model, articles_topic=topic), count, copies)

        def peer(kind: str, count: int) -> float:
            desk = self.desk()
            place = [self.models, desk.kafka_bootstrap_servers, topic, desk.topic_prefix]
            return self.rate([python, HERE / "peers.py", kind, *place], desk, count)

        default, paper = partial(own, SCORER, BACKLOG), partial(own, SCORER, 12_000, "paper")
        for name, ours, theirs in (
            ("default / confluent-kafka + TF-IDF", default, partial(peer, "tf-idf", 24_000)),
            ("default / Quix Streams + TF-IDF", default, partial(peer, "quix", 3000)),
            ("paper / confluent-kafka + seven exports", paper, partial(peer, "onnx", 8000)),
            ("default / kafka-python with no model", default, partial(own, CEILING, BACKLOG)),
            ("default / two of it in one group", default, partial(own, SCORER, BACKLOG, copies=2)),
        ):
            print_turns(name, [(ours(), theirs()) for _ in range(3)])

    def latency(self) -> None:
        for pace in (10, 1000):
            desk, client = self.desk(), self.client
            with started(SCORER, desk) as processes, ThreadPoolExecutor() as pool:
                client.send(desk.topic("articles"), 500)
                client.wait_for(desk.topic("scores"), 500, processes)
                client.consumer.assign(client.ends(desk.topic("scores")))
                client.consumer.poll(1)
                sent, waits, start, count = {}, [], time.monotonic(), 20 * pace
                swapped = pool.submit(lambda desk=desk: (time.sleep(8), self.swap(desk, 2)))
                while len(waits) < count:
                    while len(sent) < min((time.monotonic() - start) * pace, count):
                        sent[client.send(desk.topic("articles"), 1)] = time.monotonic()
                    for record in client.consumer.consume(500, 0.001):
                        waits.append(1000 * (time.monotonic() - sent[int(record.key())]))
                swapped.result()
                assert b'"0002-' in record.value(), "the swap did not happen"
            client.consumer.unassign()
            median, most, worst = np.percentile(waits, [50, 99, 100])
            print(f"{pace} a second, over a swap: median {median:.0f} ms, 99% {most:.0f} ms, worst {worst:.0f} ms")

    def footprint(self) -> None:
        desk, start = self.desk(metrics_port=free_port()), time.monotonic()
        with started(SCORER, desk) as processes, httpx.Client(base_url=f"http://127.0.0.1:{desk.metrics_port}") as web:

            def until(path: str, text: str) -> None:
                while True:
                    try:
                        if text in web.get(path).text:
                            return
                    except httpx.TransportError:
                        pass
                    time.sleep(0.05)

            until("/ready", "ok")
            print(f"ready in {time.monotonic() - start:.1f} s, with the group join")
            before = cpu(processes)
            time.sleep(15)
            print(f"idle: {(cpu(processes) - before) / 15:.2%} of a core", flush=True)
            sizes = []
            for swap in range(1, 101):
                self.swap(desk, swap + 1)
                self.client.send(desk.topic("articles"), 10_000)
                until("/metrics", f'loads_total{{role="scorer"}} {swap + 1}.0')
                self.client.wait_for(desk.topic("scores"), swap * 10_000, processes)
                sizes.append(processes[0].memory_info().rss / 1e6)
            peak = int(Path(f"/proc/{processes[0].pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        quarters = ", ".join(f"{np.mean(part):.0f}" for part in np.split(np.array(sizes), 4))
        print(f"MB in each quarter of a million articles and 100 swaps: {quarters}; peak {peak:.0f}")

    def commands(self) -> None:
        file, copies = self.settings.data_dir / "articles.jsonl", 100_000 // len(self.articles) + 1
        rows = (own.model_dump_json(exclude_none=True)[:-1] + ',"selected":false}\n' for own in self.articles)
        file.write_text("".join(rows) * copies)
        ours, theirs = (
            copies * len(self.articles) / seconds(self.desk(), file, program=own, clock=childrens_cpu)
            for own in ([*COMMAND, "produce"], CEILING)
        )
        print(f"produce: {ours:,.0f} articles with labels per CPU-second; kafka-python alone {theirs:,.0f}")
        taster, times = copytaster.load(self.models / "default", device="cpu"), []
        for article in self.articles[-1000:]:
            fields, start = article.model_dump(), time.perf_counter()
            taster.score([fields])
            times.append(1000 * (time.perf_counter() - start))
        print("the Python API on one article: median {:.2f} ms, 99% {:.2f} ms".format(*np.percentile(times, [50, 99])))
        print(f"--help: {seconds(self.settings, '--help', clock=childrens_cpu):.2f} s")


def main() -> None:
    parts = ["throughput", "latency", "footprint", "commands"]
    flags = {"days": {"type": int}, "only": {"choices": parts, "action": "append"}, "models": {"type": Path}}
    arguments = command_line(__doc__, **flags)
    settings = read_settings(timezone=arguments.timezone)
    pools, picks = read_days(arguments.file, settings)
    days, cut = list(pools.values()), arguments.days or -arguments.last_days
    learned, later = ([article for pool in own for article in pool] for own in (days[:cut], days[cut:]))
    if not (learned and later):
        sys.exit(f"the file has {len(days)} days: give --days a smaller number")
    with TemporaryDirectory() as folder, local_services(Path(folder, "services")) as services:
        models = (arguments.models or Path(folder)).resolve() / f"{arguments.file.name}-{len(learned)}"
        if not (models / "history.json").exists():
            labels = [Label(id=article.id, selected=article.id in picks) for article in learned]
            prepare(models, [*learned, *labels], settings)
        settings = settings.elsewhere(**services.settings, data_dir=folder, metrics_port=0, device="cpu")
        race = Race(settings, models, later)
        for part in arguments.only or parts:
            getattr(race, part)()


if __name__ == "__main__":
    main()
