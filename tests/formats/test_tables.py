import csv
import io
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_hmm.errors import InputError
from tests.formats.reading import NOON, POSTS, decode, micros, record, write

CLEAN = """\
session_id,timestamp,action,duration,user
a,2024-03-01T10:00:00Z,query,1234.5,Zoë
b,2024-03-13T10:00:01Z,mark,4.753,
"""
EXPECTED = [
    ("a", micros("2024-03-01T10:00:00Z"), "query", 1234.5, "Zoë", None),
    ("b", micros("2024-03-13T10:00:01Z"), "mark", 4.753, None, None),
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16 and tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons and decimal commas": GERMAN,
    "thousands": GERMAN.replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "case and spaces": CLEAN.replace("session_id", " Session ID").replace(",", " , "),
    "title and empty rows": "sep=,\nSearch log, March\n,,,,\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("\nb", "\n\ufeff" + CLEAN.splitlines()[0] + "\nb"),
    "ragged ends": CLEAN.replace("Zoë", "Zoë,,").removesuffix(",\n"),
    "NA": CLEAN.replace(",\n", ",NA\n"),
    "day first": CLEAN.replace("2024-03-01T", "01/03/2024 ").replace("2024-03-13T", "13/03/2024 "),
    "month first": CLEAN.replace("2024-03-01T", "3/1/24 ").replace("2024-03-13T", "3/13/24 "),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, name):
    result = record(write(tmp_path / "log.csv", SAVED[name]))
    assert (result.events.rows(), result.rejects) == (EXPECTED, [])


def test_one_file_may_show_the_date_order_of_another(tmp_path):
    for day in ("02", "13"):
        write(tmp_path / f"{day}.csv", f"session_id,timestamp,action\na,{day}/03/2024,query\n")
    assert record(tmp_path).column("timestamp")[0] == micros("2024-03-02T00:00Z")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a;01/02/2024;query;1", r"log.csv:2: timestamp: '01/02/2024' is ambiguous.*date_order"),
        (f"a;{NOON};query;1,234", r"log.csv:2: duration: '1,234' is ambiguous.*decimal_mark"),
        ("a;45356,5;query;1", r"spreadsheet's day numbers"),
    ],
)
def test_what_nothing_in_the_input_decides_is_refused(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        record(write(tmp_path / "log.csv", f"session_id;timestamp;action;duration\n{row}\n"))


def test_a_stray_ambiguous_date_costs_only_its_row(tmp_path):
    result = record(write(tmp_path / "log.csv", CLEAN + "c,01/02/2024,query,,\n"))
    assert result.events.rows() == EXPECTED
    assert "date_order" in result.reasons[4]


@pytest.mark.parametrize("size", [None, 1, 2])
def test_bad_rows_are_rejected_with_their_lines_and_cost_no_others(size):
    rows = [
        b"session_id,timestamp,action,task",
        b'a,1,query,"two\n""lines"""',
        b'b,never,query,"also\ntwo"',
        b'c,1,query,"unclosed',
        b'd,1,query,5" disk'.replace(b'"', b""),
        b'e,1,query,"x, y"',
        b"f,1,query,x,y",
        b"g,1,query,caf\xe9",
        b"4.98E+17,1,query,",
        b'h,1,query,5" disk',
        b'i,1,query,"unclosed',
        b"j,1,query,",
    ]
    result = decode(b"\n".join(rows), format="csv", size=size)
    assert result.events.select("session_id", "task").rows() == [
        *(("a", 'two\n"lines"'), ("d", "5 disk"), ("e", "x, y"), ("h", '5" disk'), ("j", None))
    ]
    places = {4: rows[2], 6: rows[3], 9: rows[6], 10: rows[7], 11: rows[8], 13: rows[10]}
    assert {reject.position: reject.raw for reject in result.rejects} == places


def test_whole_numbers_lose_the_point_and_the_separators_that_a_program_gave_them():
    table = 'thread_id,id,created_at,text,user.followers\n7.0,1.10,1,2.0,2.523\n7,b,1,x,"1,000"\n'
    events = decode(table, POSTS, format="csv").events
    rows = events.select("thread_id", "id", "text", "user.followers").rows()
    assert rows == [("7", "1.10", "2.0", 2523), ("7", "b", "x", 1000)]


def test_tsv_need_not_quote():
    result = decode(
        'thread_id\tid\tcreated_at\ttext\nt\tp\t1\t"No," she said\n', POSTS, format="tsv"
    )
    assert result.column("text") == ['"No," she said']


@settings(max_examples=40)
@given(
    st.lists(st.text('a ,;"\n\té', min_size=1, max_size=6), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([None, 1]),
)
def test_whatever_the_csv_module_writes_is_read_back(texts, delimiter, size):
    content = io.StringIO()
    rows = [["thread_id", "id", "text", "created_at"], *(["t", "p", text, 1] for text in texts)]
    csv.writer(content, delimiter=delimiter).writerows(rows)
    assert decode(content.getvalue(), POSTS, format="csv", size=size).column("text") == texts


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(["a,1,query", "a,1,", ",", '"', "\n", "\n", "\r", "x"]), max_size=14)
)
def test_a_broken_table_reads_the_same_however_it_is_cut(pieces):
    content = "session_id,timestamp,action\n" + "".join(pieces)
    assert decode(content, format="csv") == decode(content, format="csv", size=1)


@pytest.mark.parametrize(
    ("header", "fields", "message"),
    [
        (
            "sid,timestamp,action",
            {},
            r"no session_id\. Fields found: sid, timestamp, action\. .*input\.fields",
        ),
        (
            "session_id,timestamp,action,secs",
            {"duration": "sec"},
            r'no sec \(for duration\).*"secs"',
        ),
        ("session_id,timestamp,action,action", {}, "columns 3 and 4 could both be action"),
    ],
)
def test_a_header_that_does_not_fit_is_explained(tmp_path, header, fields, message):
    with pytest.raises(InputError, match=message):
        record(write(tmp_path / "log.csv", f"Title\n{header}\na,1,query\n"), fields=fields)


def test_parquet_keeps_its_types_and_nests(tmp_path):
    moment = datetime(2024, 3, 5, 12, tzinfo=UTC)
    columns = {
        "visit": [{"id": 2**62 + 1}, {"id": None}],
        "Timestamp": pl.Series([moment] * 2).dt.convert_time_zone("Asia/Tokyo"),
        "action": pl.Series(["query", "mark"], dtype=pl.Categorical),
        "duration": [timedelta(seconds=1.5), None],
        "user": [7.0, float("nan")],
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "log.parquet")
    result = record(tmp_path / "log.parquet", fields={"session_id": "visit.id"})
    assert result.events.rows() == [(str(2**62 + 1), micros(NOON), "query", 1.5, "7", None)]
    assert result.reasons == {2: "session_id: Field required"}
    assert b'"action":"mark"' in result.rejects[0].raw
