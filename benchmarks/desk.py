"""The desk with 50,000 articles in a day, and the crawler with 500 feeds of which ten hang.

python -m benchmarks.desk FILE
"""

import argparse
import itertools
import random
import re
import subprocess
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks.measure import seconds
from copytaster import broker
from copytaster.files import Source, read_messages
from copytaster.messages import Article
from copytaster.settings import Settings, read_settings
from launcher.newsroom import generate
from launcher.services import COMMAND, environment, local_services
from producers.files import produce
from tests.feeds import feed_server, rss

ARTICLES, FEEDS, HANGING, ENTRIES = 50_000, 500, 10, 30


def measure(name: str, request: Callable[[], httpx.Response]) -> None:
    times = [1000 * request().raise_for_status().elapsed.total_seconds() for _ in range(100)]
    print(
        f"{name:12} median {np.median(times):4.0f} ms, 95th percentile {np.percentile(times, 95):4.0f} ms", flush=True
    )


def time_desk(settings: Settings, articles: list[Article]) -> None:
    produce(settings, generate(datetime(2026, 3, 20).date(), settings.timezone, days=8))
    seconds(settings, "train")
    now, chance = datetime.now(UTC), random.Random(0)
    pool = zip(range(ARTICLES), itertools.cycle(articles), strict=False)
    produce(settings, (article.model_copy(update={"id": str(n), "crawled_at": now}) for n, article in pool))
    seconds(settings, "score", "--drain")
    start = time.monotonic()
    with subprocess.Popen([*COMMAND, "desk"], env=environment(settings), stdout=subprocess.PIPE, text=True) as desk:
        try:
            assert desk.stdout
            client = httpx.Client(base_url=desk.stdout.readline().split()[-1], timeout=30)
            while any(client.get("/why", params={"id": n}).is_error for n in range(ARTICLES - 30, ARTICLES)):
                time.sleep(1)
            print(f"{ARTICLES:,} articles read from the topics in {time.monotonic() - start:.0f} s")
            time.sleep(5)
            words = re.findall(r"\w+", " ".join(article.title or "" for article in articles[:500]))
            measure("first page", lambda: client.get("/"))
            measure(
                "any page",
                lambda: client.get(
                    "/", params={"view": chance.choice(["shortlist", "rest"]), "page": chance.randint(1, 400)}
                ),
            )
            measure("search", lambda: client.get("/", params={"q": chance.choice(words)}))
            measure("why", lambda: client.get("/why", params={"id": chance.randrange(ARTICLES)}))
            measure(
                "decision",
                lambda: client.post("/decisions", json={"id": str(chance.randrange(ARTICLES)), "selected": True}),
            )
        finally:
            desk.terminate()


def time_crawler(settings: Settings, articles: list[Article]) -> None:
    source = itertools.cycle(articles)
    items = (
        {"title": a.title or "", "description": a.body or "", "link": f"https://feed.example/{n}"}
        for n, a in enumerate(source)
    )
    feeds = {
        f"/{n}": "hang" if n % (FEEDS // HANGING) == 49 else rss(itertools.islice(items, ENTRIES)) for n in range(FEEDS)
    }
    with feed_server(feeds) as server:
        (settings.data_dir / "feeds.txt").write_text("\n".join(map(server.url, feeds)))
        print(f"{FEEDS} feeds of {ENTRIES} new entries: {seconds(settings, 'crawl', 'feeds.txt', '--once'):.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    articles = [m for m in read_messages(Source(parser.parse_args().file), read_settings()) if isinstance(m, Article)]
    with TemporaryDirectory() as folder, local_services(Path(folder, "services")) as services:
        settings = read_settings().elsewhere(**services.settings, data_dir=folder, desk_port=0, metrics_port=0)
        broker.create_topics(settings)
        time_desk(settings, articles)
        time_crawler(settings, articles)


if __name__ == "__main__":
    main()
