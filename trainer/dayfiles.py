"""The archive's articles: a Parquet file for each day, which any other tool can read too."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from copytaster.disk import write_whole
from copytaster.errors import CopytasterError
from copytaster.messages import Article

_TYPES = {"authors": pa.list_(pa.string()), "entities": pa.list_(pa.string()), "backlog": pa.bool_()}
# Times are kept as ISO 8601 text, which holds any year and any offset.
SCHEMA = pa.schema((name, _TYPES.get(name, pa.large_string())) for name in Article.model_fields)


class DayFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(exist_ok=True)

    def merge(self, day: date, articles: Sequence[Article]) -> None:
        """Add articles to the day, in place of any with the same id."""
        table = pa.Table.from_pylist([article.model_dump(mode="json") for article in articles], SCHEMA)
        if self._path(day).exists():
            old = self._table(day)
            table = pa.concat_tables([table, old.filter(pc.invert(pc.is_in(old["id"], table["id"])))])
        data = pa.BufferOutputStream()
        pq.write_table(table.sort_by("id"), data, compression="zstd", write_page_checksum=True)
        write_whole(self._path(day), data.getvalue().to_pybytes())

    def read(self, day: date, ids: list[str] | None) -> list[Article]:
        table = self._table(day)
        if ids is not None:
            table = table.filter(pc.is_in(table["id"], pa.array(ids, pa.large_string())))
            if len(table) != len(ids):
                raise CopytasterError(f"{self._path(day)} lacks articles that the ledger lists: restore both together")
        return [Article.model_validate(row) for row in table.to_pylist()]

    def _table(self, day: date) -> pa.Table:
        try:
            return pq.ParquetFile(self._path(day), page_checksum_verification=True).read(use_threads=False)
        except (pa.ArrowInvalid, OSError) as error:
            raise CopytasterError(f"cannot read {self._path(day)}: {error}") from None

    def _path(self, day: date) -> Path:
        return self._folder / f"{day}.parquet"
