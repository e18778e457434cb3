"""Replays a newsroom day by day through real topics, the real trainer and the real scorer."""

import logging
import os
import sys
import time
import webbrowser
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

from kafka import TopicPartition
from rich.text import Text

from consumers.access import Gate
from consumers.desk.service import serve
from consumers.reader.front import Front
from consumers.scorer import Scorer
from copytaster import broker
from copytaster.days import last_ended_day
from copytaster.errors import CopytasterError
from copytaster.files import Source, read_messages
from copytaster.messages import Article, Label, Score
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from copytaster.text import plain
from exporters.metrics import ReaderMetrics
from launcher.figures import show_figures
from launcher.newsroom import generate, readers, this_morning
from launcher.services import local_services
from launcher.terminal import console, printable, progress, table
from producers.files import produce
from trainer.archive import Archive
from trainer.backtest import JudgedDay, judged_days, scratch_archive
from trainer.night import run_night

SHOWN = 8


def demo(settings: Settings, source: Source | None, last_days: int, exit: bool) -> None:
    for package in ("consumers", "trainer"):
        logging.getLogger(package).setLevel(logging.WARNING)
    Gate(settings, "desk")  # refused now, not after the services have started
    zone = settings.timezone
    messages = read_messages(source, settings) if source else generate(last_ended_day(time.time(), zone), zone)
    with scratch_archive(messages, settings) as newsroom, TemporaryDirectory(prefix="copytaster-") as folder:
        days = judged_days(newsroom, last_days)
        generated = (
            "A generated newsroom: its stories, sources and picks are made up, and its taste changed 5 days ago."
        )
        console.print(f"Newsroom: {source.file}" if source else generated, style="bold")
        port = settings.desk_port if "desk_port" in settings.model_fields_set else 0  # any that is free
        with local_services(Path(folder, "services")) as services:
            settings = settings.elsewhere(**services.settings, data_dir=Path(folder), metrics_port=0, desk_port=port)
            console.print(f"Kafka is up at {settings.kafka_bootstrap_servers}, Redis at port {services.redis.port}.")
            broker.create_topics(settings)
            _replay(settings, newsroom, days, [] if source else this_morning(datetime.now(zone)), exit)


def _replay(settings: Settings, newsroom: Archive, days: list[date], today: list[Article], exit: bool) -> None:
    history = [day for day in newsroom.days() if day < days[0]]
    console.print(f"Learning from {len(history)} days of history.")
    produce(settings, (message for day in history for message in chain(newsroom.articles(day), _labels(newsroom, day))))
    run_night(settings, time.time(), days[0] - timedelta(days=1), progress)
    with _scoring(settings) as (scorer, running), broker.consumer(settings) as reader:
        reader.assign([TopicPartition(settings.topic("scores"), number) for number in range(broker.PARTITIONS)])
        judged = []
        for day in days:
            current = Shelf(settings.data_dir).current()
            while not (scorer.sets.current and scorer.sets.current.manifest.name == current):
                _wait(running)
            articles = newsroom.articles(day)
            produce(settings, articles)
            judged.append(JudgedDay.of(newsroom, day, _scores(reader, articles, running)))
            _show_day(judged[-1])
            produce(settings, _labels(newsroom, day))
            run_night(settings, time.time(), min(day, last_ended_day(time.time(), settings.timezone)))
        show_figures(judged, settings.model)
        if today:
            _show_readers(settings, newsroom)
        if not exit:
            produce(settings, today)
            serve(settings, scorer.stop, _open)
            running.result()


def _show_readers(settings: Settings, newsroom: Archive) -> None:
    console.rule(Text("Stage two: the picks, ranked for generated readers"), align="left")
    console.print(f"Training on their clicks. The first time, this fetches {settings.reader_vectors}.")
    ids = [verdict.id for day in newsroom.days() for verdict in newsroom.verdicts(day) if verdict.picked]
    produce(settings, impressions := readers(sorted(newsroom.find(ids), key=lambda pick: pick.crawled_at or 0)))
    try:
        run_night(settings, time.time())
    except CopytasterError as fault:  # as without a way to Hugging Face; the desk should open all the same
        return console.print(f"Stage two is left out: {fault}")
    front, stop = Front(settings, ReaderMetrics()), Event()
    with front.sets.watching(), ThreadPoolExecutor() as pool:
        try:
            running = pool.submit(front.follow, stop)
            while not front.metrics.serving:
                _wait(running)
            users = {impression.user.partition("-")[0]: impression.user for impression in impressions}
            for user in (*(users[section] for section in ("politics", "climate") if section in users), None):
                ranking, listing = front.rank(user, None, time.time()), table(f"for {user or 'a new reader'}")
                for place in (-ranking.scores).argsort()[:4]:
                    listing.add_row(front.pool.picks[ranking.ids[place]].title)
                console.print(listing)
        finally:
            stop.set()


def _open(address: str) -> None:
    console.print(f"\nThe desk is at {address}\nCtrl-C stops everything, and removes the demo's data.", style="bold")
    if console.is_terminal and (sys.platform == "darwin" or "DISPLAY" in os.environ):  # else a text browser might start
        Thread(target=webbrowser.open, args=[address], daemon=True).start()


def _labels(newsroom: Archive, day: date) -> list[Label]:
    midnight = datetime.combine(day, datetime.min.time())
    return [Label(id=v.id, selected=v.picked, decided_at=midnight) for v in newsroom.verdicts(day) if v.labelled]


@contextmanager
def _scoring(settings: Settings) -> Iterator[tuple[Scorer, Future[None]]]:
    stop = Event()
    scorer = Scorer(settings, stop)
    with ThreadPoolExecutor() as pool:
        try:
            yield scorer, pool.submit(scorer.run)
        finally:
            stop.set()


def _wait(running: Future[None]) -> None:
    if running.done():
        running.result()  # raises whatever stopped the scorer
    time.sleep(0.02)


def _scores(reader: Any, articles: list[Article], running: Future[None]) -> list[Score]:
    wanted = {article.id for article in articles}
    found: dict[str, Score] = {}
    while len(found) < len(wanted):
        _wait(running)
        for records in reader.poll(200, 10_000).values():
            scores = (Score.model_validate_json(record.value) for record in records)
            found |= {score.id: score for score in scores if score.id in wanted}
    return [found[article.id] for article in articles]


def _show_day(day: JudgedDay) -> None:
    chosen = day.column("shortlisted")
    console.rule(Text(f"{day.day:%A %Y-%m-%d}"), align="left")
    listing = table("top of the shortlist", "score", "picked")
    listing.columns[0].max_width = max(console.width - 22, 20)
    for row in [row for row in day.column("score").argsort()[::-1] if chosen[row]][:SHOWN]:
        score = day.scores[row]
        listing.add_row(printable(plain(score.title) or score.id), f"{score.score:.2f}", "yes" * int(day.picked[row]))
    console.print(listing)
    learning = " (still learning, so nothing is held back)" if day.scores[0].learning else ""
    auc = f" AUC {day.figures.auc:.3f}." if day.figures else ""
    found = f"{(chosen & day.picked).sum()} of the desk's {day.picked.sum()} picks"
    console.print(f"{chosen.sum()} of {len(chosen)} articles shortlisted{learning}, holding {found}.{auc}\n")
