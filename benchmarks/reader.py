"""Stage two at size, on generated logs: MIND-small's files, and POST /rank over a pool of 500.

python -m benchmarks.reader [--only files|rank] [--impressions 160000]
"""

import argparse
import random
import sys
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from subprocess import PIPE, Popen, run
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from copytaster import broker
from copytaster.messages import Article, Impression, Label
from copytaster.reader.logs import read_log
from copytaster.settings import read_settings
from launcher.newsroom import generate
from launcher.services import COMMAND, environment, local_services
from producers.files import produce
from tests.kit import peak_kilobytes

START = datetime(2019, 11, 9)
# Memory peaks within an epoch's first steps, so the nets stop there, and the trees after a few rounds.
BRIEFLY = """
import launcher.cli, trainer.reader.fitting as nets, trainer.reader.training as training, trainer.reader.trees as trees
nets.MOST_CHECKS, nets.CHECKS, nets.LEAST_STEPS, trees.PATIENCE = 2, 1000, 1, 1
training.MOST_HELD_OUT = 100
launcher.cli.main()
"""


def files(folder: Path, impressions: int) -> None:
    """With MIND-small's readers and articles, its lengths of text, history and list, and its skew."""
    chance, count, readers = np.random.default_rng(0), impressions * 5 // 16, impressions * 5 // 16
    stories = [own for own in generate(date(2019, 11, 9), UTC, 1, count) if isinstance(own, Article)]
    rows = (f"N{n}\t{a.category}\t{a.website}\t{a.title} {a.title}\t{a.body} {a.body}\n" for n, a in enumerate(stories))
    (folder / "news.tsv").write_text("".join(rows))

    def some(mean: float) -> list[int]:
        return np.unique(count * chance.random(2 + int(chance.exponential(mean))) ** 3).astype(int).tolist()

    histories = [" ".join(f"N{n}" for n in some(31)) for _ in range(readers)]
    with (folder / "behaviors.tsv").open("w") as file:
        for number, reader in enumerate(chance.integers(readers, size=impressions)):
            when, shown = START + timedelta(seconds=3 * number), some(35)
            items = " ".join(f"N{n}-{int(n == shown[0] or chance.random() < 0.01)}" for n in shown)
            print(number, f"U{reader}", f"{when:%m/%d/%Y %I:%M:%S %p}", histories[reader], items, sep="\t", file=file)
    start = time.monotonic()
    read_log(folder, read_settings())
    print(f"{impressions:,} impressions and {count:,} articles load in {time.monotonic() - start:.1f} s", flush=True)
    start = time.monotonic()
    peak = peak_kilobytes(sys.executable, "-c", BRIEFLY, "reader", "train", folder, "--out", folder / "model")
    print(f"the ensemble, cut short, trains in {time.monotonic() - start:.0f} s and {peak / 2**20:.2f} GB")


def rank(folder: Path) -> None:
    chance, yesterday = random.Random(0), datetime.now(UTC) - timedelta(days=1)
    picks = [own for own in generate(yesterday.date(), UTC, 1, 500) if isinstance(own, Article)]
    ids, visits = [pick.id for pick in picks], []
    for number in range(400):
        shown, when = chance.sample(ids, 30), yesterday - timedelta(minutes=number)
        visits.append(Impression(id=str(number), user=str(number % 40), time=when, shown=shown, clicked=shown[:6]))
    with local_services(folder / "services") as services:
        settings = read_settings().elsewhere(**services.settings, data_dir=folder, reader_port=0, model="lr-meta")
        broker.create_topics(settings)
        produce(settings, [*picks, *(Label(id=id, selected=True) for id in ids), *visits])
        run([*COMMAND, "train"], env=environment(settings), check=True, capture_output=True)
        with Popen([*COMMAND, "reader", "serve"], env=environment(settings), stdout=PIPE, text=True) as server:
            try:
                assert server.stdout
                address, client = server.stdout.readline().split()[-1], httpx.Client()
                while client.post(address, json={}).is_error:
                    time.sleep(0.2)
                for size in (50, 500):
                    question = {"candidates": ids[:size]} if size < len(ids) else {}
                    answers = [client.post(address, json=question | {"user": str(n % 40)}) for n in range(1000)]
                    assert all(
                        own["model_set"] and len(own["articles"]) == size for own in map(httpx.Response.json, answers)
                    )
                    median, most = np.percentile([1000 * own.elapsed.total_seconds() for own in answers], [50, 99])
                    print(f"POST /rank over {size}: median {median:.1f} ms, 99% {most:.1f} ms")
                print(
                    *(line for line in Path(f"/proc/{server.pid}/status").read_text().splitlines() if "VmRSS" in line)
                )
            finally:
                server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["files", "rank"])
    parser.add_argument("--impressions", type=int, default=160_000)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        if arguments.only != "rank":
            files(Path(folder), arguments.impressions)
        if arguments.only != "files":
            rank(Path(folder))


if __name__ == "__main__":
    main()
