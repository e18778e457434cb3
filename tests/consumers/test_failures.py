"""The scorer against a real broker that misbehaves, or is given records that do."""

import base64
import json
import logging
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import urlopen

import pytest
from kafka import KafkaProducer

from consumers.scorer import Scorer
from copytaster import broker
from copytaster.errors import Unavailable
from copytaster.messages import MAX_BYTES, Article
from copytaster.modelset import ModelSet
from copytaster.shelf import Shelf
from copytaster.store import Store
from launcher import letters
from launcher.services import free_port
from producers.files import produce
from tests import kit


def ids(settings):
    return {score["id"] for score in kit.scores(settings)}


def send_range(settings, start, stop):
    kit.send(settings, "articles", [kit.article(n) for n in range(start, stop)])


def raw_producer(settings, **options):
    return KafkaProducer(bootstrap_servers=settings.kafka_bootstrap_servers, max_request_size=2**26, **options)


@contextmanager
def paused(server):
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_a_tombstone_is_skipped_a_null_key_scored_and_empty_or_null_values_are_dead_letters(published):
    with raw_producer(published) as producer:
        for key, value in [(b"gone", None), (b"empty", b""), (b"null", b"null"), (None, kit.article("keyless"))]:
            producer.send(published.topic("articles"), value, key)
    kit.drain(published)
    assert ids(published) == {"keyless"}
    assert {record.key for record in kit.records(published, "dead-letters")} == {b"empty", b"null"}
    assert kit.committed(published) == 4


def test_large_records_reach_the_dead_letters(published):
    nearly = os.urandom(2**20 - 200)
    with raw_producer(published) as producer:
        producer.send(published.topic("articles"), nearly, b"nearly").get()
    with raw_producer(published, compression_type="zstd") as producer:
        producer.send(published.topic("articles"), kit.article("over", body="a" * MAX_BYTES), b"over").get()
        producer.send(published.topic("articles"), b"a" * (broker.LARGEST_RECORD + 1), b"vast").get()
    kit.drain(published)
    found = {record.key: record for record in kit.records(published, "dead-letters")}
    assert found[b"nearly"].value == nearly
    assert dict(found[b"over"].headers)["reason"] == dict(found[None].headers)["reason"] == b"too-large"
    assert kit.committed(published) == 3


def test_a_score_too_large_for_its_topic_is_a_dead_letter_and_its_neighbours_are_not(published):
    with broker.admin(published) as admin:
        small = published.topic_prefix + "small"
        topic = {"num_partitions": broker.PARTITIONS, "configs": {"max.message.bytes": "2000"}}
        admin.create_topics({small: topic}, wait_for_metadata=True)
    settings = published.model_copy(update={"scores_topic": small})
    kit.send(settings, "articles", [kit.article(n, title="long " * (1000 if n == 7 else 1)) for n in range(30)], 0)
    kit.drain(settings)
    assert ids(settings) == {str(n) for n in range(30)} - {"7"}
    assert [record.key for record in kit.records(settings, "dead-letters")] == [b"7"]


def test_aborted_records_are_never_seen_and_markers_leave_no_lag(published):
    with raw_producer(published, transactional_id=published.topic_prefix) as producer:
        producer.init_transactions()
        for id, end in (("kept", producer.commit_transaction), ("aborted", producer.abort_transaction)):
            producer.begin_transaction()
            producer.send(published.topic("articles"), kit.article(id), partition=0).get()
            end()
    kit.until(lambda: kit.end_offsets(published, "articles") == 4)
    scorer = Scorer(published, kit.Event())
    scorer.run(drain=True)
    assert ids(published) == {"kept"}
    assert kit.committed(published) == 4
    assert scorer.metrics.registry.get_sample_value("copytaster_lag_records", {"role": "scorer"}) == 0


def test_scaling_one_three_one_under_load_loses_nothing_and_a_late_drain_waits(published):
    with kit.scoring(published), ThreadPoolExecutor() as pool:
        load = pool.submit(lambda: [(send_range(published, n, n + 100), time.sleep(0.2)) for n in range(0, 3000, 100)])
        with kit.scoring(published), kit.scoring(published):
            kit.until(lambda: len(kit.members(published)) == 3)
        load.result()
        send_range(published, 3000, 6000)
        kit.drain(published)
        assert kit.committed(published) == 6000
    assert ids(published) == {str(n) for n in range(6000)}
    assert kit.members(published) == set()


def test_stalled_inference_and_a_stalled_load_cost_no_article_and_cause_no_rebalance_loop(
    published, small_sets, monkeypatch
):
    class Stalls(Scorer):
        stall = 6

        def score(self, batch, sender):
            time.sleep(self.stall)
            self.stall = 0
            return super().score(batch, sender)

    monkeypatch.setattr(broker, "POLL_INTERVAL", 3)
    with kit.scoring(published, Stalls), kit.scoring(published) as other:
        kit.until(lambda: len(kit.members(published)) == 2)
        send_range(published, 0, 100)
        kit.until(lambda: kit.committed(published) == 100)
        time.sleep(3)
        settled = kit.until(lambda: len(members := kit.members(published)) == 2 and members)
        read = Store.read
        monkeypatch.setattr(Store, "read", lambda *arguments: time.sleep(6) or read(*arguments))
        Store(published).publish(small_sets[1])
        time.sleep(1)
        send_range(published, 100, 200)
        kit.until(lambda: kit.committed(published) == 200)
        assert other.sets.current.manifest == small_sets[0].manifest, "scoring did not wait for the load"
        kit.until(lambda: other.sets.current.manifest == small_sets[1].manifest)
        assert kit.members(published) == settled
    assert len(ids(published)) == 200


def test_a_30_second_outage_mid_batch_commits_nothing_logs_little_and_ends_well(
    published, services, small_sets, caplog
):
    class LosesBoth(Scorer):
        def score(self, batch, sender):
            answers = super().score(batch, sender)
            if not struck.is_set():
                for server in (services.kafka, services.redis):
                    server.process.kill()
                    server.process.wait()
                struck.set()
            return answers

        def run(self):
            self.metrics.confirmed = confirmed.extend
            super().run()

    struck, confirmed = kit.Event(), []
    Shelf(published.data_dir).add(small_sets[0], b"")
    send_range(published, 0, 50)
    with caplog.at_level(logging.INFO, "copytaster"), kit.scoring(published, LosesBoth):
        assert struck.wait(60)
        time.sleep(32)
        lines = [record for record in caplog.records if not record.name.startswith("kafka")]
        confirmed_meanwhile = list(confirmed)
        for server in (services.kafka, services.redis):
            server.start()
            server.wait_until_ready()
        assert confirmed_meanwhile == []
        kit.until(lambda: kit.committed(published) == 50, 120)  # with the set in hand: Redis is still empty
    assert 2 <= len(lines) <= 10
    assert len(ids(published)) == 50
    assert kit.records(published, "dead-letters") == []
    with kit.scoring(published) as newcomer:
        time.sleep(1)
        assert newcomer.sets.current is None
        Store(published).restore(Shelf(published.data_dir))
        kit.until(lambda: newcomer.sets.current)


def test_with_the_broker_paused_a_producer_holds_one_batch_and_then_gives_up(settings, services, monkeypatch):
    def endless():
        for n in range(10**6):
            if n == 500:
                stack.enter_context(paused(services.kafka))
            taken.append(n)
            yield Article(id=str(n), body="a" * 10_000)

    taken = []
    monkeypatch.setattr(broker, "PATIENCE", 1)
    with pytest.raises(Unavailable), ExitStack() as stack:
        produce(settings, endless())
    assert len(taken) < 1000


def test_sigterm_finishes_commits_and_leaves_and_100_swaps_level_off(published, small_sets, monkeypatch):
    def metric(name):
        text = urlopen(f"http://127.0.0.1:{settings.metrics_port}/metrics").read().decode()
        return float(re.search(rf"(?m)^{name}\S* (.*)", text)[1]), len(text.splitlines())

    settings, store, marks = published.model_copy(update={"metrics_port": free_port()}), Store(published), []
    quick = "import consumers.watcher as w, launcher.cli as c; w.INTERVAL = 0.02; c.main()"
    process = subprocess.Popen(
        [kit.COMMAND[0], "-c", quick, "score"], env=kit.environment(settings), stderr=subprocess.DEVNULL
    )
    try:
        kit.until(lambda: kit.members(settings))
        with broker.sender(settings) as sender:
            for swap in range(1, 101):
                own = small_sets[swap % 2]
                store.publish(ModelSet(own.manifest.model_copy(update={"number": swap + 1}), own.graphs))
                fresh = [kit.article(f"{swap}-{n}", website=f"{swap}-{n}.example") for n in range(10)]
                sender.send([broker.Outgoing(settings.topic("articles"), value, value) for value in fresh])
                kit.until(lambda swap=swap: metric("copytaster_model_set_loads_total")[0] > swap)
                if swap in (30, 100) and Path("/proc").exists():
                    marks.append(metric("process_resident_memory_bytes"))
        send_range(settings, 0, 20_000)
        process.terminate()
        assert process.wait(30) == 0
    finally:
        process.kill()
    assert kit.members(settings) == set()
    assert kit.committed(settings) == len(kit.scores(settings)) >= 990
    for (memory, series), (later_memory, later_series) in zip(marks, marks[1:], strict=False):  # noqa: RUF007
        assert later_memory < 1.15 * memory
        assert later_series == series


def test_dead_letters_are_listed_and_replayed_once_with_their_first_arrival(published, capsys):
    with raw_producer(published) as producer:
        record = json.dumps({"guid": "a", "headline": "Story"}).encode()
        producer.send(published.topic("articles"), record, b"a", timestamp_ms=int(1000 * (time.time() - 86400 * 2)))
    kit.drain(published)
    letters.show(published, json=True)
    (letter,) = map(json.loads, capsys.readouterr().out.splitlines())
    assert (letter["detail"], base64.b64decode(letter["value_base64"])) == ("id: it is missing", record)
    for _ in range(2):
        letters.replay(published)
    letters.show(published, json=False)
    assert capsys.readouterr().out.splitlines() == [
        "replayed 1 dead letters",
        "replayed 0 dead letters",
        "0 dead letters",
    ]
    kit.drain(published.model_copy(update={"fields": "id=guid,title=headline"}))
    (score,) = kit.scores(published)
    assert score["day"] == time.strftime("%Y-%m-%d", time.gmtime(int(letter["timestamp"]) / 1000))
