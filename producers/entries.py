"""A feed's entries as articles."""

import io
import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import feedparser

from copytaster.errors import BadRecord, CopytasterError
from copytaster.messages import Article, parse
from copytaster.text import plain

TRACKING = re.compile(r"utm_.*|at_.*|mc_.*|ns_.*|.*clid|.*cmpid|cmp|ocid|ncid|smid|ito|ref|ref_src|spm|xtor|rss", re.I)
BODY_LIMIT = 100_000  # characters, which keeps any article within the limit of a message


def read_entries(feed: str, data: bytes, charset: str | None) -> list[Article]:
    """They have no `crawled_at` yet: a feed's own dates never decide the day."""
    # Given a stream, feedparser fetches nothing. Markup is taken out here, so it need not clean it.
    headers = {"content-type": "application/xml; charset=utf-8"}
    parsed = feedparser.parse(
        io.BytesIO(_in_utf8(data, charset)), response_headers=headers, sanitize_html=False, resolve_relative_uris=False
    )
    if not parsed.entries and (parsed.bozo or not parsed.get("version")):
        raise CopytasterError("it is not RSS or Atom")
    links, articles = Counter(entry.get("link") for entry in parsed.entries), []
    for entry in parsed.entries:
        with suppress(BadRecord, ValueError):  # an entry with no text, or whose link is no address
            articles.append(_article(feed, parsed.feed, entry, own_link=links[entry.get("link")] == 1))
    return articles


def _in_utf8(data: bytes, charset: str | None) -> bytes:
    """By the encoding that the feed states. feedparser would answer one bad byte by guessing another for all of it."""
    declared = re.match(rb"\W*<\?xml[^>]*encoding=[\"']([\w-]+)", data)
    name = (declared[1].decode() if declared else charset or "utf-8").lower()
    # Feeds that name these mean their larger successors, as browsers know.
    name = {"gb2312": "gb18030", "gbk": "gb18030", "iso-8859-1": "cp1252"}.get(name, name)
    return data.decode(name, "replace").lstrip("\ufeff \r\n").encode()


def _article(feed: str, channel: Any, entry: Any, own_link: bool) -> Article:
    parts = urlsplit(feed)
    home = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    link = urljoin(home, entry["link"].strip())[:4000] if entry.get("link") else None
    site = (urlsplit(link or home).hostname or "").removeprefix("www.")
    title = _text(entry.get("title"))[:1000]
    body = _text(
        max([entry.get("summary", ""), *(part.get("value", "") for part in entry.get("content", []))], key=len)
    )
    # Some feeds give every entry the same link, to a home page or a live blog.
    if link and own_link and canonical(link) != site:
        identity = canonical(link)
    else:
        identity = " ".join([site, entry.get("id") or title or body])
    published = None
    with suppress(ValueError):
        stated: Any = entry.get("published_parsed") or dict(entry).get("updated_parsed") or ()
        year, month, day, hour, minute, *_ = stated
        published = datetime(year, month, day, hour, minute, tzinfo=UTC)
    fields = {
        "id": blake2b(identity.encode(errors="replace"), digest_size=10).hexdigest(),
        "title": title or None,
        "body": body[:BODY_LIMIT] or None,
        "authors": [_text(author.get("name"))[:200] for author in entry.get("authors", [])[:200] if author.get("name")],
        "organization": _text(channel.get("title"))[:200] or None,
        "website": site,
        "category": next((_text(tag.get("term"))[:200] for tag in entry.get("tags", [])), None),
        "url": link,
        "published_at": published,
    }
    return parse(Article, fields)


def canonical(link: str) -> str:
    """The same for http and https, with or without www, a fragment or tracking parameters."""
    parts = urlsplit(link)
    query = urlencode(sorted(pair for pair in parse_qsl(parts.query, True) if not TRACKING.fullmatch(pair[0])))
    place = (parts.hostname or "").removeprefix("www.") + parts.path.rstrip("/")
    return f"{place}?{query}" if query else place


def _text(markup: str | None) -> str:
    return " ".join(plain(markup).split())
