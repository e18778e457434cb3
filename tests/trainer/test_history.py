"""A newsroom's first months: late, lost and mismatched labels, missed nights, kills and full disks."""

import itertools
import os
import resource
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

import copytaster
from copytaster import broker, disk
from copytaster.errors import CopytasterError
from copytaster.features import Features
from copytaster.messages import Article, Label
from copytaster.settings import Settings
from copytaster.shelf import Shelf
from copytaster.store import Store
from producers.files import produce
from tests import kit
from trainer.archive import open_archive
from trainer.backtest import scratch_archive
from trainer.lessons import Lessons
from trainer.night import run_night


def day(age):
    return kit.LAST_DAY - timedelta(days=age)


def of_days(messages, *ages):
    return [message for message in messages if any(str(day(age)) in message.id for age in ages)]


def contents(folder):
    with open_archive(folder, kit.UTC) as archive:
        return {own: (summary, archive.articles(own)) for own, summary in archive.days().items()}


def learned(settings):
    with open_archive(settings.data_dir, kit.UTC) as archive:
        return list(Lessons(archive, Features()).days)


def test_recent_unlabelled_articles_weigh_as_much_as_picks_have_usually_arrived():
    messages, lags = [], itertools.cycle([0, 1, 2, 2])
    for message in kit.newsroom(days=20, per_day=100):
        if isinstance(message, Article):
            messages.append(message)
        elif message.selected and (made := message.decided_at + timedelta(days=next(lags))).date() <= kit.LAST_DAY:
            messages.append(Label(id=message.id, selected=True, decided_at=made))
    with scratch_archive(messages, Settings()) as archive:
        lessons = [Lessons(archive, Features()).of(day(age)) for age in range(3)]
    assert [lesson.weight[~lesson.picked].mean() for lesson in lessons] == pytest.approx([0.25, 0.5, 1], abs=0.02)
    assert all((lesson.weight[lesson.picked] == 1).all() for lesson in lessons)


def test_imported_picks_without_dates_are_not_taken_for_late_ones():
    messages = [m for m in kit.newsroom(days=6, per_day=100) if getattr(m, "selected", True)]
    undated = [m if isinstance(m, Article) else Label(id=m.id, selected=True) for m in messages]
    with scratch_archive(undated, Settings()) as archive:
        assert (Lessons(archive, Features()).replay(kit.LAST_DAY).weight == 1).all()


def test_a_run_fails_when_most_new_labels_match_nothing_and_has_archived_all_the_same(settings):
    messages = kit.newsroom()
    produce(settings, of_days(messages, 3, 2, 1))
    run_night(settings, time.time())
    wrong = [m if isinstance(m, Article) else Label(id=f"cms:{m.id}", selected=True) for m in of_days(messages, 0)]
    produce(settings, wrong)
    for _ in range(2):
        with pytest.raises(CopytasterError, match="60 of 60 new labels match no article: one is for 'cms:"):
            run_night(settings, time.time())
    assert len(contents(settings.data_dir)[kit.LAST_DAY][1]) == 60
    produce(settings, of_days(messages, 0))
    run_night(settings, time.time())
    assert str(kit.LAST_DAY) in Store(settings).current()


def test_records_deleted_unread_are_reported_and_their_days_not_learned(settings, caplog):
    messages = kit.newsroom(days=6)
    produce(settings, of_days(messages, 5, 4))
    run_night(settings, time.time())
    produce(settings, of_days(messages, 3) + of_days(messages, 2)[:60])
    with broker.consumer(settings) as consumer, broker.admin(settings) as admin:
        admin.delete_records(consumer.end_offsets(kit.partitions(settings, "articles")))
    produce(settings, of_days(messages, 2)[60:] + of_days(messages, 1, 0))
    run_night(settings, time.time())
    assert f"unread, so {day(3)} to {day(2)} will not be learned" in caplog.text
    assert learned(settings) == [day(5), day(4), day(1), day(0)]


def test_a_bad_day_can_be_unlearned_and_put_back(settings, tmp_path):
    def weights():
        return copytaster.load(settings.data_dir).manifest.checksums

    produce(settings, kit.newsroom())
    run_night(settings, time.time())
    whole = weights()
    run_night(settings, time.time(), leave_out=[day(1)])
    run_night(settings, time.time())
    with kit.training(of_days(kit.newsroom(), 3, 2, 0), model="lr-meta") as never_saw_it:
        never_saw_it.advance(kit.LAST_DAY)
        assert weights() == never_saw_it.model_set(1).manifest.checksums != whole
    run_night(settings, time.time(), put_back=[day(1)])
    assert day(1) in learned(settings)
    assert len(Shelf(settings.data_dir).names()) == 3


def test_two_runs_at_once_give_one_model_and_reading_again_counts_nothing_twice(settings):
    produce(settings, kit.newsroom())
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: run_night(settings, time.time()), range(2)))
    before = contents(settings.data_dir)
    with closing(sqlite3.connect(settings.data_dir / "archive/ledger.sqlite")) as ledger, ledger:
        ledger.execute("DELETE FROM offsets")
    run_night(settings, time.time())
    assert contents(settings.data_dir) == before
    assert len(Shelf(settings.data_dir).names()) == 1


def test_a_corrected_article_is_learned_and_a_bad_label_is_a_dead_letter(settings):
    messages = kit.newsroom()
    produce(settings, messages)
    run_night(settings, time.time())
    produce(settings, [messages[0].model_copy(update={"category": "corrected"})])
    kit.send(settings, "labels", [b'{"id": "a", "selected": "perhaps"}'])
    run_night(settings, time.time())
    first, second = (Shelf(settings.data_dir).manifest(name) for name in Shelf(settings.data_dir).names())
    assert first.checksums != second.checksums
    assert len(kit.records(settings, "dead-letters")) == 1


def fill(folder, messages):
    with open_archive(folder, kit.UTC) as archive:
        for part in (messages[: len(messages) // 2], messages):
            archive.take((message, 1.8e9) for message in part)
            archive.settle()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_archive_survives_a_kill_at_every_step(tmp_path):
    def die_at(step):
        def tick(*_):
            if next(clock) == step:
                os._exit(9)

        def connect(path):
            ledger = real_connect(path)
            ledger.set_trace_callback(tick)
            return ledger

        clock, real_connect, real_rename = itertools.count(), sqlite3.connect, disk.rename
        sqlite3.connect, disk.rename = connect, lambda *paths: (tick(), real_rename(*paths), tick())

    messages = kit.newsroom(days=3, per_day=2)
    fill(tmp_path / "whole", messages)
    for step in itertools.count():
        if (child := os.fork()) == 0:
            try:
                die_at(step)
                fill(tmp_path / str(step), messages)
            finally:
                os._exit(0)
        if os.waitpid(child, 0)[1] == 0:
            break
        fill(tmp_path / str(step), messages)  # Kafka gives again what was not committed
        assert contents(tmp_path / str(step)) == contents(tmp_path / "whole"), step
    assert step > 80


def test_a_disk_that_fills_at_any_size_gives_a_clear_error_and_loses_nothing(settings):
    produce(settings, kit.newsroom())
    failures, (soft, hard) = set(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for size in (2**power for power in range(15, 25)):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
        try:
            run_night(settings, time.time())
        except (CopytasterError, OSError) as error:
            failures.add(type(error))
            assert str(settings.data_dir) in str(error)
            assert Store(settings).current() is Shelf(settings.data_dir).current() is None
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert failures == {CopytasterError, OSError}, "both the ledger and a file ran out of room"
    assert sum(len(articles) for _, articles in contents(settings.data_dir).values()) == 240
    assert Store(settings).current().startswith("0001")


def test_a_newer_archive_is_refused_by_name(tmp_path):
    with open_archive(tmp_path, kit.UTC) as archive:
        archive.ledger.execute("PRAGMA user_version = 2")
    with pytest.raises(CopytasterError, match="format 2, newer than 1"):
        contents(tmp_path)
