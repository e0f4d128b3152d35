"""The options of every command that reads recordings."""

import codecs
import io
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import fields
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from monitor.errors import InputError
from monitor.formats.files.options import ReadOptions
from monitor.times import parse_duration


def add_reading_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading files", "Needed only where a message asks for one, or for unusual column names."
    ).add_argument
    for role in ("time", "unit", "batch", "phase"):
        add(f"--{role}-column", metavar="NAME", help=f"the column that holds the {role}")
    add("--label-column", metavar="NAME", help="the column that marks known faults")
    add("--unit-name", metavar="NAME", help="take all the files as this one unit")
    add("--timezone", type=_zone, metavar="ZONE", help="of times with no zone (default: UTC)")
    add("--day-first", action="store_const", const=True, help="01/02/2026 is 1 February")
    add(
        "--month-first",
        action="store_const",
        const=False,
        dest="day_first",
        help="01/02/2026 is 2 January",
    )
    add("--time-format", metavar="FORMAT", help="for unusual times, such as '%%Y-%%j %%H:%%M'")
    add(
        "--repeated-hour",
        choices=("first", "second"),
        help="which is meant of the two hours when daylight saving ends",
    )
    add(
        "--period",
        type=_period,
        metavar="DURATION",
        help="between samples, such as 3min, for long tables and for rows with no time",
    )
    add("--decimal", choices=("point", "comma"), help="the decimal mark")
    add("--encoding", type=_encoding, metavar="NAME", help="of text files (default: utf-8)")
    add("--sheet", metavar="NAME", help="of a workbook")

    add = parser.add_argument_group("long tables (one reading a row)").add_argument
    for role in ("tag", "value", "quality"):
        add(f"--{role}-column", metavar="NAME", help=f"the column that holds the {role}")
    add("--good-quality", type=_codes, metavar="A,B", help="the qualities that mean good")
    add(
        "--address",
        action="append",
        dest="addresses",
        type=_address,
        metavar="TEMPLATE",
        help="splits names into unit and tag, such as 'site.{unit}.{tag}' (repeatable)",
    )
    add("--max-age", type=_duration, metavar="DURATION", help="how long a last value is held")


def read_options(args: Namespace) -> ReadOptions:
    given = {field.name: getattr(args, field.name) for field in fields(ReadOptions)}
    given["addresses"] = tuple(given["addresses"] or ())
    return ReadOptions(**{name: value for name, value in given.items() if value is not None})


def parse_time(text: str, options: ReadOptions) -> int:
    """A time given in an option, read as it would be in a file."""
    from monitor.formats.files.clock import read_one_time

    return read_one_time(text, options)


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ArgumentTypeError(f"{name!r} is no time zone: name one like Europe/Berlin") from None


def _duration(text: str) -> int:
    try:
        return parse_duration(text)
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None


def _period(text: str) -> int:
    if not _duration(text):
        raise ArgumentTypeError("a period is longer than 0")
    return _duration(text)


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name)  # refuses codecs that are not for text
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is no encoding: name one like cp1252") from None
    return ReadOptions.encoding if codecs.lookup(name).name == "utf-8" else name


def _codes(text: str) -> tuple[str, ...]:
    return tuple(code.strip() for code in text.split(","))


def _address(template: str) -> str:
    from monitor.settings.messages import check_address

    try:
        return check_address(template)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
