"""Articles as arrays. Ids are hashed, so they mean the same to every day's model and need no vocabulary."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain, islice
from zlib import crc32

import numpy as np
from pydantic import BaseModel

from copytaster.messages import Article
from copytaster.text import plain
from copytaster.tokens import Array as Array
from copytaster.tokens import count_runs

Inputs = dict[str, Array]  # a row for each article, but for CHUNKED

SOURCES = ("organization", "website", "category")
CHUNKED = ("tokens", "counts", "owners")  # article i owns the rows of texts 2i (all of it) and 2i + 1 (its title)
BATCH = 64


class Features(BaseModel, frozen=True):
    """How a model set reads articles. In every table, row 0 stands for nothing."""

    characters: int = 100
    character_rows: int = 16382  # one more than a prime, so that scripts do not line up
    authors: int = 45
    name_rows: int = 2**18
    token_bits: int = 0  # 0 for a model that reads only the opening characters and the names
    text_limit: int = 20_000
    context_rows: int = 2**14

    def of(self, articles: Sequence[Article], moments: Sequence[datetime]) -> Inputs:
        """`moments` has each article's time in the newsroom's zone."""
        if len(articles) > BATCH:
            starts = range(0, len(articles), BATCH)
            return join([self.of(articles[at : at + BATCH], moments[at : at + BATCH]) for at in starts])
        titles = [plain(article.title)[: self.text_limit] for article in articles]
        texts = [f"{title} {plain(a.body)}"[: self.text_limit] for title, a in zip(titles, articles, strict=True)]
        names = self._names(articles)
        inputs = {"characters": self._characters(texts), "names": _rows(names, self.name_rows)}
        if self.token_bits:
            inputs["aliases"] = _rows(names, self.name_rows - 2)  # a second row for each name, to see past a collision
            fields = [field for pair in zip(texts, map(_anchored, titles), strict=True) for field in pair]
            inputs |= count_runs(fields, [False, True] * len(articles), self.token_bits)
            inputs |= self._context(inputs, moments)
        return inputs

    def _characters(self, texts: list[str]) -> Array:
        """The opening of each article, with runs of white space as one."""
        size = self.characters
        openings = [" ".join(text[: size + 16].split()) for text in texts]  # nearly always enough, and thrice as quick
        openings = [
            own if len(own) >= size else " ".join(text.lstrip()[: 4 * size].split())
            for own, text in zip(openings, texts, strict=True)
        ]
        return _rows(np.array(openings, dtype=f"U{size}").view(np.uint32).reshape(-1, size), self.character_rows)

    def _names(self, articles: Sequence[Article]) -> Array:
        """A column for each of SOURCES, then the authors."""
        hashes = np.zeros((len(articles), len(SOURCES) + self.authors), np.uint32)
        for column, source in enumerate(SOURCES):
            values = [getattr(article, source) for article in articles]
            distinct = list(set(values))
            known = dict(zip(distinct, _hashes(source, distinct), strict=True))
            hashes[:, column] = [known[value] for value in values]
        lists = [(article.authors or [])[: self.authors] for article in articles]
        every = iter(_hashes("author", [name for names in lists for name in names]))
        own = [dict.fromkeys(islice(every, len(names))) for names in lists]
        filled = np.arange(self.authors) < np.array(list(map(len, own)))[:, None]
        hashes[:, len(SOURCES) :][filled] = list(chain.from_iterable(own))
        return hashes

    def _context(self, inputs: Inputs, moments: Sequence[datetime]) -> Inputs:
        """When the article came and what shape it has, as ids and as numbers."""
        runs = np.bincount(inputs["owners"], np.count_nonzero(inputs["counts"], axis=1), 2 * len(moments))
        text, title = runs.astype(np.int64).reshape(-1, 2).T
        hour, weekday = np.array([(m.hour, m.weekday()) for m in moments], np.int64).reshape(-1, 2).T
        organization, website, category = inputs["names"][:, : len(SOURCES)].astype(np.int64).T
        title_size, desk = np.minimum((title + 13) // 14, 12), website * self.name_rows + category
        kinds = [hour // 2, weekday, title_size, 16 * np.log2(text + 1).astype(int) + title_size]
        kinds += [organization, website, desk, 2 * desk + (title > 0)]
        keys = (np.stack(kinds, 1) * len(kinds) + np.arange(len(kinds))) % (2**31 - 1) * 48271 % (2**31 - 1)
        return {
            "context": (keys % (self.context_rows - 1) + 1).astype(np.int32),
            "measures": np.stack([np.log1p(text), np.log1p(title), title > 0], 1, dtype=np.float32),
            "weekday": weekday,
        }


def _rows(hashes: Array, rows: int) -> Array:
    size = np.uint32(rows - 1)
    return (hashes - hashes // size * size + (hashes > 0)).view(np.int32)  # NumPy's // is vectorised, and its % is not


def _anchored(title: str) -> str:
    """How a headline begins and ends says much of its kind."""
    return f"^ {title} $" if title.strip() else ""


def _hashes(field: str, values: Sequence[str | None]) -> list[int]:
    start = crc32(f"{field}: ".encode())
    names = [" ".join(plain(value).casefold().split()) for value in values]
    return [crc32(name.encode(), start) if name else 0 for name in names]


def join(parts: Sequence[Inputs]) -> Inputs:
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if "owners" in joined:
        sizes = np.array([len(part["names"]) for part in parts])
        joined["owners"] += np.repeat(2 * (sizes.cumsum() - sizes), [len(part["owners"]) for part in parts])
    return joined


def take(inputs: Inputs, rows: Array | slice) -> Inputs:
    taken = {name: array[rows] for name, array in inputs.items() if name not in CHUNKED}
    if "owners" in inputs:
        texts = (2 * np.arange(len(inputs["names"]))[rows, None] + [0, 1]).ravel()
        starts = inputs["owners"].searchsorted(texts)
        sizes = inputs["owners"].searchsorted(texts, "right") - starts
        chunks = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
        taken |= {name: inputs[name][chunks] for name in ("tokens", "counts")}
        taken["owners"] = np.repeat(np.arange(len(texts)), sizes)
    return taken
