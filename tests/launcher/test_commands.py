import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from functools import partial

import httpx
import pytest

from copytaster import broker
from launcher.services import free_port
from producers.files import produce
from tests import kit
from tests.feeds import feed_server, rss
from trainer.night import run_night


def test_history_is_one_produce_and_one_train(settings, tmp_path):
    file = kit.write_jsonl(tmp_path / "history.jsonl", kit.newsroom())
    assert kit.run("topics", settings=settings).stdout == "all topics exist\n"
    assert kit.run("produce", file, settings=settings).stdout == "sent 240 articles and 240 labels\n"
    assert "is now current" in kit.run("train", settings=settings).stderr
    assert kit.run("score", "--drain", settings=settings).returncode == 0
    assert len(kit.scores(settings)) == 240


def test_a_backtest_prints_its_table_and_writes_its_scores(tmp_path):
    file, out = kit.write_jsonl(tmp_path / "history.jsonl", kit.newsroom()), tmp_path / "scores.csv"
    result = kit.run("backtest", file, "--model", "lr-meta", "--last-days", 2, "--scores", out)
    assert "AUC" in result.stdout and str(kit.LAST_DAY) in result.stdout
    header, *lines = out.read_text().splitlines()
    assert (header, len(lines)) == ("id,score", 120)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["topics", "--kafka-bootstrap-servers", "127.0.0.1:{port}"], "cannot reach Kafka at 127.0.0.1:{port}"),
        (["score", "--redis-url", "redis://:hunter2@127.0.0.1:{port}"], "cannot use Redis at 127.0.0.1:{port}"),
        (["score", "--topic-prefix", "absent."], "does not exist: run `copytaster topics`"),
        (["score", "--timezone", "Mars/Olympus"], "COPYTASTER_TIMEZONE"),
        (["produce", "absent.jsonl"], "absent.jsonl: No such file"),
    ],
)
def test_a_failure_is_one_line_that_names_the_cause(settings, words, cause):
    port = free_port()
    message = kit.one_line(kit.run(*(word.format(port=port) for word in words), settings=settings))
    assert cause.format(port=port) in message
    assert "hunter2" not in message


@contextlib.contextmanager
def in_own_group(*words, cwd, **variables):
    process = subprocess.Popen(
        [*kit.COMMAND, *map(str, words)],
        cwd=cwd,
        env=kit.environment() | {"PYTHONUNBUFFERED": "1"} | variables,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    )
    try:
        yield process
        process.wait(60)
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def read_until(process, marker):
    text = ""
    while marker not in text:
        line = process.stdout.readline()
        assert line, text
        text += line
    return text


def test_the_demo_ignores_a_configured_cluster_and_ctrl_c_leaves_nothing(tmp_path, vectors):
    elsewhere = f"127.0.0.1:{free_port()}"
    variables = {"COPYTASTER_KAFKA_BOOTSTRAP_SERVERS": elsewhere, "COPYTASTER_REDIS_URL": f"redis://{elsewhere}"}
    variables |= {"COPYTASTER_READER_VECTORS": vectors, "COPYTASTER_READER_MODEL": "xgboost"}
    with in_own_group(
        "demo", "--last-days", 2, "--model", "lr-meta", cwd=tmp_path, TMPDIR=str(tmp_path), **variables
    ) as demo:
        text = read_until(demo, "Ctrl-C")
        address = re.search(r"http://\S+", text)[0]
        kit.until(lambda: "<h1>Today" in (page := httpx.get(address).text) and "<progress" in page)
        os.killpg(demo.pid, signal.SIGINT)
    assert "generated newsroom" in text
    assert "for politics-reader" in text and "for a new reader" in text
    assert text.count("of 150 articles shortlisted") == 2
    assert not list(tmp_path.glob("copytaster*"))


def test_local_prints_its_settings_and_stops_its_children_on_sigterm(tmp_path):
    kafka, redis = free_port(), free_port()
    with in_own_group(
        "local", "--dir", tmp_path / "é x", "--kafka-port", kafka, "--redis-port", redis, cwd=tmp_path
    ) as local:
        ready, *lines = read_until(local, "REDIS_URL").splitlines()
        (tmp_path / ".env").write_text("\n".join(lines))
        assert kit.run("topics", cwd=tmp_path).stdout == "all topics exist\n"
        local.terminate()
    assert (ready, local.returncode) == ("ready", 0)


def test_a_newsroom_keeps_its_own_names_and_check_says_what_is_not_mapped(settings, tmp_path):
    names = {"articles_topic": settings.topic_prefix + "crawl", "scorer_group": settings.topic_prefix + "theirs"}
    theirs = settings.model_copy(update=names | {"fields": "id=guid,body=content,selected=picked"})
    broker.create_topics(theirs)
    produce(theirs, kit.newsroom())
    assert {"guid", "content"} < json.loads(kit.records(theirs, "articles")[0].value).keys()
    result = kit.run("check", "--fields", "id=guid,selected=picked", settings=theirs)
    assert result.returncode == 1
    assert "have no body: map it, as in COPYTASTER_FIELDS=body=content" in result.stdout
    assert "body 100%" in kit.run("check", settings=theirs).stdout
    run_night(theirs, time.time())
    result = kit.run("score", "--drain", "--fields", "id=guid", settings=theirs)
    assert "240 of 240 articles have no body" in result.stderr
    assert kit.committed(theirs) == 240


def test_run_goes_from_feeds_to_the_desk_and_keeps_its_picks_across_a_restart(tmp_path):
    with feed_server({"/rss": rss([{"title": "Council votes", "link": "https://ledger.example/1"}])}) as server:
        (tmp_path / "feeds.txt").write_text(server.url("/rss"))
        for view in ("shortlist", "picked"):
            with in_own_group("run", "feeds.txt", "--port", 0, "--metrics-port", 0, cwd=tmp_path) as run:
                address = read_until(run, "The desk is at").split()[-1]
                page = partial(httpx.get, address, params={"view": view}, timeout=30)
                (id,) = kit.until(lambda page=page: re.findall(r'data-id="(\w+)"', page().text))
                assert httpx.post(f"{address}decisions", json={"id": id, "selected": True}).json() == {"editor": True}
                run.terminate()
            assert run.returncode == 0
            shutil.rmtree(tmp_path / "copytaster-data/desk")  # so that the pick must come from Kafka
