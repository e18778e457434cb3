import json
import queue
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Event

import httpx
import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from consumers.desk.service import serve
from copytaster.errors import CopytasterError
from copytaster.messages import Article, Label, Score
from producers.files import produce
from tests import kit
from tests.feeds import feed_server, rss
from trainer.night import run_night

WIRE = (
    "The central bank cut its main rate by a quarter point on Tuesday, the first reduction in four years, saying that "
    "inflation had fallen faster than expected while hiring slowed. Two of nine members voted to hold. Markets now "
    "expect another cut before the winter, and mortgage lenders said that they would pass this one on within weeks."
)
CHINESE = "中国人民银行周二宣布，下调金融机构存款准备金率零点五个百分点，预计将向市场释放长期流动性约一万亿元。"
CHINESE += "央行表示，此举旨在支持实体经济发展，促进综合融资成本稳中有降。"


@contextmanager
def desk(settings, **changes):
    stop, addresses = Event(), queue.Queue()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(serve, settings.model_copy(update={"desk_port": 0} | changes), stop, addresses.put)
        running.add_done_callback(lambda _: addresses.put(None))
        try:
            with httpx.Client(base_url=addresses.get() or running.result(), timeout=30) as client:
                yield client
        finally:
            stop.set()
            running.result()


def listed(client, count=None, **query):
    def ids():
        return re.findall(r'data-id="([^"]*)"', client.get("/", params=query).text)

    if count is not None:
        kit.until(lambda: len(ids()) == count)
    return ids()


def crawl(settings, feed, folder):
    (folder / "feeds.txt").write_text(feed)
    assert kit.run("crawl", folder / "feeds.txt", "--once", settings=settings).returncode == 0


def labels(settings):
    return [json.loads(record.value) for record in sorted(kit.records(settings, "labels"), key=lambda r: r.timestamp)]


def headlines(page):
    return page.locator(".entries h2").all_inner_texts()


def test_from_a_feed_through_picks_by_keyboard_and_a_night_to_a_reordered_list(settings, page, tmp_path):
    def items(day):
        stories = [article for article in kit.newsroom(days=1, per_day=50, seed=day) if isinstance(article, Article)]
        return [
            {"title": a.title, "description": a.body, "link": f"{a.url}/{day}", "category": a.category} for a in stories
        ]

    settings, wanted = settings.model_copy(update={"model": "default"}), re.compile("Drought")
    with feed_server({"/rss": rss(items(0))}) as server, desk(settings) as client, kit.scoring(settings):
        page.goto(str(client.base_url))
        expect(page.locator(".empty")).to_contain_text("No articles yet")
        crawl(settings, server.url("/rss"), tmp_path)
        expect(page.locator(".aside")).to_contain_text("no model yet", timeout=20_000)
        time.sleep(1)
        page.reload()
        before = headlines(page)
        page.keyboard.press("p")
        page.keyboard.press("u")
        kit.until(lambda: [label["selected"] for label in labels(settings)] == [True, None])
        for headline in before:
            page.keyboard.press("p" if wanted.search(headline) else "x")
        picks = sum(bool(wanted.search(headline)) for headline in before)
        expect(page.locator(".entries .picked")).to_have_count(picks)
        expect(page.locator(".entries .passed")).to_have_count(len(before) - picks)
        kit.until(lambda: kit.records(settings, "seen"))
        assert picks >= 3 and not all(map(wanted.search, before[:picks]))

        run_night(settings, time.time() + 86400)
        server.feeds["/rss"] = rss(items(1))
        crawl(settings, server.url("/rss"), tmp_path)
        kit.until(lambda: len(kit.scores(settings)) == 100)
        time.sleep(2)
        page.reload()
        after = [bool(wanted.search(headline)) for headline in headlines(page)]
        assert sum(after) > picks and all(after[: sum(after)]), "new stories of the picked kind lead the list too"
        page.keyboard.press("w")
        expect(page.locator(".current .why .up").first).to_be_visible()


def test_copies_are_one_entry_repeats_show_once_and_all_can_be_rebuilt(settings):
    wire = [
        Article(
            id=f"wire{n}",
            title=f"Rates cut | Site {n}",
            website=f"{n}.example",
            body=f"CITY (Wire) - {WIRE} Read more at site {n}.",
        )
        for n in range(10)
    ]
    chinese = [
        Article(id=f"cn{n}", title="央行降准", organization=source, body=f"{source}电，{CHINESE}")
        for n, source in enumerate(["甲社", "乙报网站"])
    ]
    other = Article(
        id="other", title="Rates on hold", body="The central bank kept its main rate on Tuesday, as expected."
    )
    filings = [
        Article(id=f"ipo{n}", title=f"{name}递表", body=f"{name}{CHINESE[::-1]}", website="wire.example")
        for n, name in enumerate("甲乙")
    ]
    produce(settings, [*wire, *chinese, *filings, other, other, Label(id="wire7", selected=True, editor="night")])
    for _ in range(2):
        with desk(settings) as client:
            kit.until(lambda: listed(client, view="picked") == ["wire7"] and "9 more copies" in client.get("/").text)
            assert sorted(id[:2] for id in listed(client, 5)) == ["cn", "ip", "ip", "ot", "wi"]
            assert listed(client, q="MORTG lenders") == ["wire7"]
            assert [id[:2] for id in listed(client, q="降准")] == ["cn"]
            assert listed(client, q='" OR * NEAR(') == []
        shutil.rmtree(settings.data_dir / "desk")


def test_the_audit_sample_stands_among_the_shortlist_and_the_rest_is_a_click_away(settings):
    today, scores = datetime.now(UTC).date(), []
    for id, score, audit in [("high", 0.9, None), ("fair", 0.5, None), ("audited", 0.01, 0.05), ("low", 0.02, None)]:
        produce(settings, [Article(id=id, title=id)])
        facts = {"title": id, "url": None, "day": today, "learning": False, "model_set": "", "trained_through": today}
        scores.append(Score(id=id, score=score, shortlisted=score > 0.1, audit=audit, attention={}, **facts).encode())
    kit.send(settings, "scores", scores, partition=0)
    with desk(settings) as client:
        assert listed(client, 1, view="rest") == ["low"]
        shortlist = listed(client, 3)
        assert shortlist.index("high") < shortlist.index("fair") and shortlist[-1] != "audited"


def test_markup_and_script_links_stay_text_and_editors_see_each_other(settings, page):
    script = "document.title='ran'"
    odd = Article(
        id='"><script>' + script + "</script>",
        title=f'3 < 5 <x onclick="{script}">y</x><img src=x onerror="{script}">',
        url=f"JavaScript:{script}",
        organization="<blink>Wire</blink>",
    )
    produce(settings, [odd])
    with desk(settings) as client:
        listed(client, 1)
        page.goto(str(client.base_url))
        assert headlines(page) == [f'3 < 5 <x onclick="{script}">y</x>']
        assert page.locator(".entries :is(a, img, script, x, blink)").count() == 0
        client.post("/decisions", json={"id": odd.id, "selected": True}, headers={"cookie": "editor=<i>'Night"})
        expect(page.locator(".standing")).to_have_text("Picked by <i>'Night")
        page.reload()
        page.keyboard.press("o")
        page.keyboard.press("x")
        expect(page.locator(".standing")).to_have_text("Picked by <i>'Night · Passed by you")
        assert page.title() != "ran"


def test_another_site_can_neither_decide_nor_read(settings, page):
    produce(settings, [Article(id="a", title="Story")])
    decision = {"id": "a", "selected": True}
    with desk(settings) as client, feed_server({"/": b"<html xmlns='http://www.w3.org/1999/xhtml'/>"}) as other:
        listed(client, 1)
        page.goto(other.url("/"))
        with page.expect_response("**/decisions") as answer:
            page.evaluate(
                "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body}).catch(() => {})",
                [f"{client.base_url}decisions", json.dumps(decision)],
            )
        assert answer.value.status == 403
        for headers in ({"origin": other.url("")}, {"sec-fetch-site": "cross-site"}, {"host": "rebound.example"}):
            assert client.post("/decisions", json=decision, headers=headers).status_code == 403
        assert client.get("/", headers={"host": "rebound.example"}).status_code == 403
    assert labels(settings) == []


def test_any_other_address_needs_a_password_or_a_proxy(settings):
    with pytest.raises(CopytasterError, match="without authentication"), desk(settings, desk_host="0.0.0.0"):
        pass
    produce(settings, [Article(id="a", title="Story")])
    with desk(settings, desk_password=SecretStr("sésame")) as client:
        for auth in (None, ("day", "wrong"), ("day", "")):
            assert {client.get(path, auth=auth).status_code for path in ("/", "/model", "/why?id=a")} == {401}
            assert client.post("/decisions", json={"id": "a", "selected": True}, auth=auth).status_code == 401
        client.auth = ("day", "sésame")
        listed(client, 1)
        assert client.post("/decisions", json={"id": "a", "selected": True}).json() == {"day": True}
    for proxies, status in (("127.0.0.1", 200), ("127.0.0.2", 403)):
        with desk(settings, desk_proxy_header="x-user", desk_proxies=proxies) as client:
            assert client.get("/", headers={"x-user": "night", "x-forwarded-for": proxies}).status_code == status
            assert client.get("/").status_code == 403


def test_a_decision_is_not_shown_as_made_while_kafka_is_down(settings, services, page):
    produce(settings, [Article(id="a", title="Story")])
    with desk(settings) as client:
        listed(client, 1)
        page.goto(str(client.base_url))
        services.kafka.process.send_signal(signal.SIGSTOP)
        try:
            page.keyboard.press("p")
            expect(page.locator("#notice")).to_contain_text("Not saved", timeout=30_000)
            assert page.locator(".picked").count() == 0
        finally:
            services.kafka.process.send_signal(signal.SIGCONT)
        kit.until(lambda: kit.end_offsets(settings, "articles") == 1)
        time.sleep(3)
        page.keyboard.press("p")
        expect(page.locator(".picked")).to_have_count(1, timeout=30_000)
        expect(page.locator("#notice")).to_be_hidden()
    assert labels(settings)[-1]["selected"] is True


def test_the_second_page_shows_quality_age_and_failing_feeds(settings, tmp_path):
    produce(settings, kit.newsroom())
    run_night(settings, time.time(), kit.LAST_DAY.replace(day=18))
    kit.drain(settings)
    run_night(settings, time.time())
    with feed_server({}) as server:
        crawl(settings, server.url("/gone"), tmp_path)
    with desk(settings) as client:
        text = client.get("/model").text
    assert all(part in text for part in ("unverified", "days old", "1 of 1 feeds failing", "HTTP 404", "<svg"))
