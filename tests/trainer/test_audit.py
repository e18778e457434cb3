import numpy as np
import pytest

from copytaster.messages import Article, Label, Seen
from copytaster.modelset import ModelSet
from copytaster.settings import Settings
from copytaster.taster import Taster
from tests import kit
from trainer.archive import Verdict
from trainer.audit import estimate_recall, stands_for
from trainer.backtest import scratch_archive


def verdict(picked=False, judged=True, shortlisted=False, audit=None):
    return Verdict("", 0, picked and judged, False, judged, 0.5, shortlisted, audit, "")


def test_the_sample_is_drawn_by_id_from_the_news_below_the_threshold(small_sets):
    manifest = small_sets[0].manifest.model_copy(update={"threshold": 0.99})
    taster = Taster(ModelSet(manifest, small_sets[0].graphs), kit.UTC, audit_share=0.05)
    articles = [Article(id=str(n), title="Story") for n in range(4000)]
    audits = [score.audit for score in taster.score(articles)]
    assert set(audits) == {None, 0.05} and audits.count(0.05) == pytest.approx(200, abs=45)
    assert [score.audit for score in taster.score(articles[::-1])] == audits[::-1]
    assert not any(score.audit for score in taster.score(articles, [1e9] * len(articles)))


def test_an_audited_article_stands_for_those_that_nobody_saw():
    day = [verdict(shortlisted=True), verdict(audit=0.05), verdict(judged=False)]
    assert stands_for(day) == [1, 20, 0]
    assert stands_for([*day, verdict()]) == [1, 10.5, 0, 1]
    assert stands_for([*day[:2], verdict()]) == [1, 1, 1]


def test_the_interval_holds_the_true_recall_and_needs_seen_records():
    random, held = np.random.default_rng(0), 0
    for _ in range(100):
        picks, audited = random.random(2000) < 0.015, random.random(2000) < 0.05
        day = [verdict(True, shortlisted=True)] * 200
        day += [
            verdict(pick, seen, audit=0.05 if seen else None)
            for pick, seen in zip(picks.tolist(), audited.tolist(), strict=True)
        ]
        low, high = estimate_recall([day], watched=True).interval
        held += low <= 200 / (200 + picks.sum()) <= high and high - low < 0.4
    assert held >= 93
    assert estimate_recall([day], watched=False).interval is None


def test_backlog_is_no_pass_unless_an_editor_saw_it():
    articles = [Article(id=id, title="Story", backlog=id != "new") for id in ("new", "old", "picked")]
    for seen, judged in (([], ["new", "picked"]), ([Seen(id="old")], ["old", "picked"])):
        with scratch_archive([*articles, Label(id="picked", selected=True), *seen], Settings()) as archive:
            (day,) = archive.days()
            assert [own.id for own in archive.verdicts(day) if own.judged] == judged
