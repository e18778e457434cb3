import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import count
from queue import Queue
from threading import Event

import httpx
import numpy as np
import pytest
import redis
from pydantic import SecretStr

from consumers.reader.service import serve
from copytaster.messages import Article, Impression, Label
from copytaster.modelset import ReaderManifest
from copytaster.reader.histories import Histories
from copytaster.reader.logs import reader_key
from copytaster.reader.ranker import unpack
from copytaster.shelf import Shelf
from copytaster.store import Store
from launcher import reader
from launcher.newsroom import readers
from producers.files import produce
from tests import kit
from trainer.night import run_night
from trainer.reader.impressions import open_impressions


@contextmanager
def ranking(settings, **changes):
    stop, address = Event(), Queue()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(serve, settings.model_copy(update={"reader_port": 0, **changes}), stop, address.put)
        try:
            with httpx.Client(base_url=address.get(timeout=30)) as client:
                kit.until(lambda: client.post("/rank", json={}).status_code != 503)
                yield client
        finally:
            stop.set()
            running.result()


def ask(client, **question):
    answer = client.post("/rank", json=question).raise_for_status().json()
    return [article["id"] for article in answer["articles"]], answer["model_set"]


def test_without_a_model_the_pool_follows_the_picks_by_freshness_and_popularity(settings):
    now = datetime.now(kit.UTC)
    ages = {"old": 100, "yesterday": 24, "morning": 3, "new": 0}
    produce(settings, [Article(id=id, title=f"<b>{id}</b>") for id in [*ages, "passed"]])
    produce(settings, [Label(id=id, selected=True, decided_at=now - timedelta(hours=age)) for id, age in ages.items()])
    with ranking(settings) as client:
        assert ask(client, user="stranger") == (["new", "morning", "yesterday"], None)
        assert client.post("/rank", json={"limit": 1}).json()["articles"][0]["title"] == "new"
        produce(settings, [Impression(id="1", user=user, shown=["new"], clicked=["morning"]) for user in "abc"])
        kit.until(lambda: ask(client)[0] == ["morning", "new", "yesterday"])
        produce(settings, [Impression(id="2", user="a", clicked=["yesterday"])] * 50)
        produce(settings, [Label(id="morning", selected=False, editor="other"), Label(id="new", selected=None)])
        kit.until(lambda: ask(client)[0] == ["morning", "yesterday"])
        assert ask(client, candidates=["passed", "yesterday"])[0] == ["yesterday", "passed"]
        for question, named in (({"candidates": ["nowhere"]}, "nowhere"), ({"limit": 0}, "limit"), ({"usr": 1}, "usr")):
            refusal = client.post("/rank", json=question)
            assert (refusal.status_code, named in refusal.text) == (422, True)
        assert "/rank" in client.get("/openapi.json").json()["paths"]


def test_it_has_the_desks_rule_on_addresses(settings):
    assert "READER_PASSWORD" in kit.one_line(kit.run("reader", "serve", "--host", "0.0.0.0", settings=settings))
    with ranking(settings, reader_password=SecretStr("sesame")) as client:
        assert client.post("/rank", json={}, auth=("site", "wrong")).status_code == 401
        client.auth = ("site", "sesame")
        kit.until(lambda: client.post("/rank", json={}).is_success)


@pytest.fixture
def newsroom(settings, vectors):
    messages = kit.newsroom(days=8, per_day=80)
    picked = {message.id for message in messages if isinstance(message, Label) and message.selected}
    picks = [message for message in messages if isinstance(message, Article) and message.id in picked]
    produce(settings, messages + (impressions := readers(picks)))
    return settings.model_copy(update={"reader_vectors": vectors, "threads": 1}), picks, impressions


def as_mind(folder, picks, impressions):
    folder.mkdir()
    rows = (f"{pick.id}\t{pick.category}\t\t{pick.title}\t{pick.body}\n" for pick in picks)
    (folder / "news.tsv").write_text("".join(rows))
    with (folder / "behaviors.tsv").open("w") as file:
        for own in impressions:
            shown = " ".join(f"{id}-{int(id in own.clicked)}" for id in own.shown)
            print(own.id, own.user, own.time.isoformat(), "", shown, sep="\t", file=file)
    return folder


def test_a_night_is_swapped_in_and_ranks_as_predict_live_does_also_after_redis_is_emptied(newsroom, tmp_path):
    settings, picks, impressions = newsroom
    users = sorted({own.user for own in impressions if own.clicked})[::9]
    when, ids = impressions[-1].time + timedelta(minutes=5), [pick.id for pick in picks[-25:]]
    questions = [Impression(id=user, user=user, time=when, shown=ids) for user in users]
    kit.send(settings, "impressions", [b'{"id": "1", "shown": ["a"]}'])
    with ranking(settings) as client:
        assert ask(client, user=users[0])[1] is None
        run_night(settings, time.time())
        name = kit.until(lambda: ask(client, user=users[0])[1])
        run_night(settings, time.time())
        assert Shelf(settings.data_dir, ReaderManifest).names() == [name]
        assert [dict(letter.headers)["detail"] for letter in kit.records(settings, "dead-letters")] == [
            b"user: it is missing"
        ]
        log = as_mind(tmp_path / "log", picks, impressions + questions)
        reader.predict(settings, settings.data_dir, log, out := tmp_path / "prediction.txt", live=True)
        predicted = dict(line.split() for line in out.read_text().splitlines())
        expected = [([ids[n] for n in np.argsort(json.loads(predicted[user]))], name) for user in users]

        def served():
            return [ask(client, user=user, candidates=ids, time=when.isoformat()) for user in users]

        assert served() == expected
        sections = {pick.id: pick.category for pick in picks}
        offered = [(user, order) for user, (order, _) in zip(users, expected, strict=True)]
        tops = [user.startswith(sections[o[0]]) for user, o in offered if any(user.startswith(sections[i]) for i in o)]
        assert np.mean(tops) > 0.6
        cache = redis.Redis.from_url(settings.redis_url.get_secret_value())
        cache.delete(*cache.keys(f"{settings.topic_prefix}*"))
        kit.until(lambda: served() == expected)


def test_a_forgotten_reader_is_erased_and_no_replay_brings_them_back(newsroom):
    settings, _, impressions = newsroom
    settings = settings.model_copy(update={"reader_model": "lstur", "reader_refit": False})
    user, other = list(dict.fromkeys(own.user for own in impressions if own.clicked))[:2]
    key, shelf = reader_key(user), Shelf(settings.data_dir, ReaderManifest)
    cache, store = redis.Redis.from_url(settings.redis_url.get_secret_value()), Store(settings, kind=ReaderManifest)

    def traces():
        sets = [store.read(store.current()), *map(shelf.read, shelf.names())]
        with open_impressions(settings) as database:
            archived = database.execute("SELECT count(*) FROM impressions WHERE reader = ?", [key]).fetchone()[0]
        modelled = any(key in unpack(own.graphs["readers.npz"])["keys"] for own in sets)
        return bool(cache.keys(f"{settings.topic_prefix}*{key}*")), bool(archived), modelled

    run_night(settings, time.time())
    with ranking(settings) as client:
        assert ask(client, user=user)[1] and traces() == (True, True, True)
        assert kit.run("reader", "forget", user, settings=settings).returncode == 0
        assert ask(client, user=user)[1] is None and traces() == (False, False, False)
        assert len(cache.keys(f"{settings.topic_prefix}reader-set:*")) == 1
    cache.delete(*cache.keys(f"{settings.topic_prefix}*"))
    (settings.data_dir / "archive/impressions.sqlite").unlink()
    produce(settings, impressions)
    run_night(settings, time.time())
    with ranking(settings) as client:
        assert ask(client, user=other)[1] and traces() == (False, False, False)


def test_an_impression_in_the_dead_letters_is_replayed_to_its_topic(settings):
    kit.send(settings, "impressions", [b'{"id": "1"}'])
    run_night(settings, time.time())
    assert kit.run("dead-letters", "replay", settings=settings).stdout == "replayed 1 dead letters\n"
    assert kit.end_offsets(settings, "impressions") == 2


def test_redis_emptied_during_the_first_reading_starts_it_again(settings, monkeypatch):
    produce(settings, [Impression(id="1", user=f"user{n}", clicked=["a"]) for n in range(30)])
    cache, add, batches = redis.Redis.from_url(settings.redis_url.get_secret_value()), Histories.add, count()

    def add_and_lose_the_first(histories, clicks):
        pasts = add(histories, clicks)
        if clicks and next(batches) == 0:
            cache.delete(*cache.keys(f"{settings.topic_prefix}*"))
        return pasts

    monkeypatch.setattr("copytaster.consume.BATCH", 5)
    monkeypatch.setattr(Histories, "add", add_and_lose_the_first)
    with ranking(settings):
        assert all(Histories(settings).before(reader_key(f"user{n}"), time.time()) for n in range(30))
