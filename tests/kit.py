"""What the tests share."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from threading import Event
from zoneinfo import ZoneInfo

from kafka import TopicPartition

from consumers.scorer import Scorer
from copytaster import broker
from copytaster.broker import Outgoing
from copytaster.messages import Article, Label
from copytaster.settings import Settings
from launcher.newsroom import generate
from launcher.services import COMMAND
from trainer.backtest import scratch_archive
from trainer.training import Training

UTC = ZoneInfo("UTC")
LAST_DAY = date(2026, 3, 20)
ROOT = Path(__file__).parent.parent


def newsroom(days=4, per_day=60, changed_days=0, **options):
    return list(generate(LAST_DAY, UTC, days, per_day, changed_days, **options))


def rows(messages):
    picks = {message.id: message.selected for message in messages if isinstance(message, Label)}
    articles = [message for message in messages if isinstance(message, Article)]
    return [
        article.model_dump(mode="json", exclude_none=True) | {"selected": picks[article.id]} for article in articles
    ]


def write_jsonl(path, messages):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows(messages)))
    return path


@contextmanager
def training(messages, **options):
    settings = Settings(**options)
    with scratch_archive(messages, settings) as archive:
        yield Training(settings, archive)


def article(id, **fields):
    return json.dumps({"id": id, "title": f"Story {id}", **fields}).encode()


def send(settings, topic, values, partition=None):
    with broker.sender(settings) as sender:
        sender.send([Outgoing(settings.topic(topic), b"%d" % n, value, partition) for n, value in enumerate(values)])


def partitions(settings, topic):
    return [TopicPartition(settings.topic(topic), number) for number in range(broker.PARTITIONS)]


def records(settings, topic):
    """All that the topic holds now."""
    with broker.consumer(settings) as consumer:
        consumer.assign(partitions(settings, topic))
        ends, found = consumer.end_offsets(partitions(settings, topic)), []
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            found += [record for part in consumer.poll(100, 10_000).values() for record in part]
    return found


def scores(settings):
    return [json.loads(record.value) for record in records(settings, "scores")]


def committed(settings):
    """How many offsets the scorers' group has committed."""
    with broker.consumer(settings, settings.group("scorer")) as consumer:
        return sum(consumer.committed(partition) or 0 for partition in partitions(settings, "articles"))


def end_offsets(settings, topic):
    with broker.consumer(settings) as consumer:
        return sum(consumer.end_offsets(partitions(settings, topic)).values())


def members(settings):
    """Of the scorers' group, once it is stable."""
    with broker.admin(settings) as admin:
        (group,) = admin.describe_groups([settings.group("scorer")]).values()
    return {member["member_id"] for member in group["members"] if group["group_state"] == "Stable"}


def drain(settings):
    Scorer(settings, Event()).run(drain=True)


@contextmanager
def scoring(settings, kind=Scorer):
    stop = Event()
    scorer = kind(settings, stop)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(scorer.run)
        try:
            yield scorer
        finally:
            stop.set()
            running.result()


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result


def environment(settings=None):
    return os.environ | {"PYTHONPATH": str(ROOT)} | (settings.variables() if settings else {})


def run(*words, settings=None, **options):
    """The command, as a user runs it, away from any .env file."""
    options = {"capture_output": True, "text": True, "cwd": ROOT / "tests", "timeout": 240, **options}
    return subprocess.run([*COMMAND, *map(str, words)], env=environment(settings), **options)


def one_line(result):
    assert result.returncode != 0
    assert len(result.stderr.strip().splitlines()) == 1, result.stderr
    return result.stderr


def peak_kilobytes(*command, **options):
    """A child's peak starts from its parent's, so a small process stands in between."""
    measure = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]); "
    measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    return int(subprocess.check_output([sys.executable, "-c", measure, *command], **options).split()[-1])


def documented(page, heading):
    """The commands under a heading of the docs, as lists of words."""
    section = (ROOT / "docs" / page).read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    blocks = "".join(re.findall(r"(?s)```sh\n(.*?)```", section)).replace("\\\n", "")
    return [shlex.split(line, comments=True) for line in blocks.splitlines()]
