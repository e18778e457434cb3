"""Articles as arrays. Ids are hashed, so they mean the same to every day's model and need no vocabulary."""

from collections.abc import Sequence
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from copytaster.messages import Article
from copytaster.text import plain

Array = NDArray[Any]
Inputs = dict[str, Array]
SOURCES = ("organization", "website", "category")


class Features(BaseModel, frozen=True):
    """How a model set reads articles. In every table, row 0 stands for nothing."""

    characters: int = 100
    character_rows: int = 16382  # one more than a prime, so that scripts do not line up
    authors: int = 45
    name_rows: int = 2**18

    def of(self, articles: Sequence[Article]) -> Inputs:
        return {"characters": self._characters(articles), "names": self._names(articles)}

    def _characters(self, articles: Sequence[Article]) -> Array:
        """The opening of each article, with runs of white space as one."""
        size = self.characters
        openings = [" ".join(f"{plain(a.title)} {plain(a.body)}".split(None, size)[:size])[:size] for a in articles]
        points = np.array(openings, dtype=f"U{size}").view(np.int32).reshape(-1, size)
        return np.where(points > 0, points % (self.character_rows - 1) + 1, 0)

    def _names(self, articles: Sequence[Article]) -> Array:
        """A column for each of SOURCES, then the authors."""
        ids = np.zeros((len(articles), len(SOURCES) + self.authors), np.int32)
        for row, article in zip(ids, articles, strict=True):
            hashes = [crc32(name.encode()) % (self.name_rows - 1) + 1 if name else 0 for name in self.names(article)]
            row[: len(hashes)] = hashes
        return ids

    def names(self, article: Article) -> list[str]:
        """What each column of "names" stands for, such as "author: li wei"; empty where the article has nothing."""
        authors = dict.fromkeys(_name("author", author) for author in (article.authors or ())[: self.authors])
        return [*(_name(field, getattr(article, field)) for field in SOURCES), *authors]


def _name(field: str, value: str | None) -> str:
    name = value and " ".join(plain(value).casefold().split())
    return f"{field}: {name}" if name else ""
