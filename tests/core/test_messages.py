import json
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copytaster.days import last_ended_day, moment
from copytaster.errors import BadRecord
from copytaster.fields import FIELDS, Fields
from copytaster.messages import Article, Label

TEXT = st.text(st.characters(codec="utf-8"), max_size=20)
ARTICLES = st.builds(
    Article,
    id=st.from_regex(r"[a-z0-9.]{1,8}", fullmatch=True),
    title=TEXT.filter(str.strip),
    body=st.none() | TEXT,
    authors=st.none() | st.lists(TEXT, max_size=3),
    crawled_at=st.none() | st.datetimes(timezones=st.none() | st.just(UTC)),
)
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "x"]), inner, max_size=2),
    max_leaves=4,
)
ZONES = st.sampled_from([ZoneInfo(name) for name in ("UTC", "Europe/Berlin", "America/Santiago", "Pacific/Kiritimati")])


@given(ARTICLES, st.sampled_from(["", "id=guid,body=content.html", "title=body,body=title"]))
def test_an_article_survives_its_topic_under_any_mapping(article, mapping):
    fields = Fields(mapping)
    assert dict(fields.decode(Article, fields.encode(article))) == dict(article)


@given(
    st.binary(max_size=20)
    | st.dictionaries(st.sampled_from(FIELDS), JSON).map(
        lambda row: json.dumps({"id": 1, "title": "t", "selected": True} | row).encode()
    )
)
def test_any_record_is_a_usable_message_or_a_bad_record(record):
    for kind in (Article, Label):
        with suppress(BadRecord):
            message = Fields().decode(kind, record)
            assert Fields().decode(kind, message.encode()) == message


def test_a_record_in_a_newsrooms_own_habits_is_read_like_a_row():
    record = {
        "guid": 7,
        "headline": "Cut \ud83d",
        "by": "A Bé; C Dee",
        "published_at": "soon",
        "crawled_at": "2 May 2026",
    }
    article = Fields("id=guid,title=headline,authors=by").decode(Article, json.dumps(record).encode())
    assert article == Article(id="7", title="Cut \ufffd", authors=["A Bé", "C Dee"], crawled_at=datetime(2026, 5, 2))


def test_a_label_without_a_decision_is_not_taken_for_one_taken_back():
    with pytest.raises(BadRecord, match="selected: it is missing"):
        Fields().decode(Label, b'{"id": 1, "picked": true}')


@given(st.datetimes(datetime(1990, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC)), ZONES)
def test_a_moment_falls_on_one_day_which_has_not_ended_yet(instant, zone):
    stated, unstated = moment(instant, instant.timestamp() + 86400, zone), moment(None, instant.timestamp(), zone)
    assert stated.date() == unstated.date() == last_ended_day(instant.timestamp(), zone) + timedelta(days=1)


@given(st.datetimes(timezones=st.none() | st.just(UTC)), ZONES)
def test_no_stated_time_puts_an_article_in_the_future_or_in_1970(stated, zone):
    assert 0 < moment(stated, 1.7e9, zone).timestamp() <= 1.7e9 + 3600


@pytest.mark.parametrize(("day", "hours"), [(date(2026, 3, 29), 23), (date(2026, 10, 25), 25)])
def test_days_on_which_the_clocks_change(day, hours):
    start = datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() - 86400
    days = [moment(None, start + 3600 * hour, ZoneInfo("Europe/Berlin")).date() for hour in range(72)]
    assert days.count(day) == hours
