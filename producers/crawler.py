"""Polls feeds into the article topic. A slow or broken feed costs only itself."""

import asyncio
import logging
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime
from threading import Event
from zlib import crc32

import httpx

from copytaster import broker
from copytaster.consume import persist
from copytaster.disk import locked
from copytaster.errors import CopytasterError, Unavailable
from copytaster.logbook import FailingFeed, FeedReport
from copytaster.messages import Article
from copytaster.settings import Settings
from copytaster.store import Store
from exporters.metrics import CrawlerMetrics
from exporters.probes import watched
from producers.entries import read_entries
from producers.feedlist import shown
from producers.files import produce

log = logging.getLogger(__name__)

AT_ONCE, ROUND = 32, 500  # feeds in flight, and feeds between two sends
TIME_LIMIT, SIZE_LIMIT = 15, 16 * 2**20
LONGEST_PAUSE = 6 * 3600
ABSENCE = 36 * 3600  # after so long unread, what a feed holds is backlog
REMEMBERED = 90 * 86400  # since an entry was last in its feed
SCHEMA = """
CREATE TABLE IF NOT EXISTS feeds (url TEXT PRIMARY KEY, etag, modified, succeeded, failures, error, due);
CREATE TABLE IF NOT EXISTS sent (id TEXT PRIMARY KEY, feed, digest, listed) WITHOUT ROWID;
"""


@dataclass(frozen=True)
class Feed:
    url: str
    etag: str = ""
    modified: str = ""
    succeeded: float = 0
    failures: int = 0
    error: str = ""
    due: float = 0


def crawl(settings: Settings, urls: list[str], stop: Event, once: bool = False) -> None:
    def work() -> None:
        produce(settings, [])  # fails now if Kafka cannot be used
        if once:
            return rounds()
        persist(rounds, stop, metrics)

    def rounds() -> None:
        while not stop.is_set():
            broker.describe_topics(settings, ["articles"])  # during an outage, no feed is fetched in vain
            metrics.turned(connected=True)
            due = [feed for feed in _feeds(memory, urls) if once or feed.due <= time.time()]
            for at in range(0, len(due), ROUND):
                metrics.sent.inc(_poll(settings, memory, due[at : at + ROUND]))
                metrics.turned(connected=True)
            metrics.reported(_report(settings, _feeds(memory, urls)))
            if once:
                return
            stop.wait(min(settings.poll_seconds, 15))

    folder, metrics = settings.data_dir / "crawler", CrawlerMetrics()
    with locked(folder), closing(sqlite3.connect(folder / "feeds.sqlite")) as memory:
        (folder / "feeds.sqlite").chmod(0o600)  # an address may hold a key
        memory.executescript(SCHEMA)
        watched(settings, metrics, stop, work)


def _feeds(memory: sqlite3.Connection, urls: list[str]) -> list[Feed]:
    known = {row[0]: Feed(*row) for row in memory.execute("SELECT * FROM feeds")}
    return [known.get(url, Feed(url)) for url in urls]


def _poll(settings: Settings, memory: sqlite3.Connection, feeds: list[Feed]) -> int:
    """Returns how many articles were sent. Nothing is remembered until Kafka has confirmed them."""
    results, now, fresh = asyncio.run(_fetch_all(feeds, settings.poll_seconds)), time.time(), []
    with memory:
        for before, (after, articles) in zip(feeds, results, strict=True):
            memory.execute("REPLACE INTO feeds VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(after))
            if after.error and after.error != before.error:
                log.warning("feed %s: %s", shown(after.url), after.error)
            for article in articles:
                digest = crc32(f"{article.title}\0{article.body}".encode())
                known = memory.execute("SELECT feed, digest FROM sent WHERE id = ?", [article.id]).fetchone()
                # Only the feed that first had an article may correct it, or two feeds would take turns.
                if known is None or (known[0] == after.url and known[1] != digest):
                    memory.execute("REPLACE INTO sent VALUES (?, ?, ?, ?)", (article.id, after.url, digest, now))
                    article.crawled_at = datetime.fromtimestamp(now, UTC)
                    article.backlog = now - before.succeeded > ABSENCE or None
                    fresh.append(article)
                else:
                    memory.execute("UPDATE sent SET listed = ? WHERE id = ?", (now, article.id))
        memory.execute("DELETE FROM sent WHERE listed < ?", [now - REMEMBERED])
        if fresh:
            produce(settings, fresh)
    failed = sum(bool(feed.error) for feed, _ in results)
    log.info("polled %d feeds, of which %d failed; sent %d articles", len(feeds), failed, len(fresh))
    return len(fresh)


async def _fetch_all(feeds: list[Feed], interval: int) -> list[tuple[Feed, list[Article]]]:
    async def one(feed: Feed) -> tuple[Feed, list[Article]]:
        async with slots:
            try:
                async with asyncio.timeout(TIME_LIMIT):
                    response, data = await _download(client, feed)
                after = replace(feed, succeeded=time.time(), failures=0, error="", due=time.time() + interval)
                if response.status_code == httpx.codes.NOT_MODIFIED:
                    return after, []
                headers = response.headers
                articles = await asyncio.to_thread(read_entries, feed.url, data, response.charset_encoding)
                etag, modified = (
                    v if (v := headers.get(name, "")).isascii() else "" for name in ("etag", "last-modified")
                )
                return replace(after, etag=etag, modified=modified), articles
            except Exception as error:  # whatever a stranger's server or feed provokes is that feed's failure
                cause = f"no answer in {TIME_LIMIT} s" if isinstance(error, TimeoutError) else str(error) or repr(error)
                pause = min(interval * 2 ** min(feed.failures + 1, 20), max(LONGEST_PAUSE, interval))
                return replace(feed, failures=feed.failures + 1, error=cause[:200], due=time.time() + pause), []

    slots = asyncio.Semaphore(AT_ONCE)
    async with httpx.AsyncClient(
        headers={"user-agent": "copytaster", "accept-encoding": "gzip"}, timeout=None
    ) as client:
        return await asyncio.gather(*map(one, feeds))


async def _download(client: httpx.AsyncClient, feed: Feed) -> tuple[httpx.Response, bytes]:
    conditions = {"if-none-match": feed.etag, "if-modified-since": feed.modified}
    request = client.build_request(
        "GET", feed.url, headers={name: value for name, value in conditions.items() if value}
    )
    listed = request.url
    for _ in range(5):
        response, data = await client.send(request, stream=True), bytearray()
        try:
            if response.next_request:
                request = response.next_request
                # Only the listed site is ever contacted, so no feed can point the crawler into the network.
                if len({(url.host.removeprefix("www."), url.port) for url in (listed, request.url)}) > 1:
                    raise CopytasterError(f"it has moved to {shown(str(request.url))}: put that in the list")
                continue
            if not response.is_success and response.status_code != httpx.codes.NOT_MODIFIED:
                raise CopytasterError(f"HTTP {response.status_code}")
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > SIZE_LIMIT:
                    raise CopytasterError(f"it is over {SIZE_LIMIT // 2**20} MB")
            return response, bytes(data)
        finally:
            await response.aclose()
    raise CopytasterError("it redirects in a circle")


def _report(settings: Settings, feeds: list[Feed]) -> FeedReport:
    failing = [FailingFeed(feed=shown(f.url), error=f.error, failures=f.failures) for f in feeds if f.error]
    report = FeedReport(at=datetime.now(UTC), feeds=len(feeds), failing=failing)
    with suppress(Unavailable):  # the crawler needs no Redis; it only tells the desk there
        Store(settings).post("feeds", report)
    return report
