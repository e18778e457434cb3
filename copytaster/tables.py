"""The rows of a JSON Lines, JSON, CSV, TSV or Parquet file, gzipped or not, in level memory."""

import csv
import gzip
import io
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice, repeat
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from copytaster.errors import BadRecord, CopytasterError
from copytaster.fields import read_json, spelling

MAX_LINE = 8_000_000  # characters: room for the largest article with each of its characters escaped
MAX_DOCUMENT = 64_000_000  # characters of a JSON file that is not in lines, which has to be read whole
HEADER_SEARCH = 50  # lines
SEPARATORS = ",;\t|"
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
Row = tuple[int, dict[str, Any] | BadRecord]  # with its line's number
HeaderCheck = Callable[[list[str]], str | None]  # what is missing from a line that might be the header


class Table:
    """Can be read more than once, also at the same time."""

    def __init__(self, name: str, path: Path, encoding: str) -> None:
        self.name, self._path = name, path
        self._encoding = "utf-8-sig" if encoding.lower().replace("-", "") == "utf8" else encoding

    def rows(self, lacks: HeaderCheck, bare: str | None = None) -> Iterator[Row]:
        """`bare` names the column of a file that may be a plain list, with no header."""
        with self._bytes() as data:
            if _starts_with(data, b"PAR1"):
                yield from self._parquet(data)
                return
            lines = self._lines(data)
            head = list(islice(lines, HEADER_SEARCH))
            opening = next((line.strip() for line in head if _says_something(line)), "")
            if opening == "{" or re.match(r'\[\s*($|[]{"\d])', opening):
                yield from self._document(chain(head, lines), bare)
            elif opening.startswith("{"):
                numbered = enumerate(chain(head, lines), 1)
                yield from ((number, _object(line)) for number, line in numbered if _says_something(line))
            else:
                yield from self._delimited(head, lines, lacks, bare)

    @contextmanager
    def _bytes(self) -> Iterator[Any]:
        try:
            with self._path.open("rb") as data:
                if _starts_with(data, b"PK\3\4"):
                    raise CopytasterError(f"{self.name} is a workbook or a ZIP file: save it as CSV")
                yield gzip.open(data) if _starts_with(data, b"\x1f\x8b") else data  # noqa: SIM115
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise CopytasterError(f"{self.name} is damaged: {error}") from None
        except UnicodeError:
            encoding = self._encoding.removesuffix("-sig")
            raise CopytasterError(f"{self.name} is not in {encoding}: name its --encoding, such as cp1252") from None

    def _lines(self, data: Any) -> Iterator[str]:
        text = io.TextIOWrapper(data, self._encoding, newline="")
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if len(line) == MAX_LINE:
                raise CopytasterError(f"{self.name}, line {number}: it is over the limit of {MAX_LINE:,} characters")
            yield line.lstrip("\ufeff")  # files that were joined keep their marks

    def _document(self, lines: Iterator[str], bare: str | None) -> Iterator[Row]:
        text = io.StringIO()
        for line in lines:
            if text.tell() + text.write(line) > MAX_DOCUMENT:
                raise CopytasterError(f"{self.name} is one JSON value of over 64 MB: write one article on each line")
        try:
            items = read_json(text.getvalue())
        except BadRecord as fault:
            raise CopytasterError(f"{self.name}: {fault}") from None
        for number, item in enumerate(items if isinstance(items, list) else [items], 1):
            yield number, _row({bare: item} if bare and not isinstance(item, dict) else item)

    def _delimited(self, head: list[str], rest: Iterator[str], lacks: HeaderCheck, bare: str | None) -> Iterator[Row]:
        csv.field_size_limit(MAX_LINE)
        candidates = [(at, mark, _cells(line, mark)) for at, line in enumerate(head) for mark in SEPARATORS]
        headers = [candidate for candidate in candidates if not lacks(candidate[2])]
        if not headers and bare and not any(len(cells) > 1 for _, mark, cells in candidates if mark != "|"):
            yield from (
                (n, {bare: line.strip().strip('"')}) for n, line in enumerate(chain(head, rest), 1) if line.strip()
            )
            return
        if not headers:
            if not any(line.strip() for line in head):
                raise CopytasterError(f"{self.name} is empty")
            *_, names = max(candidates, key=lambda c: (sum(0 < len(cell) < 30 for cell in c[2]), -c[0]))
            raise CopytasterError(f"{self.name} has {lacks(names)}")
        at, separator, header = min(headers, key=lambda candidate: (candidate[0], -len(candidate[2])))
        spelled = [spelling(name) for name in header if name.strip()]
        if twice := [name for name in header if name.strip() and spelled.count(spelling(name)) > 1]:
            raise CopytasterError(f"{self.name}, line {at + 1}: two columns are called {twice[0]!r}; rename one")
        lines = enumerate(chain(head[at + 1 :], rest), at + 2)
        for number, line in lines:
            try:
                cells = _record(line, (later for _, later in lines), separator, len(header))
            except csv.Error as error:
                raise CopytasterError(
                    f"{self.name}, line {number}: a quotation mark is not closed or not doubled ({error})"
                ) from None
            if any(cell.strip() for cell in cells[len(header) :]):
                cause = f"it has {len(cells)} cells under {len(header)} headings: quote text with a {separator!r}"
                yield number, BadRecord("invalid", cause)
            elif cells == header or not any(map(str.strip, cells)):
                continue
            elif len(cells) < len(header) and not line.endswith(("\n", "\r")):
                yield number, BadRecord("invalid", "the file ends in the middle of it")
            else:
                yield number, dict(zip(header, chain(cells, repeat("")), strict=False))

    def _parquet(self, data: Any) -> Iterator[Row]:
        import pyarrow
        from pyarrow import parquet

        try:
            file = parquet.ParquetFile(data, buffer_size=2**20, pre_buffer=False)
            groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
            if any(group.total_byte_size > MAX_LINE * max(group.num_rows, 1) for group in groups):
                raise CopytasterError(f"{self.name} has rows over the limit of {MAX_LINE:,} bytes")
            yield from enumerate(
                chain.from_iterable(b.to_pylist() for b in file.iter_batches(64, use_threads=False)), 1
            )
        except (pyarrow.ArrowException, ValueError) as error:
            raise CopytasterError(f"{self.name} is damaged: {error}") from None


@contextmanager
def open_table(path: Path, encoding: str) -> Iterator[Table]:
    """The path "-" is standard input. A pipe is first copied to a temporary file."""
    with ExitStack() as stack:
        name = "standard input" if str(path) == "-" else str(path)
        if str(path) == "-" or not path.is_file():
            source = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            copy = stack.enter_context(NamedTemporaryFile(prefix="copytaster-"))
            shutil.copyfileobj(source, copy)
            copy.flush()
            path = Path(copy.name)
        yield Table(name, path, encoding)


def _starts_with(data: Any, magic: bytes) -> bool:
    return data.peek(len(magic)).startswith(magic)


def _says_something(line: str) -> bool:
    """Of JSON, where no value can start like a comment."""
    return not line.isspace() and not line.startswith(("#", "//", "```"))


def _object(line: str) -> dict[str, Any] | BadRecord:
    try:
        return _row(read_json(line))
    except BadRecord as fault:
        return fault


def _row(value: Any) -> dict[str, Any] | BadRecord:
    return value if isinstance(value, dict) else BadRecord("invalid", "it is not a JSON object")


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), [])


def _record(line: str, later: Iterator[str], separator: str, columns: int) -> list[str]:
    """The cells of the record that starts on `line`, and may go on in `later` lines."""
    bare = line.rstrip("\r\n").split("\t") if separator == "\t" else []
    # Many programs write TSV with no quoting: if the line is a whole row, a quotation mark that starts a cell is text.
    whole = len(bare) == columns and bare[-1].count('"') % 2 == 0
    if whole and any(cell.startswith('"') and not _QUOTED.fullmatch(cell) for cell in bare):
        return bare
    return next(
        csv.reader(chain([line], later), delimiter=separator, skipinitialspace=separator != "\t", strict=True), []
    )
