from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.cli.reading import parse_time
from monitor.errors import InputError
from monitor.formats.files import text
from monitor.formats.recordings import ReadOptions
from monitor.times import from_datetime, iso
from tests.support.tables import read, times

BERLIN = "Europe/Berlin"


def table(*stamps) -> str:
    return "Timestamp;a\n" + "".join(f"{stamp};{n}\n" for n, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-01-13T20:00:00Z",
        "2026-01-13 20:00",
        "2026-01-13T20:00:00.0000000",
        "2026-01-14T01:30:00+05:30",
        "2026-01-13 15:00:00 -0500",
        "2026-01-13 20:00:00 UTC",
        "2026/1/13 20:00:00",
        "13-Jan-26 20:00:00",
        "13-JAN-2026 20:00:00.000",
        "13 January 2026 20:00",
        "Tue, 13 Jan 2026 20:00:00 GMT",
        "Jan 13, 2026 8:00 PM",
        "13.01.2026 20:00:00,000",
        "13.01.26 20:00",
        "13/01/2026 20:00",
        "1/13/2026 8:00:00\u202fPM",
        "20260113T200000Z",
        "20260113200000",
        "1768334400",
        "1768334400000",
        "1768334400000000000",
        "46035,8333333",
    ],
)
def test_usual_spellings(saved, stamp):
    assert times(read(saved(table(stamp)))) == ["2026-01-13T20:00:00Z"]


@given(
    st.datetimes(datetime.fromisoformat("1971-01-01"), datetime.fromisoformat("2069-01-01")),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S.%f", "%d-%b-%y %H:%M:%S.%f", "%b %d, %Y %I:%M:%S.%f %p"]),
)
def test_any_moment_is_read_back(moment, spelling):
    assert parse_time(moment.strftime(spelling), ReadOptions()) == from_datetime(moment)


def test_a_spreadsheet_drops_the_time_at_midnight(saved):
    assert times(read(saved(table("1/13/2026 11:59 PM", "1/14/2026", "1/14/2026 12:01 AM")))) == [
        "2026-01-13T23:59:00Z",
        "2026-01-14T00:00:00Z",
        "2026-01-14T00:01:00Z",
    ]


@pytest.mark.parametrize("stamp", ["01/02/2026", "01-02-2026", "01-02-26"])
def test_day_or_month_first_is_never_guessed(saved, stamp):
    path = saved(table(stamp))
    with pytest.raises(InputError, match=r"row 2: .*ambiguous.*--day-first"):
        read(path)
    assert times(read(path, day_first=True)) == ["2026-02-01T00:00:00Z"]
    assert times(read(path, day_first=False)) == ["2026-01-02T00:00:00Z"]


def test_a_short_year_among_dashes_may_come_first(saved):
    path = saved(table("26-01-13"))
    with pytest.raises(InputError, match="--time-format"):
        read(path)
    assert times(read(path, time_format="%y-%m-%d")) == ["2026-01-13T00:00:00Z"]


def test_a_later_row_or_another_file_settles_the_order(saved, monkeypatch):
    monkeypatch.setattr(text, "_CHUNK", 20)
    month = saved(table(*(f"{day:02}/02/2026" for day in range(1, 15))))
    other = saved(table("01/03/2026"), "other.csv")
    assert times(read(month, other))[::14] == ["2026-02-01T00:00:00Z", "2026-03-01T00:00:00Z"]


@pytest.mark.parametrize(
    "stamp", ["2026-02-30 08:00", "2026-01-13 25:00", "1899-01-01", "9999-01-01"]
)
def test_impossible_times_are_errors(saved, stamp):
    with pytest.raises(InputError, match="row 3"):
        read(saved(table("2026-01-13 08:00", stamp)))


def test_the_zone_applies_only_to_times_that_state_none(saved):
    path = saved(table("2026-07-01 12:00", "2026-07-01T12:00Z"))
    assert times(read(path, timezone=BERLIN)) == ["2026-07-01T10:00:00Z", "2026-07-01T12:00:00Z"]


NIGHT = [datetime(2026, 10, 24, 22, tzinfo=UTC) + timedelta(minutes=20 * n) for n in range(15)]
LOCAL = [moment.astimezone(ZoneInfo(BERLIN)).strftime("%Y-%m-%d %H:%M") for moment in NIGHT]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("chunk", [text._CHUNK, 30])
def test_rows_that_run_through_the_repeated_hour_settle_it(saved, monkeypatch, order, chunk):
    monkeypatch.setattr(text, "_CHUNK", chunk)
    samples = read(saved(table(*LOCAL[::order])), timezone=BERLIN)
    assert samples.times.tolist() == [from_datetime(moment) for moment in NIGHT]


def test_a_repeated_hour_with_no_zone_asks_for_one(saved):
    with pytest.raises(InputError, match=r"daylight saving.*--timezone"):
        read(saved(table(*LOCAL)))


def test_a_repeated_hour_that_nothing_settles_asks_which(saved):
    path = saved(table("2026-10-25 01:30", "2026-10-25 02:30"))
    with pytest.raises(InputError, match=r"row 3: .*--repeated-hour"):
        read(path, timezone=BERLIN)
    assert times(read(path, timezone=BERLIN, repeated_hour="second"))[1] == "2026-10-25T01:30:00Z"


def test_a_skipped_hour_is_an_error(saved):
    with pytest.raises(InputError, match="skipped 2026-03-29 02:30"):
        read(saved(table("2026-03-29 02:30")), timezone=BERLIN)


def test_times_in_options_are_read_as_in_files():
    assert (
        iso(parse_time("2026-07-01T12:00", ReadOptions(timezone=BERLIN))) == "2026-07-01T10:00:00Z"
    )
    assert iso(parse_time("2026-07-01", ReadOptions(time_format="%j/%y"))) == "2026-07-01T00:00:00Z"
    for bad in "yesterday", "01/02/2026", "", "5":
        with pytest.raises(InputError):
            parse_time(bad, ReadOptions())
