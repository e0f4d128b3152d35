"""One table, saved in the ways that people and programs save it."""

import io
import json
from contextlib import suppress
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from monitor.errors import InputError
from monitor.formats.files import text
from monitor.formats.recordings import ReadOptions, load_history
from tests.support.tables import cells, read, times, told

CLEAN = """\
time,Flow,Level
2026-01-13 08:00:00,1.5,1200.25
2026-01-13 08:03:00,-0.125,1300.5
2026-01-13 08:06:00,2,1250.75
"""
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)
TIMES = [f"2026-01-13T08:0{minute}:00Z" for minute in (0, 3, 6)]
VALUES = [[1.5, 1200.25], [-0.125, 1300.5], [2, 1250.75]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def workbook(**sheets) -> bytes:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def parquet(frame: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


FRAME = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
SHEET = [["Report"], [], FRAME.columns, ["", "m3/h", "%"], *FRAME.rows()]
SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "spaces and decimal commas": EUROPEAN.replace(";", "  "),
    "padding": CLEAN.replace(",", " , "),
    "semicolons and decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace(";12", ";1.2").replace(";13", ";1.3"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "quoted decimal commas": '"' + EUROPEAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "typographic minus": CLEAN.replace(",-", ",\N{MINUS SIGN}"),
    "other case": HEADER.upper() + BODY,
    "title rows": "Daily report; line 2\n\n" + CLEAN,
    "export details": "Site,North,\nFrom,2026-01-13,\nTo,2026-01-14,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "units row": HEADER + ",m3/h,%\n" + BODY,
    "descriptions row": HEADER + ",Feed to the column,Level in the drum\n" + BODY,
    "groups row": ",Feed,Feed\n" + CLEAN,
    "line end in a name": 'time,"Flow\n",Level\n' + BODY,
    "empty rows": HEADER + "\n" + ROWS[0] + " \n,,\n" + "".join(ROWS[1:]) + ",,\n\n",
    "totals row": CLEAN + "Total,3.375,3751.5\n",
    "header again": HEADER + ROWS[0] + HEADER + "".join(ROWS[1:]),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "unnamed time": CLEAN.removeprefix("time"),
    "index column": "," + HEADER + "".join(f"{n},{row}" for n, row in enumerate(ROWS)),
    "date and time": "Date," + HEADER + BODY.replace(" ", ","),
    "newest first": HEADER + "".join(reversed(ROWS)),
    "the same column twice": "".join(
        f"{row.strip()},{row.split(',')[1]}\n" for row in (HEADER, *ROWS)
    ),
    "workbook": workbook(
        Notes=[["Read me"], ["Exported in 2026"], ["Line", 2], ["No edits"]], Data=SHEET
    ),
    "parquet": parquet(FRAME),
    "parquet with a zone": parquet(
        FRAME.with_columns(pl.col("time").dt.convert_time_zone("Asia/Tokyo"))
    ),
    "json lines": FRAME.write_ndjson(),
    "messages": "\n".join(
        json.dumps({"time": time, "values": {"Flow": flow, "Level": level}})
        for time, (flow, level) in zip(TIMES, VALUES, strict=True)
    ),
}


@pytest.mark.parametrize("chunk", [text._CHUNK, 70])
@pytest.mark.parametrize("way", SAVED)
def test_the_same_table_is_read(saved, monkeypatch, way, chunk):
    monkeypatch.setattr(text, "_CHUNK", chunk)
    samples = read(saved(SAVED[way]))
    assert [tag.title() for tag in samples.tags] == ["Flow", "Level"]
    assert (samples.units, times(samples), cells(samples)) == (["plant"] * 3, TIMES, VALUES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows of data"),
        (CLEAN + "2026-01-13 08:09:00,1", "row 5: 2 cells"),
        (CLEAN + "2026-01-13 08:09:00,1,5,2,5\n", "row 5: 5 cells"),
        (CLEAN + "soon,1,2\n", "row 5: 'soon' is not a time"),
        (HEADER + "soon,1,2\n" + BODY, "row 2: 'soon' is not a time"),
        (CLEAN + ",1,2\n", "row 5: the time is missing"),
        (CLEAN + '2026-01-13 08:09:00,"1,2\n' + BODY * 20, "row 5: a quote"),
        (CLEAN.replace("Level", "Flow"), "columns 2 and 3 are both called 'Flow'"),
        (CLEAN.replace("Flow", "F" * 300), "longer than 256"),
        (CLEAN.replace("Flow", "°C").encode("cp1252"), "--encoding cp1252"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
        ('a,b\n1,"1,234"\n2,"2,345"\n', "row 2: '1,234' in b .* --decimal"),
        ("unit,a\nx,1\n,2\n", "row 3: the unit is missing"),
        ('{"a": 1}\n{"a": 2', "row 2: .* one JSON object"),
        (SAVED["workbook"][:-40], "workbook"),
        (SAVED["parquet"][:-40], "Parquet"),
        (workbook(One=SHEET, Two=SHEET), "One, Two. Choose with --sheet"),
        (workbook(One=[[None] * 16_000 + [1], *[[]] * 4000, [1]]), "stray cells"),
        ("ta,a,tb,b\n2026-01-13 08:00,1,2026-01-13 08:01,2\n", "a time column of its own"),
        ("x" * text.MAX_LINE, "a line is longer"),
    ],
    ids=lambda value: ascii(value[-25:]),
)
def test_errors_name_the_file_and_the_cause(saved, content, message):
    with pytest.raises(InputError, match=rf"plant\.csv.*{message}"):
        read(saved(content))


def test_options_settle_what_the_errors_ask(saved):
    assert cells(read(saved(CLEAN.encode("utf-16")), encoding="utf-16")) == VALUES
    assert cells(read(saved(workbook(One=SHEET[:-1], Two=SHEET)), sheet="two")) == VALUES
    either = saved('a,b\n1,"1,234"\n')
    assert cells(read(either, decimal="comma")) == [[1, 1.234]]
    assert cells(read(either, decimal="point")) == [[1, 1234]]


@pytest.mark.parametrize("separator", ",;\t")
def test_names_with_spaces_and_numbers_stay_whole(saved, separator):
    samples = read(saved("unit|Flow A\nLine 1|5\nLine 1|6\n".replace("|", separator)))
    assert (samples.units, cells(samples)) == (["Line 1"] * 2, [[5], [6]])


def test_a_column_that_kept_its_points_among_decimal_commas(saved):
    assert cells(read(saved("a;b\n0,5;1.234\n1,5;12.25\n"))) == [[0.5, 1.234], [1.5, 12.25]]
    with pytest.raises(InputError, match="--decimal"):
        read(saved("a;b\n0,5;1.234\n1,5;999\n"))


def test_words_are_missing_and_counted_by_tag(saved):
    path = saved("a,b,c\nBad,I/O Timeout,Bad\n1,,inf\nBad,2,ON\n")
    history, sections = load_history([path], ReadOptions())
    assert cells(history.samples) == [[None] * 3, [1, None, None], [None, 2, 1]]
    assert "a 2 Bad (2)" in told(sections)
    assert "b 2 I/O Timeout (1), empty (1)" in told(sections)


def test_a_quality_column_beside_its_tag(saved):
    samples = read(saved("a,a Quality,quality\n1,Good,5\n2,Bad,6\n"))
    assert (samples.tags, cells(samples)) == (("a", "quality"), [[1, 5], [None, 6]])


def test_whole_numbers_do_not_hide_a_later_fraction(saved):
    assert read(saved("a,b\n" + "0,1\n" * 500 + "0.5,1\n")).values[-1, 0] == 0.5


def test_a_workbook_keeps_every_digit(saved):
    values = [1.2345678901234e-7, 3e-12]
    moment = datetime.fromisoformat("2026-01-13 08:00")
    rows = [["Date", "Time", "a", "b"], [moment.date(), moment.time(), *values]]
    samples = read(saved(workbook(Data=rows)))
    assert (times(samples), cells(samples)) == (TIMES[:1], [values])


def test_columns_with_no_header_are_numbered(saved):
    samples = read(saved("Column data for the whole of one long day\n\n 1.5  2\n 3  4e-1\n"))
    assert (samples.tags, cells(samples)) == (("tag1", "tag2"), [[1.5, 2], [3, 0.4]])


@pytest.mark.parametrize("transposed", [False, True])
def test_tennessee_eastman_in_either_orientation(tmp_path, transposed):
    values = np.random.default_rng(0).normal(size=(60, 52))
    np.savetxt(tmp_path / "d00.dat", values.T if transposed else values, fmt="%26.17e")
    history, _ = load_history([tmp_path / "d00.dat"], ReadOptions())
    assert history.samples.tags[40:42] == ("XMEAS_41", "XMV_1")
    assert times(history.samples)[:2] == ["2000-01-01T00:00:00Z", "2000-01-01T00:03:00Z"]
    assert history.period == 180_000_000
    np.testing.assert_array_equal(history.samples.values, values)


LONG = "tag,time,value,quality\n" + "".join(f"{t},{time},1.5,192\n" for time in TIMES for t in "ab")


@pytest.mark.parametrize("way", ["clean", "spaces", "workbook", "parquet", "json lines", "long"])
@given(data=st.data())
def test_a_damaged_file_is_read_or_gives_a_clear_error(tmp_path_factory, way, data):
    content = SAVED.get(way, LONG)
    raw = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(raw)))
        insert = data.draw(st.binary(max_size=2) | st.sampled_from([b'"', b"\n", b",", b"9", b" "]))
        raw[at : at + data.draw(st.sampled_from([0, 1, 1, 20, 10**6]))] = insert
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(raw)
    with suppress(InputError):
        history, _ = load_history([path], ReadOptions())
        assert not np.isinf(history.samples.values).any()
        assert all(times(history.samples))
