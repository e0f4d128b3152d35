"""Time columns, in the usual spellings and in any zone."""

import re
from datetime import UTC, datetime

import numpy as np
import polars as pl

from monitor.arrays import Ints
from monitor.errors import InputError
from monitor.formats.files.options import ReadOptions
from monitor.formats.words import EARLIEST, LATEST, SMALLEST_EPOCH, epoch_ticks
from monitor.times import DAY, MINUTE, SECOND, from_datetime

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"(?:{'|'.join(_MONTHS)})[a-z]*"
_CLOCK = (
    r"(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})"
    r"(?:[:.](?P<second>[0-9]{2})(?:[.,:](?P<fraction>[0-9]{1,9}))?)? *(?P<half>[ap]m)?"
)
# In lower case. The three parts of a date, a, b and c, come in any order.
_TIME = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    rf"(?P<a>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})(?P<joint>[-/.]|\.? )(?P<b>[0-9]{{1,2}}|{_MONTH})"
    rf"(?:[-/.]|[,.]? )(?P<c>[0-9]{{4}}|[0-9]{{1,2}})(?:[t ,_:-]+{_CLOCK})?"
    r" *(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<east>[0-9]{1,2}):?(?P<more>[0-9]{2})?)?$"
)
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ](?:[01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,9})?Z?$"
_COMPACT = (
    r"^((?:19|20|21)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
    r"(?:[t _-]?([0-2]\d):?([0-5]\d):?([0-5]\d(?:\.\d+)?)?(z|[+-]\d\d:?\d\d)?)?$"
)
# A workbook gives a time of day a date of its own.
_NO_DATE = r"^1899-12-3[01] "
_SERIAL_ORIGIN = from_datetime(datetime(1899, 12, 30, tzinfo=UTC))
SERIAL_DAYS = (29_000, 73_000)  # a spreadsheet's count of days, from 1979 to 2099


def is_date(cell: str) -> bool:
    """Whether the cell is a date in words or figures, with or without a time of day."""
    cell = " ".join(cell.lower().split())
    return bool(re.match(_TIME, cell) and not re.match(_NO_DATE, cell)) or bool(
        re.match(_COMPACT, cell) and not cell.isdigit()
    )


def is_time_of_day(cell: str) -> bool:
    return ":" in cell and bool(re.fullmatch(f"(?:{_NO_DATE})?{_CLOCK}", cell.lower()))


def looks_like_time(cell: str) -> bool:
    return is_date(cell) or is_time_of_day(cell)


def joined(dates: pl.Series, times_of_day: pl.Series) -> pl.Series:
    """One column from the two that many exports have."""
    days = dates.cast(pl.String).str.strip_chars().str.replace(r"[ T]0?0:00(:00[.0]*)?$", "")
    return days + " " + times_of_day.cast(pl.String).str.strip_chars().str.replace(_NO_DATE, "")


def _parts(cells: pl.Series) -> pl.DataFrame:
    text = cells.cast(pl.String).str.to_lowercase().str.strip_chars()
    text = text.str.replace_all(r"\s{2,}|[\s--[ ]]", " ")
    if text.str.contains(r"^\d{8}").any():
        text = text.str.replace(r"^(\d{8})$", "${1}0000")
        text = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7").str.replace(r":($|[z+-])", "$1")
    return text.str.extract_groups(_TIME).struct.unnest()


def _figure(part: str) -> pl.Expr:
    return pl.col(part).cast(pl.Int64, strict=False)


_YEAR_FIRST = pl.col("a").str.len_bytes() == 4
_TWO_WAYS = ~_YEAR_FIRST & _figure("a").is_not_null() & _figure("b").is_not_null()


def day_order(cells: pl.Series) -> tuple[bool | None, int | None]:
    """Whether the cells show that the day comes first; and the first that leaves it in doubt."""
    parts = _parts(cells).with_row_index().filter(_TWO_WAYS)
    # With dashes and a short year, the year may come first too, and no date rules that out.
    telling = parts.filter((pl.col("joint") != "-") | (pl.col("c").str.len_bytes() == 4))
    if telling.filter(_figure("b") > 12).height:
        return False, None
    if telling.filter((_figure("a") > 12) | pl.col("joint").str.starts_with(".")).height:
        return True, None
    doubtful = parts.filter(_figure("a") != _figure("b"))
    return None, doubtful["index"][0] if doubtful.height else None


def order_in_doubt(cell: object) -> str:
    return (
        f"the date {cell!r} is ambiguous: the day or the month may come first. "
        "Say which with --day-first or --month-first, or give --time-format."
    )


def read_times(cells: pl.Series, options: ReadOptions, day_first: bool) -> pl.DataFrame:
    """`time`, null where a cell is no time; and `local`, true where it is in no stated zone."""
    if options.time_format and not cells.dtype.is_temporal():
        text = cells.cast(pl.String).str.strip_chars()
        try:
            cells = text.str.to_datetime(options.time_format, strict=False, time_unit="us")
        except pl.exceptions.PolarsError as error:
            raise InputError(f"--time-format {options.time_format!r}: {error}") from None
    if cells.dtype == pl.Date:
        cells = cells.cast(pl.Datetime("us"))
    if isinstance(cells.dtype, pl.Datetime):
        found = pl.DataFrame({"time": cells.dt.epoch("us"), "local": not cells.dtype.time_zone})
    else:
        text = cells.cast(pl.String).str.strip_chars()
        first = text.drop_nulls().first()
        if isinstance(first, str) and re.fullmatch(r"[\d.,eE+]+", first) and not _spelled(first):
            found = _counted(text.str.replace(",", "."))
        elif text.str.contains(_ISO).all():  # as below, but quicker
            plain = text.str.replace(" ", "T", literal=True).str.strip_suffix("Z")
            moments = plain.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", strict=False, time_unit="us")
            found = pl.DataFrame(
                {"time": moments.dt.epoch("us"), "local": ~text.str.ends_with("Z")}
            )
        else:
            distinct = text.unique(maintain_order=True).rename("cell")
            read = _spelled_times(distinct, day_first).with_columns(distinct)
            found = text.to_frame("cell").join(read, "cell", "left", maintain_order="left")
    time = pl.col("time")
    return found.select(pl.when(time.is_between(EARLIEST, LATEST - 1)).then(time), "local")


def _spelled(cell: str) -> bool:
    return is_date(cell) or (len(cell) in (8, 12, 14) and bool(re.match(_COMPACT, cell)))


def counts_from_an_epoch(cell: str) -> bool:
    """Whether a number is a Unix time, or a date in figures such as 20260112."""
    try:
        return _spelled(cell) or float(cell.replace(",", ".")) >= SMALLEST_EPOCH
    except ValueError:
        return False


def _counted(text: pl.Series) -> pl.DataFrame:
    """Unix times, or a spreadsheet's days."""
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    typical = numbers.median()
    if not isinstance(typical, float) or typical < SMALLEST_EPOCH:
        days = numbers.set(~numbers.is_between(*SERIAL_DAYS).fill_null(False), None)
        # A day's fraction is seldom exact: 08:03 may be stored as 08:02:59.9997.
        seconds = days * (DAY / SECOND)
        seconds = seconds.round(0 if ((seconds - seconds.round()).abs() < 0.05).all() else 3)
        time = (seconds * 1000).round().cast(pl.Int64) * 1000 + _SERIAL_ORIGIN
        return pl.DataFrame({"time": time, "local": True})
    time = (numbers * (epoch_ticks(typical) / 1000)).round().cast(pl.Int64, strict=False)
    return pl.DataFrame({"time": time, "local": False})


def _spelled_times(cells: pl.Series, day_first: bool) -> pl.DataFrame:
    def named(part: str) -> pl.Expr:
        months = {name: number for number, name in enumerate(_MONTHS, 1)}
        return pl.col(part).str.head(3).replace_strict(months, default=_figure(part))

    month_first = _figure("a").is_null() | (_TWO_WAYS & (not day_first))
    year = pl.when(_YEAR_FIRST).then(_figure("a")).otherwise(_figure("c"))
    year += pl.when(year < 70).then(2000).when(year < 100).then(1900).otherwise(0)
    month = pl.when(month_first).then(named("a")).otherwise(named("b"))
    day = pl.when(month_first).then(_figure("b")).otherwise(_figure("a"))
    day = pl.when(_YEAR_FIRST).then(_figure("c")).otherwise(day)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)

    hour, minute, second = (_figure(part).fill_null(0) for part in ("hour", "minute", "second"))
    valid = (hour * 3600 + minute * 60 + second <= 86400) & (minute < 60) & (second <= 60)
    hour = (hour % 12 + 12 * (pl.col("half") == "pm")).fill_null(hour)
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    east = (_figure("east") * 60 + _figure("more").fill_null(0)).fill_null(0)
    east = pl.when(pl.col("sign") == "-").then(-east).otherwise(east)
    time = date.cast(pl.Int64) * DAY + (hour * 60 + minute - east) * MINUTE
    return _parts(cells).select(
        time=pl.when(valid).then(time + second * SECOND + fraction),
        local=pl.col("utc").is_null() & pl.col("sign").is_null(),
    )


def in_utc(found: pl.DataFrame, zone: str | None) -> tuple[Ints, Ints]:
    """The earliest and the latest that each time may be; -1 for one that the clocks skipped."""
    time = pl.col("time")
    if zone is None:
        return found["time"].to_numpy(), found["time"].to_numpy()
    local = time.cast(pl.Datetime("us"))
    try:
        both = found.select(
            pl.when("local")
            .then(local.dt.replace_time_zone(zone, ambiguous=end, non_existent="null").dt.epoch())
            .otherwise(time)
            .fill_null(-1)
            .alias(end)
            for end in ("earliest", "latest")
        )
    except pl.exceptions.PolarsError:
        raise InputError(f"--timezone {zone}: name a zone like Europe/Berlin.") from None
    return np.array(both["earliest"]), np.array(both["latest"])


def read_one_time(text: str, options: ReadOptions) -> int:
    cells = pl.Series([text])
    day_first, doubt = day_order(cells)
    if options.day_first is not None:
        day_first = options.day_first
    elif doubt is not None and not options.time_format:
        raise InputError(order_in_doubt(text))
    found = read_times(cells, options, bool(day_first))
    if found["time"].has_nulls() and (doubt is None or options.day_first is not None):
        found = read_times(cells, ReadOptions(), bool(day_first))
    if found["time"].has_nulls():
        raise InputError(f"{text!r} is not a time. Write it like 2026-01-05T08:00.")
    earliest, latest = in_utc(found, options.timezone)
    if earliest[0] < 0 or (earliest[0] != latest[0] and not options.repeated_hour):
        raise InputError(
            f"{text!r} is skipped or repeated by daylight saving in {options.timezone}. "
            "Add its offset, as in 2026-10-25T02:30+01:00."
        )
    return int((latest if options.repeated_hour == "second" else earliest)[0])
