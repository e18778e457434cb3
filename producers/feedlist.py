"""The list of feeds: one address a line, or OPML."""

from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

from copytaster.errors import CopytasterError


def read_feed_list(path: Path) -> list[str]:
    data = path.read_bytes()
    try:
        if data.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
            outlines = ElementTree.fromstring(data.strip()).iter("outline")
            lines = [url for outline in outlines for name, url in outline.items() if name.lower() == "xmlurl"]
        else:
            lines = [line for line in data.decode("utf-8-sig").splitlines() if not line.lstrip().startswith("#")]
    except (ElementTree.ParseError, ValueError) as error:
        raise CopytasterError(f"{path} is neither OPML nor a list in UTF-8: {error}") from None
    feeds = list(dict.fromkeys(line.split()[0] for line in lines if line.strip()))
    for number, feed in enumerate(feeds, 1):
        try:
            parts = urlsplit(feed)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise CopytasterError(f"{path}: feed {number} is not an address that starts with http:// or https://")
    if not feeds:
        raise CopytasterError(f"{path} lists no feeds")
    return feeds


def shown(feed: str) -> str:
    """Without the login and the query, where paid feeds keep their keys."""
    parts = urlsplit(feed)
    return parts.netloc.rpartition("@")[2] + parts.path
