import time
from datetime import datetime, timedelta

import pytest

import copytaster
from copytaster.errors import CopytasterError
from copytaster.messages import Article, Label
from copytaster.shelf import Shelf
from copytaster.store import Store
from launcher import models
from producers.files import produce
from tests import kit
from trainer.backtest import backtest, scratch_archive
from trainer.night import run_night

EVE = kit.LAST_DAY - timedelta(days=1)


def night(settings, through=None):
    run_night(settings, time.time(), through)
    return Store(settings).current()


@pytest.mark.parametrize("model", ["paper"])
def test_scores_from_kafka_equal_the_backtests_though_the_nights_ran_apart(settings, model):
    settings = settings.model_copy(update={"model": model, "attention_days": 2})
    messages = kit.newsroom(days=5, per_day=40)
    produce(settings, messages)
    night(settings, EVE - timedelta(days=1))
    night(settings, EVE)
    kit.drain(settings)
    streamed = {score["id"]: score for score in kit.scores(settings)}
    with scratch_archive(messages, settings) as archive:
        (judged,) = backtest(archive, settings, 1)
    assert len(streamed) == 200
    assert [streamed[score.id]["score"] for score in judged.scores] == pytest.approx(judged.column("score"), abs=1e-6)
    assert {score["day"] for score in streamed.values() if score["shortlisted"]} == {
        str(kit.LAST_DAY - timedelta(days=age)) for age in range(4)
    }, "history more than two days older than the set is never shortlisted"


def test_a_second_run_trains_nothing(settings):
    produce(settings, kit.newsroom())
    first = night(settings)
    produce(settings, kit.newsroom())
    assert night(settings) == first
    assert Shelf(settings.data_dir).names() == [first]


def test_a_late_pick_is_learned_at_the_next_run(settings):
    messages = kit.newsroom()
    produce(settings, messages)
    night(settings)
    sport = [m for m in messages if isinstance(m, Article) and m.category == "sport" and m.crawled_at.date() < EVE]
    before = copytaster.load(settings.data_dir).score(sport)
    produce(settings, [Label(id=article.id, selected=True) for article in sport])
    night(settings)
    after = copytaster.load(settings.data_dir).score(sport)
    assert all(new.score > old.score for new, old in zip(after, before, strict=True))
    assert after[0].trained_through == kit.LAST_DAY


def test_a_day_without_picks_or_that_has_not_ended_teaches_nothing(settings):
    today = datetime.now(kit.UTC)
    holiday = Article(id="holiday", title="Quiet", crawled_at=today - timedelta(days=3))
    produce(settings, [*kit.newsroom(), holiday, Article(id="now", title="Now"), Label(id="now", selected=True)])
    run_night(settings, today.timestamp())
    assert copytaster.load(settings.data_dir).manifest.trained_through == kit.LAST_DAY
    with pytest.raises(CopytasterError, match="has not ended"):
        run_night(settings, today.timestamp(), today.date())


def test_a_rollback_outlasts_the_next_night_until_it_is_unpinned(settings, capsys):
    produce(settings, kit.newsroom())
    first = night(settings, EVE - timedelta(days=1))
    night(settings, EVE)
    models.rollback(settings, None)
    assert night(settings) == first
    models.show(settings)
    assert "current, pinned" in next(line for line in capsys.readouterr().out.splitlines()[1:] if first in line)
    models.unpin(settings)
    assert Store(settings).current().startswith(f"0003-lr-meta-{kit.LAST_DAY}")
