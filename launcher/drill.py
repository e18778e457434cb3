"""The fault drill: break a scratch system in every way that it should survive, then compare the sets of ids."""

import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from copytaster import broker
from copytaster.broker import Outgoing
from copytaster.errors import CopytasterError, Unavailable
from copytaster.messages import Article, Label, Score
from copytaster.offsets import partitions
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from launcher.faults import FAULTS, System
from launcher.newsroom import generate
from launcher.services import COMMAND, local_services
from producers.files import produce
from trainer.archive import open_archive

LAST_DAY, DAYS = date(2026, 3, 20), 10
MALFORMED = (b'{"id": "%s", "title": "cut', b'{"id": "%s", "title": "\xff"}', b'{"id": "%s"}', b'["%s"]')


def drill(
    settings: Settings,
    articles: int,
    seed: int,
    faults: Sequence[Callable[[System], str]] = FAULTS,
    scorer: Sequence[str] = (*COMMAND, "score"),
) -> None:
    chance = random.Random(seed)
    with TemporaryDirectory(prefix="copytaster-") as folder, local_services(Path(folder, "services")) as services:
        settings = settings.elsewhere(
            **services.settings, data_dir=folder, metrics_port=0, model="lr-meta", fields="", threads=1
        )
        broker.create_topics(settings)
        history = list(generate(LAST_DAY - timedelta(days=DAYS), settings.timezone, days=2))
        stream = list(generate(LAST_DAY, settings.timezone, DAYS, -(-articles // DAYS), changed_days=0, seed=seed))
        records, malformed = _records(settings, stream, chance)
        produce(settings, history)
        with closing(System(settings, services, chance, scorer)) as system, ThreadPoolExecutor() as pool:
            system.start()
            order = chance.sample(faults, len(faults))
            for number, fault in enumerate(order):
                start, end = (n * len(records) // len(order) for n in (number, number + 1))
                fired, part = Event(), records[start:end]
                feeding = pool.submit(_feed, settings, part, fired)
                try:
                    time.sleep(chance.uniform(0.3, 1.5))
                    print(f"fault {number + 1} of {len(order)}: {fault(system)}", flush=True)
                finally:
                    fired.set()
                feeding.result()
            system.finish()
        _compare(settings, [*history, *stream], malformed)


def _records(
    settings: Settings, stream: list[Article | Label], chance: random.Random
) -> tuple[list[Outgoing], set[bytes]]:
    """The stream, with a malformed record after about one article in two hundred."""
    records, malformed = [], set()
    for message in stream:
        topic = settings.topic("articles" if isinstance(message, Article) else "labels")
        records.append(Outgoing(topic, message.id.encode(), message.encode()))
        if isinstance(message, Article) and chance.random() < 0.005:
            key = f"malformed-{len(records)}".encode()
            records.append(Outgoing(topic, key, chance.choice(MALFORMED) % key))
            malformed.add(records[-1].value)
    return records, malformed


def _feed(settings: Settings, records: list[Outgoing], fired: Event) -> None:
    """Send each record until Kafka acknowledges it, and keep some back for as long as the fault lasts."""
    deadline = time.monotonic() + 600
    while records:
        try:
            with broker.sender(settings) as sender:
                while records:
                    size = 5000 if fired.is_set() else len(records) // 50 + 1
                    sender.send(records[:size])
                    records = records[size:]
                    fired.wait(0.1)
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


def _values(settings: Settings, topic: str) -> list[bytes]:
    with broker.consumer(settings) as consumer:
        every = partitions(consumer, [settings.topic(topic)])
        return [record.value for partition in every for record in broker.records_from(consumer, partition, 0, 10**9)]


def _compare(settings: Settings, messages: list[Article | Label], malformed: set[bytes]) -> None:
    picks = {message.id: message.selected for message in messages if isinstance(message, Label)}
    scores = [Score.model_validate_json(value) for value in _values(settings, "scores")]
    letters = _values(settings, "dead-letters")
    with open_archive(settings.data_dir, settings.timezone) as archive:
        verdicts = {v.id: v.picked for day in archive.days() for v in archive.verdicts(day) if v.labelled}
        archived = Counter(article.id for day in archive.days() for article in archive.articles(day))
    sets = {score.model_set for score in scores}
    losses: dict[str, set[str] | set[bytes]] = {
        "articles never scored": picks.keys() - {score.id for score in scores},
        "malformed records missing from the dead letters": malformed - set(letters),
        "good records in the dead letters": set(letters) - malformed,
        "articles not archived exactly once": {id for id in picks if archived[id] != 1},
        "labels lost or changed": {id for id in picks if verdicts.get(id) != picks[id]},
        "model sets served but never committed": sets - set(Shelf(settings.data_dir).names()),
    }
    repeats = len(scores) - len({score.id for score in scores})
    print(f"{len(picks):,} articles and {len(malformed):,} malformed; {len(sets)} sets served; {repeats:,} repeats")
    for name, lost in losses.items():
        print(f"{len(lost):8,} {name}")
    if failed := [f"{len(lost):,} {name}" for name, lost in losses.items() if lost]:
        raise CopytasterError(f"the drill failed: {', '.join(failed)}")
    print("nothing was lost")
