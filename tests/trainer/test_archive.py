"""The rules of time and labels."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copytaster.errors import CopytasterError
from copytaster.messages import Article, Label, Seen
from copytaster.settings import Settings
from tests import kit
from trainer.archive import open_archive
from trainer.backtest import scratch_archive

DAY = date(2026, 3, 2)
NOON = datetime(2026, 3, 2, 12, tzinfo=kit.UTC).timestamp()


@pytest.fixture
def archive(tmp_path):
    with open_archive(tmp_path, kit.UTC) as opened:
        yield opened


def arrive(archive, *messages, at=NOON):
    archive.take((message, at) for message in messages)
    archive.settle()


def picks(archive):
    return {verdict.id: verdict.picked for verdict in archive.verdicts(DAY) if verdict.judged}


def story(id, **fields):
    return Article(id=id, **{"title": "Story"} | fields)


def test_a_recrawl_corrects_the_text_and_keeps_the_day(archive):
    arrive(archive, story("a"), Label(id="a", selected=True))
    before = archive.days()[DAY]
    arrive(archive, story("a", title="Corrected"), at=NOON + 5 * 86400)
    assert list(archive.days()) == [DAY]
    assert archive.days()[DAY].digest != before.digest
    assert [article.title for article in archive.articles(DAY)] == ["Corrected"]


def test_a_repeat_changes_nothing(archive):
    arrive(archive, story("a"), story("b"), Label(id="a", selected=True))
    before = archive.days()
    arrive(archive, story("a"), story("b"), Label(id="a", selected=True), at=NOON + 86400)
    assert archive.days() == before
    assert before[DAY][:2] == (1, 1)


def test_a_label_may_come_before_its_article(archive):
    arrive(archive, Label(id="a", selected=True))
    arrive(archive, story("a"))
    assert archive.days()[DAY].picks == 1


def test_one_editors_pass_leaves_anothers_pick(archive):
    arrive(archive, story("a"), Label(id="a", selected=True, editor="day"))
    arrive(archive, Label(id="a", selected=False, editor="night"), at=NOON + 60)
    assert picks(archive) == {"a": True}
    arrive(archive, Label(id="a", selected=None, editor="day"), at=NOON + 120)
    assert picks(archive) == {"a": False}


def test_a_second_import_leaves_a_correction(archive):
    imported = Label(id="a", selected=False, decided_at="2026-03-02T08:00Z")
    arrive(archive, story("a"), imported)
    arrive(archive, Label(id="a", selected=True), at=NOON + 60)
    arrive(archive, story("a"), imported, at=NOON + 120)
    assert picks(archive) == {"a": True}


def test_on_a_day_with_seen_records_an_unseen_article_is_no_pass(archive):
    arrive(archive, *map(story, "abcd"), Label(id="a", selected=True), Label(id="b", selected=False))
    assert picks(archive) == {"a": True, "b": False, "c": False, "d": False}
    arrive(archive, Seen(id="c"))
    assert picks(archive) == {"a": True, "b": False, "c": False}


@given(st.permutations(range(5)), st.lists(st.sampled_from([True, False, None]), min_size=5, max_size=5))
def test_the_latest_decision_stands_in_whatever_order_they_come(order, choices):
    labels = [Label(id="a", selected=choices[n], decided_at=f"2026-03-02T0{n}:00") for n in order]
    with scratch_archive([story("a", crawled_at="2026-03-02T00:00"), *labels], Settings()) as archive:
        assert picks(archive) == {"a": choices[-1] is True}


def test_another_time_zone_is_refused_once_days_are_counted(archive, tmp_path):
    arrive(archive, story("a"))
    with pytest.raises(CopytasterError, match="counts days in UTC"), open_archive(tmp_path, ZoneInfo("Asia/Tokyo")):
        pass
