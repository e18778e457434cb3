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
        self.encoded = Encoded.empty()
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
        self.encoded = self.encoded.with_rows(np.arange(start, end), fresh, 2 * end)
        self._used = end
        self._rows.update(zip(ids, range(start, end), strict=True))
