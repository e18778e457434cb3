import json
import time
from datetime import UTC, datetime
from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from copytaster.errors import CopytasterError, Unavailable
from copytaster.logbook import FeedReport
from copytaster.store import Store
from producers import crawler
from producers.entries import canonical, read_entries
from producers.feedlist import read_feed_list
from tests import kit
from tests.feeds import feed_server, rss

STORY = {
    "title": "Council votes",
    "link": "https://www.ledger.example/a?id=1&utm_source=rss",
    "description": "<p>It did.</p>",
}
ATOM = b"""<feed xmlns="http://www.w3.org/2005/Atom"><title>Wire</title>
<entry><title>3 &lt; 5</title><id>tag:1</id>
<link href="/story"/><author><name>A Writer</name></author>
<content type="html">&lt;b>News&lt;/b> &amp;amp;quot;</content>
</entry></feed>"""


def poll(settings, server, *paths):
    crawler.crawl(settings, [server.url(path) for path in paths], Event(), once=True)
    return [json.loads(record.value) for record in sorted(kit.records(settings, "articles"), key=lambda r: r.timestamp)]


def test_later_polls_are_conditional_send_only_what_is_new_and_are_not_backlog(settings):
    with feed_server({"/feed": rss([STORY | {"pubDate": "Mon, 01 Jan 1601 00:00:00 GMT"}])}) as server:
        (first,) = poll(settings, server, "/feed")
        assert poll(settings, server, "/feed") == [first]
        retracked = STORY | {"link": "http://ledger.example/a/?fbclid=9&id=1#top"}
        server.feeds["/feed"] = rss([retracked, {"title": "Fresh", "link": "https://ledger.example/b"}])
        _, fresh = poll(settings, server, "/feed")
        server.feeds["/feed"] = rss([STORY | {"title": "Council votes no"}])
        *_, corrected = poll(settings, server, "/feed")
    assert [status for _, status in server.log] == [200, 304, 200, 200]
    assert (first["body"], first["website"], first["backlog"], fresh["backlog"]) == (
        "It did.",
        "ledger.example",
        True,
        None,
    )
    assert abs(datetime.fromisoformat(first["crawled_at"]) - datetime.now(UTC)).total_seconds() < 600
    assert (corrected["id"], corrected["title"]) == (first["id"], "Council votes no")


def test_a_bad_feed_costs_only_itself_is_reported_and_is_backed_off(settings, monkeypatch):
    monkeypatch.setattr(crawler, "TIME_LIMIT", 2)
    with feed_server({"/secret": rss([STORY])}) as unlisted:
        feeds = {
            "/chinese": rss([{"title": "央行宣布降准 𠮷", "link": "https://cn.example/1"}], "gb18030"),
            "/moved": "/atom",
            "/atom": ATOM,
            "/hangs": "hang",
            "/page": b"<html><body>Not a feed",
            "/vast": b" " * (crawler.SIZE_LIMIT + 1),
            "/away": unlisted.url("/secret"),
            "/circle": "/circle",
            "/gone": 410,
        }
        with feed_server(feeds) as server:
            articles = poll(settings, server, *(f"{path}?key=hunter2" for path in feeds.keys() - {"/atom"}))
    assert {article["title"] for article in articles} == {"央行宣布降准 𠮷", "3 < 5"}
    assert unlisted.log == []
    report = Store(settings).posted("feeds", FeedReport)
    errors = {failing.feed.rpartition("/")[2]: failing.error for failing in report.failing}
    causes = {
        "hangs": "no answer",
        "page": "not RSS",
        "vast": "over 16 MB",
        "away": "moved",
        "circle": "circle",
        "gone": "410",
    }
    assert errors.keys() == causes.keys() and all(cause in errors[name] for name, cause in causes.items())
    assert "hunter2" not in report.model_dump_json()
    with crawler.closing(crawler.sqlite3.connect(settings.data_dir / "crawler/feeds.sqlite")) as memory:
        pauses = {failures: due - time.time() for failures, due in memory.execute("SELECT failures, due FROM feeds")}
    assert pauses[0] < settings.poll_seconds < pauses[1]


def test_what_kafka_did_not_confirm_is_read_again(settings, monkeypatch):
    def down(_, messages):
        if messages:
            raise Unavailable("down")

    with feed_server({"/feed": rss([STORY])}) as server:
        with monkeypatch.context() as patch, pytest.raises(Unavailable):
            patch.setattr(crawler, "produce", down)
            poll(settings, server, "/feed")
        assert len(poll(settings, server, "/feed")) == 1


def test_atom_markup_relative_links_and_entries_that_share_a_link():
    (article,) = read_entries("https://user:pass@wire.example/atom", ATOM, "")
    assert (article.body, article.url, article.authors) == ('News "', "https://wire.example/story", ["A Writer"])
    live = rss([{"title": f"Update {n}", "link": "https://wire.example/live"} for n in range(3)])
    assert len({article.id for article in read_entries("https://wire.example/rss", live, "")}) == 3


def test_one_bad_byte_garbles_nothing_else():
    data = rss([{"title": "Café 中文"}, {"title": "Bad BYTE"}]).replace(b"BYTE", b"\xff")
    assert [a.title for a in read_entries("https://wire.example/rss", data, "")] == ["Café 中文", "Bad \ufffd"]


@given(st.permutations(["id=7", "page=2", "utm_campaign=x", "gclid=1"]), st.sampled_from(["http://", "https://www."]))
def test_tracking_and_spelling_do_not_change_an_address(parameters, start):
    assert canonical(f"{start}Wire.example/a/?{'&'.join(parameters)}#b") == "wire.example/a?id=7&page=2"


def test_a_list_is_text_or_opml_and_only_of_the_web(tmp_path):
    path, feeds = tmp_path / "feeds", ["https://a.example/rss", "http://b.example/?x=1&y=2"]
    opml = '<opml><body><outline><outline xmlUrl="{}"/><outline xmlUrl="{}"/></outline></body></opml>'
    for text in (
        "\ufeff# Ours\r\n{0}\r\n\r\n {1}  # theirs\n{0}".format(*feeds),
        opml.format(*feeds).replace("&", "&amp;"),
    ):
        path.write_text(text)
        assert read_feed_list(path) == feeds
    path.write_text(f"{feeds[0]}\n{(tmp_path / 'own.xml').as_uri()}")
    with pytest.raises(CopytasterError, match="feed 2 is not an address"):
        read_feed_list(path)
