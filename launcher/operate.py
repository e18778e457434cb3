"""The commands that run or feed the stream. None of them needs torch."""

import signal
from itertools import chain
from pathlib import Path
from threading import Event

from copytaster import broker
from copytaster.consume import Observer, start
from copytaster.files import Source, read_messages
from copytaster.settings import Settings, read_settings
from launcher.services import local_services
from producers import files


def stop_signal() -> Event:
    """Set by SIGTERM or Ctrl-C, so that work in hand is finished. A second one interrupts it."""
    stop = Event()

    def request(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.default_int_handler)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, request)
    return stop


def local(settings: Settings, dir: Path | None, kafka_port: int, redis_port: int) -> None:
    with local_services(dir or settings.data_dir / "services", kafka_port, redis_port) as services:
        broker.create_topics(read_settings(**dict(settings) | services.settings))
        stop = stop_signal()
        lines = [f"COPYTASTER_{name.upper()}={value}" for name, value in services.settings.items()]
        print("ready", *lines, sep="\n", flush=True)
        while not stop.wait(1):
            services.require_running()


def topics(settings: Settings) -> None:
    def create() -> None:
        created = broker.create_topics(settings)
        print(f"created {', '.join(created)}" if created else "all topics exist")

    start(settings, create, Event(), Observer())


def produce(settings: Settings, source: Source) -> None:
    messages = read_messages(source, settings)
    first = next(messages)  # an unreadable file is reported before an unreachable broker
    sent = files.produce(settings, chain([first], messages))
    print(f"sent {sent[settings.topic('articles')]:,} articles and {sent[settings.topic('labels')]:,} labels")


def score(settings: Settings, drain: bool) -> None:
    stop = stop_signal()
    from consumers.scorer import Scorer

    Scorer(settings, stop).run(drain)


def crawl(settings: Settings, feeds: Path, once: bool) -> None:
    from producers import crawler, feedlist

    crawler.crawl(settings, feedlist.read_feed_list(feeds), Event() if once else stop_signal(), once)


def desk(settings: Settings) -> None:
    stop = stop_signal()
    from consumers.desk.service import serve

    serve(settings, stop, lambda address: print(f"The desk is at {address}", flush=True))
