import json
import time
from datetime import datetime, timedelta

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import copytaster
from copytaster.errors import CopytasterError
from copytaster.logbook import Logbook
from copytaster.messages import Article, Label
from copytaster.shelf import Shelf
from copytaster.store import Store
from launcher import models
from launcher.explain import explain
from producers.files import produce
from tests import kit
from trainer.backtest import backtest, scratch_archive
from trainer.night import run_night
from trainer.paper import PaperLearner
from trainer.training import Training

EVE = kit.LAST_DAY - timedelta(days=1)


def night(settings, through=None):
    run_night(settings, time.time(), through)
    return Store(settings).current()


@pytest.mark.parametrize("model", ["default", "paper"])
def test_scores_from_kafka_equal_the_backtests_though_the_nights_ran_apart(settings, model):
    settings = settings.model_copy(update={"model": model, "attention_days": 2})
    messages = kit.newsroom(days=5, per_day=40)
    produce(settings, messages)
    night(settings, EVE - timedelta(days=1))
    night(settings, EVE)
    kit.drain(settings)
    streamed = {score["id"]: score for score in kit.scores(settings)}
    with scratch_archive(messages, settings) as archive:
        (judged,) = backtest(Training(settings, archive), 1)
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


def test_a_state_whose_net_had_other_tables_is_learned_again_from_the_archive(settings):
    settings = settings.model_copy(update={"model": "default"})
    produce(settings, kit.newsroom(days=3, per_day=40))
    first = night(settings)
    with np.load(path := Shelf(settings.data_dir).state(first)) as stored:
        older = {name: array for name, array in stored.items() if "subject" not in name}
    np.savez(path, **older)
    second = night(settings)
    assert second.split("-", 1) == ["0002", first.split("-", 1)[1]], "the same weights, under the next number"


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


def test_each_night_keeps_the_figures_of_the_scores_that_were_really_served(settings, capsys):
    produce(settings, kit.newsroom())
    serving = night(settings, EVE)
    kit.drain(settings)
    night(settings)
    served = [score for score in kit.scores(settings) if score["day"] == str(kit.LAST_DAY)]
    picks = {row["id"]: row["selected"] for row in kit.rows(kit.newsroom())}
    ((day, quality),) = Logbook.read(settings.data_dir).days.items()
    assert (day, quality.model_set) == (kit.LAST_DAY, serving)
    assert quality.auc == pytest.approx(roc_auc_score([picks[s["id"]] for s in served], [s["score"] for s in served]))
    models.quality(settings)
    assert f"{quality.auc:.3f}" in capsys.readouterr().out


@pytest.mark.parametrize(("factor", "cause"), [(-1, "ranks the latest"), (float("nan"), "not finite")])
def test_a_broken_candidate_is_not_published(settings, monkeypatch, factor, cause):
    def spoil(self, *arguments):
        learn(self, *arguments)
        self.net.wide.names.data *= factor

    produce(settings, kit.newsroom(per_day=150))
    good, learn = night(settings, EVE), PaperLearner.learn
    monkeypatch.setattr(PaperLearner, "learn", spoil)
    with pytest.raises(CopytasterError, match=f"not published.*{cause}"):
        night(settings)
    assert Store(settings).current() == Shelf(settings.data_dir).newest() == good


def test_explain_finds_an_article_in_the_archive_or_in_the_topic(settings, capsys):
    produce(settings, kit.newsroom())
    night(settings)
    produce(settings, [Article(id="fresh", title="Rally", category="crypto")])
    explain(settings, f"generated-{EVE}-1", None, None, json=False)
    assert "attention" in capsys.readouterr().out
    explain(settings, "fresh", None, None, json=True)
    (reason,) = json.loads(capsys.readouterr().out)["reasons"]
    assert (reason["kind"], reason["text"], reason["effect"] > 0) == ("category", "crypto", True)
