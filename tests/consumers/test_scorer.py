import logging
from urllib.request import urlopen

import pytest

from consumers.scorer import Scorer
from copytaster.errors import CopytasterError
from copytaster.store import Store
from launcher.services import free_port
from tests import kit


def test_malformed_records_go_to_the_dead_letters_and_the_stream_goes_on(published):
    bad = [b'{"id": "x", "title": "\xff"}', b'{"id": "y", "tit', b"[]"]
    kit.send(published, "articles", [kit.article("first"), *bad, kit.article("last")], partition=0)
    kit.drain(published)
    assert [score["id"] for score in kit.scores(published)] == ["first", "last"]
    letters = {record.value: (record.key, dict(record.headers)) for record in kit.records(published, "dead-letters")}
    assert sorted(letters) == sorted(bad)
    key, headers = letters[b"[]"]
    assert (key, headers["reason"], headers["partition"], headers["offset"]) == (b"3", b"invalid", b"0", b"3")
    assert headers["topic"].decode() == published.topic("articles")
    assert kit.committed(published) == 5


def test_no_offset_is_committed_when_kafka_refuses_the_score(published):
    class Refused(Scorer):
        def score(self, batch, sender):
            return [answer._replace(key=None) for answer in super().score(batch, sender)]

    with kit.broker.admin(published) as admin:  # a compacted topic refuses a record without a key
        admin.create_topics({published.topic_prefix + "strict": {"configs": {"cleanup.policy": "compact"}}})
    strict = published.model_copy(update={"scores_topic": published.topic_prefix + "strict"})
    kit.send(published, "articles", [kit.article("a")])
    with pytest.raises(CopytasterError, match="refused"):
        Refused(strict, kit.Event()).run(drain=True)
    assert kit.committed(published) == 0
    kit.drain(published)
    assert [score["id"] for score in kit.scores(published)] == ["a"]


def test_it_waits_for_the_first_set_says_why_then_swaps_and_serves_metrics(settings, small_sets, caplog):
    settings = settings.model_copy(update={"metrics_port": free_port()})
    with caplog.at_level(logging.INFO, "consumers"), kit.scoring(settings) as scorer:
        kit.until(lambda: "waiting" in caplog.text and "copytaster train" in caplog.text)
        for count, model_set in enumerate(small_sets, 1):
            Store(settings).publish(model_set)
            kit.until(lambda: scorer.sets.current and scorer.sets.current.manifest == model_set.manifest)  # noqa: B023
            kit.send(settings, "articles", [kit.article(count)], partition=0)
            kit.until(lambda: len(kit.scores(settings)) == count)  # noqa: B023
        metrics = urlopen(f"http://127.0.0.1:{settings.metrics_port}/metrics").read().decode()
    assert [score["model_set"] for score in kit.scores(settings)] == [s.manifest.name for s in small_sets]
    assert 'copytaster_articles_scored_total{role="scorer"} 2.0' in metrics
    assert 'copytaster_model_set_loads_total{role="scorer"} 2.0' in metrics
