"""One model set, and the articles that it has encoded so far."""

from collections.abc import Iterable, Sequence
from threading import Lock

import numpy as np

from consumers.reader.pool import Pool
from copytaster.reader.ranker import Encoded, Ranker

AT_ONCE = 64  # so that a request never waits long for its turn


class Catalogue:
    def __init__(self, ranker: Ranker, pool: Pool) -> None:
        self.ranker, self.manifest, self._pool = ranker, ranker.manifest, pool
        self.encoded = Encoded(*[np.zeros(0)] * 3)
        self._rows: dict[str, int] = {}
        self._used, self._turn = 0, Lock()

    def rows(self, ids: Sequence[str]) -> list[int | None]:
        """Each article's row of `encoded`, or None if the topic never held it."""
        rows = self._rows
        found = {id: rows.get(id) for id in ids}
        missing = [id for id, row in found.items() if row is None]
        for some in (missing[at : at + AT_ONCE] for at in range(0, len(missing), AT_ONCE)):
            with self._turn:
                if articles := self._pool.articles(id for id in some if id not in rows):
                    self._append([article.id for article in articles], self.ranker.encode(articles))
                found |= {id: rows.get(id) for id in some}
        return [found[id] for id in ids]

    def drop(self, ids: Iterable[str]) -> None:
        """For articles that have been corrected."""
        with self._turn:
            for id in ids:
                self._rows.pop(id, None)

    def _append(self, ids: list[str], fresh: Encoded) -> None:
        start, end = self._used, self._used + len(ids)
        if end > len(self.encoded.plain):
            larger = Encoded(*(np.zeros((2 * end, *own.shape[1:]), own.dtype) for own in fresh))
            for table, old in zip(larger, self.encoded, strict=True) if start else ():
                table[:start] = old[:start]
            self.encoded = larger
        for table, own in zip(self.encoded, fresh, strict=True):
            table[start:end] = own
        self._used = end
        self._rows.update(zip(ids, range(start, end), strict=True))
