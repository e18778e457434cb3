import csv
import gzip
import io
import json
import resource
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from copytaster.errors import CopytasterError
from copytaster.files import Source, read_messages
from copytaster.messages import MAX_AUTHORS, MAX_BYTES, Article, Label
from copytaster.settings import Settings
from tests import kit

WHEN = datetime(2026, 3, 25, 14, 30)
ROWS = [
    {"id": "1", "title": 'Café "Zoë", reopened; at last', "body": "One.\nTwo.", "authors": ["A Bé", "C Dee"]},
    {"id": "2", "title": "NA", "body": "Three."},
]
CLEAN = [
    message
    for row, selected in zip(ROWS, (True, False), strict=True)
    for message in (
        Article(**row, published_at=WHEN, crawled_at=WHEN),
        Label(id=row["id"], selected=selected, decided_at=WHEN),
    )
]
RECORDS = [row | {"published_at": WHEN.isoformat(), "selected": row["id"] == "1"} for row in ROWS]
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
CSV = (
    "id,title,body,authors,published_at,selected\n"
    '1,"Café ""Zoë"", reopened; at last","One.\nTwo.","A Bé, C Dee",2026-03-25T14:30,true\n'
    "2,NA,Three.,,2026-03-25T14:30,false\n"
)
SPREADSHEET = (
    "\ufeffPicks of March;;;;;\r\n;;;;;\r\n ID ;Title;BODY;Authors;Published At;Selected;;\r\n"
    '1.0;"Café ""Zoë"", reopened; at last";"One.\nTwo.";"A Bé; C Dee";25.03.2026 14:30;Yes\r\n;;;;;\r\n\r\n'
    "2;NA;Three.;;3/25/26 2:30 PM;0\r\n"
)


def parquet():
    data = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([r | {"id": int(r["id"]), "published_at": WHEN} for r in RECORDS]), data)
    return data.getvalue()


FORMS = {
    "jsonl": JSONL.encode(),
    "commented": f"# March\r\n\r\n{JSONL}".encode(),
    "json": json.dumps(RECORDS, indent=2).encode(),
    "csv": CSV.encode(),
    "tsv": CSV.replace(",", "\t").replace("\t ", ", ").encode(),
    "spreadsheet": SPREADSHEET.encode(),
    "parquet": parquet(),
}


@pytest.fixture
def read(tmp_path):
    def read(data, picks=None, skip=False, **settings):
        for name, content in (("articles", data), ("picks", picks or "")):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(
            read_messages(Source(tmp_path / "articles", picks and tmp_path / "picks", skip), Settings(**settings))
        )

    return read


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_one(read, form, pack):
    assert read(pack(FORMS[form])) == CLEAN


def test_standard_input_is_a_file_too(settings):
    result = kit.run("produce", "-", settings=settings, input=gzip.compress(FORMS["csv"]), text=False)
    assert result.stdout == b"sent 2 articles and 2 labels\n"


def test_another_encoding_must_be_named(read):
    assert read(CSV.encode("cp1252"), encoding="cp1252") == read(CSV.encode("utf-16"), encoding="utf-16") == CLEAN
    with pytest.raises(CopytasterError, match="name its --encoding"):
        read(CSV.encode("cp1252"))


def test_a_mapping_renames_columns_and_reaches_into_objects(read):
    assert read(CSV.replace("body", "Full Text"), fields="body=full_text") == CLEAN
    nested = "\n".join(json.dumps(r | {"body": None, "content": {"html": r["body"]}}) for r in RECORDS)
    assert read(nested, fields="body=content.html") == CLEAN


@pytest.mark.parametrize(
    "picks", ["1\n", '\ufeff"1"\r\n\r\n', "ID\n1\n", "id;selected\n1;yes\n2;no\n", "[1]", '{"id": 1}']
)
def test_picks_may_be_a_separate_list(read, picks):
    labels = [m for m in read("id,title\n1,One\n2,Two\n", picks) if isinstance(m, Label)]
    assert [(label.id, label.selected) for label in labels] == [("1", True)]


@pytest.mark.parametrize(
    "spelling",
    ["2026/03/25 14:30", "25 March 2026 14:30", "Mar 25, 2026 2:30 pm", "2026年3月25日 14:30", "46106.6041666667"],
)
def test_date_spellings_without_a_zone(read, spelling):
    assert read(f'id,title,published_at\n1,One,"{spelling}"\n')[0].crawled_at == WHEN


@pytest.mark.parametrize(
    "spelling", ["Wed, 25 Mar 2026 09:30:00 EST", "25 Mar 2026 16:30 GMT+2", "1774449000", "1774449000000"]
)
def test_date_spellings_with_a_zone(read, spelling):
    assert read(f'id,title,published_at\n1,One,"{spelling}"\n')[0].crawled_at == WHEN.replace(tzinfo=UTC)


def test_day_and_month_are_settled_by_the_file_or_a_setting_and_never_guessed(read):
    unclear = "id,title,Published At\n1,One,03/04/2026\n"
    assert read(unclear + "2,Two,25/04/2026\n")[0].crawled_at == datetime(2026, 4, 3)
    assert read(unclear, date_order="mdy")[0].crawled_at == datetime(2026, 3, 4)
    for text in (unclear, unclear + "2,Two,25/04/2026\n3,Three,04/25/2026\n"):
        with pytest.raises(CopytasterError, match=r"line 2: column Published At: '03/04/2026'.*--date-order"):
            read(text)


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("Curie, Marie", ["Curie, Marie"]),
        ("Curie, M.; Bohr, N.", ["Curie, M.", "Bohr, N."]),
        ("A Bé, C Dee, and E Eff", ["A Bé", "C Dee", "E Eff"]),
        ("['A Bé', 'C Dee']", ["A Bé", "C Dee"]),
        ("张三,李四", ["张三", "李四"]),
    ],
)
def test_authors_in_one_cell(read, cell, names):
    assert read(f'id,title,authors\n1,One,"{cell}"\n')[0].authors == names


def test_an_unquoted_tsv_loses_no_row_to_a_quotation_mark(read):
    titles = [article.title for article in read('id\ttitle\tbody\n1\t"Open quote\t\n2\tNA\t\n3\t"A" b\tc\n')]
    assert titles == ['"Open quote', "NA", '"A" b']


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "is empty"),
        ("id,title\n", "has no rows"),
        ("guid,title\n1,One\n", "no column for id among guid, title.*--fields id="),
        ("id,title,Title\n1,a,b\n", "two columns"),
        ('id,title\n1,"One\n2,Two\n', "line 2: a quotation mark"),
        ("id,title\n1,One, or two\n", "line 2: it has 3 cells"),
        ("id,title,selected\n1,One,yes\n2,Tw", "line 3: the file ends in the middle"),
        ("id,title,selected\n1,One,maybe\n", "line 2: column selected: 'maybe'"),
        ("id,title\n1.23457E+17,One\n", "lost its digits"),
        ("id,title,published_at\n1,One,March 2026\n", "not a date"),
        ("id,title,published_at\n1,One,25 Mar 2026 10:00 IST\n", "IST is unknown or ambiguous"),
        ('{"id": 1, "title": "One"}\n{"id": 2, "ti', "line 2: not JSON"),
        (gzip.compress(JSONL.encode(), mtime=0)[:-9], "damaged"),
        (parquet()[:-9], "damaged"),
        (json.dumps({"id": 1, "body": "é" * (MAX_BYTES // 2)}), "the limit is 1,000,000"),
        (json.dumps({"id": 1, "body": "a", "authors": ["b"] * (MAX_AUTHORS + 1)}), "authors.*20000"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_what_cannot_be_read_is_named(read, data, cause):
    with pytest.raises(CopytasterError, match=cause):
        read(data)


def test_bad_rows_are_counted_aloud_and_good_ones_still_sent(read, caplog, settings, tmp_path):
    assert [a.id for a in read("id,title\n1,One\n2,\n3,Three\n", skip=True)] == ["1", "3"]
    assert "line 3" in caplog.text and "left out 1 bad rows of 3" in caplog.text
    assert "2 of 2 articles have no body" in caplog.text
    result = kit.run("produce", tmp_path / "articles", settings=settings)
    assert result.returncode == 1 and "line 3" in result.stderr and "2 articles were sent" in result.stderr
    assert len(kit.records(settings, "articles")) == 2


def test_an_endless_line_is_refused_under_a_memory_cap(tmp_path):
    member = gzip.compress(b"a" * 2**24)
    (tmp_path / "endless.gz").write_bytes(member * 256)  # 4 GB
    result = kit.run(
        "produce", tmp_path / "endless.gz", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**31,) * 2)
    )
    assert "over the limit" in kit.one_line(result)


def test_produce_streams_in_level_memory(settings, tmp_path):
    peaks = []
    for count in (1000, 10_000):
        (tmp_path / "file").write_bytes(b"\n".join(kit.article(n, body="word " * 3000) for n in range(count)))
        peaks.append(kit.peak_kilobytes(*kit.COMMAND, "produce", tmp_path / "file", env=kit.environment(settings)))
    assert kit.end_offsets(settings, "articles") == 11_000
    assert peaks[1] < 1.3 * peaks[0]


CELL = st.text(st.sampled_from('a,;\t"\n |é中'), min_size=1, max_size=12).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELL, CELL, st.integers(0, 10**9)), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    rows = [(str(n), title, body, WHEN - timedelta(seconds=age)) for n, (title, body, age) in enumerate(rows)]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "title", "body", "crawled_at"), *rows])
    assert [(a.id, a.title, a.body, a.crawled_at) for a in read_messages(Source(path), Settings())] == rows
