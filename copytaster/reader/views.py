"""An article as the views that the reader models take."""

import re
from collections import Counter
from collections.abc import Sequence
from zlib import crc32

import numpy as np
from tokenizers import Tokenizer

from copytaster.features import Array, Inputs
from copytaster.messages import Article
from copytaster.text import plain
from copytaster.tokens import UNSPACED

VIEWS = {"T": "title", "A": "abstract", "B": "body", "E": "entities", "C": "category", "S": "subcategory"}
TOKENS = {"title": 48, "abstract": 80, "body": 480, "entities": 48}  # at most, in each view that is text
LABELS, LABEL_ROWS = ("category", "subcategory"), 2**12
ABSTRACT_WORDS, BODY_WORDS, TEXT_LIMIT = 40, 300, 20_000

_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")


def opening(text: str, words: int) -> str:
    found = [word for _, word in zip(range(words), _WORD.finditer(text), strict=False)]
    return text[: found[-1].end()] if found else ""


def summary(text: str) -> str:
    """The sentences richest in the text's own frequent words, in their order: a third of a long text."""
    sentences = [(own, _WORD.findall(own.lower())) for own in _SENTENCE_END.split(text) if own.strip()]
    counts = Counter(word for _, words in sentences for word in words)
    # In any language the shortest words are the commonest, and say the least.
    worth = [sum(counts[w] for w in set(words) if len(w.encode()) > 4) / len(words) ** 0.5 for _, words in sentences]
    room, kept = min(max(counts.total() // 3, BODY_WORDS // 3), BODY_WORDS), []
    for place in sorted(range(len(sentences)), key=lambda place: -worth[place]):
        if room > 0:
            kept.append(place)
            room -= len(sentences[place][1])
    return opening(" ".join(sentences[place][0] for place in sorted(kept)), BODY_WORDS)


def _text(article: Article, view: str) -> str:
    if view == "entities":
        return ", ".join(article.entities or ())[:1000]
    if view == "title":
        return plain(article.title)[:1000]
    if view == "abstract":
        return opening(plain(article.abstract or article.body)[:2000], ABSTRACT_WORDS)
    return summary(plain(article.body)[:TEXT_LIMIT])


class Views:
    def __init__(self, tokenizer: bytes, letters: str) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer.decode()).compile()
        self._texts = [view for letter, view in VIEWS.items() if letter in letters and view in TOKENS]

    def ends(self) -> list[int]:
        """The tokens that the tokenizer's own model expects around a text."""
        return self._tokenizer.encode("", padding=None, truncation=None).ids

    def of(self, articles: Sequence[Article]) -> Inputs:
        """A row for each article. 0 stands for nothing."""
        views = {name: np.array([_label(name, getattr(own, name)) for own in articles], np.int64) for name in LABELS}
        for view in self._texts:
            views[view] = np.zeros((len(articles), TOKENS[view]), np.int32)
            for row, article in zip(views[view], articles, strict=True):
                text = " ".join(_text(article, view).split())
                ids = self._tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None).ids
                row[: len(ids)] = [id + 1 for id in ids[: len(row)]]
        return views


def _label(view: str, value: str | None) -> int:
    return crc32(f"{view}: {value.strip().casefold()}".encode()) % (LABEL_ROWS - 1) + 1 if value else 0


def labels_of(views: Inputs) -> Array:
    return np.stack([views[name] for name in LABELS], 1)


def batch(views: Inputs, rows: Array) -> Inputs:
    """Some articles' views, in which a token is a place in "words". So each distinct word is projected only once."""
    taken = {name: array[rows] for name, array in views.items()}
    texts = {name: trimmed(array) for name, array in taken.items() if name in TOKENS}
    words, places = distinct(np.concatenate([[0], *(array.ravel() for array in texts.values())]))
    return taken | {name: places[array] for name, array in texts.items()} | {"words": words}


def trimmed(padded: Array) -> Array:
    return padded[:, : max(padded.any(0).sum(), 2)]


def distinct(values: Array) -> tuple[Array, Array]:
    """The distinct values, and a table of each one's place among them."""
    present = np.zeros(values.max() + 1, bool)
    present[values] = True
    return np.flatnonzero(present), present.cumsum() - 1
