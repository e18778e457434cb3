"""One plain form for text, whether it came as HTML or not, composed or decomposed."""

import html
import re
import unicodedata

_INLINE = "a|abbr|b|big|cite|code|del|em|font|i|ins|mark|q|s|small|span|strong|sub|sup|time|tt|u|wbr"
_BLOCK = (
    "article|aside|audio|blockquote|body|br|button|caption|center|col|colgroup|dd|details|div|dl|dt|figcaption|figure|"
    "footer|form|h[1-6]|head|header|hr|html|iframe|img|input|label|li|link|main|meta|nav|noscript|ol|p|path|picture|"
    "pre|section|source|summary|svg|table|tbody|td|tfoot|th|thead|title|tr|ul|video"
)
# Only HTML's own tags count, and attributes need a value, so that "a<b and c>d" stays text.
_ATTRIBUTES = r"(?:\s[^<>=]*+=[^<>]*+)?\s*/?>"
_HIDDEN = re.compile(r"<(script|style)\b[^<>]*+>.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)|<!doctype[^<>]*+>", re.I | re.S)
_INLINE_TAG = re.compile(rf"</?(?:{_INLINE}){_ATTRIBUTES}", re.I)
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCK}){_ATTRIBUTES}", re.I)
# With its semicolon only: "R&D" and "?a=1&copy=2" are text.
_ENTITY = re.compile(r"&(?:[A-Za-z][A-Za-z0-9]{1,31}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});")
_ESCAPE_DEPTH = 4  # feeds escape their markup once or twice over


def plain(text: str | None) -> str:
    text = text or ""
    for _ in range(_ESCAPE_DEPTH) if "<" in text or "&" in text else ():
        if "<" in text:
            text = _BLOCK_TAG.sub(" ", _INLINE_TAG.sub("", _HIDDEN.sub(" ", text)))
        if "&" not in text:
            break
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return unicodedata.normalize("NFC", text)
