"""The parts that messages of every shape are made of. Each reader returns or raises `Refusal`."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, Protocol, get_args

import orjson

from monitor.formats.words import EARLIEST, LATEST, SMALLEST_EPOCH, SWITCHES, epoch_ticks
from monitor.samples import MAX_NAME
from monitor.times import from_datetime

Why = Literal[
    "tombstone",
    "too_large",
    "too_deep",
    "not_json",
    "wrong_shape",
    "bad_time",
    "bad_name",
    "too_many_tags",
    "unknown_unit",
    "unknown_tag",
    "too_many_units",
    "late_reading",
]
REASONS: tuple[str, ...] = get_args(Why)

# A whole string, to be kept, or a number that JSON forbids but many writers emit.
_NOT_FINITE = re.compile(
    rb'("(?:[^"\\]|\\.)*+"?)|[-+]?(?:NaN|nan|Infinity|[Ii]nf)\b'
    rb"|(?<![\d.])-?\d[\d.]*+[eE]\+?(?:309|3[1-9]\d|[4-9]\d\d|[1-9]\d{3,})"
)


class Record(Protocol):
    @property
    def key(self) -> bytes | None: ...

    @property
    def value(self) -> bytes | None: ...


@dataclass(frozen=True)
class Rejection:
    index: int  # of the record, in the block given
    reason: str  # one of REASONS
    detail: str


class Refusal(Exception):
    def __init__(self, reason: Why, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason

    def of(self, index: int) -> Rejection:
        return Rejection(index, self.reason, str(self))


def parse(raw: bytes | None, max_bytes: int) -> Any:
    if raw is None:
        raise Refusal("tombstone", "the record has no value")
    if len(raw) > max_bytes:
        raise Refusal("too_large", f"{len(raw)} bytes, and messages.max_bytes is {max_bytes}")
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise Refusal("too_deep", "nested more than 1024 deep") from None
        refusal = Refusal("not_json", str(error))
    # One NaN must not cost the sample its other readings.
    if raw.lstrip()[:1] in (b"{", b"["):
        try:
            return orjson.loads(_NOT_FINITE.sub(lambda found: found[1] or b"null", raw))
        except orjson.JSONDecodeError:
            pass
    raise refusal


def shown(value: object) -> str:
    """A short, printable account of something that a message held."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return "missing" if value is None else repr(value[:60] if isinstance(value, str) else value)


def an_object(value: object, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Refusal("wrong_shape", f"{what} is {shown(value)}, not an object")
    return value


def a_list(value: object, what: str) -> list[Any]:
    if not isinstance(value, list):
        raise Refusal("wrong_shape", f"{what} is {shown(value)}, not a list")
    return value


def a_name(value: object, what: str) -> str | None:
    """A name, which may be given as a number. None where there is none."""
    if value is None:
        return None
    if isinstance(value, dict | list):
        raise Refusal("wrong_shape", f"{what} is {shown(value)}, not a name")
    name = value.strip() if isinstance(value, str) else str(value).removesuffix(".0")
    if len(name) > MAX_NAME:
        raise Refusal("bad_name", f"{what} is longer than {MAX_NAME} characters")
    return name or None


def key_text(record: Record) -> str | None:
    try:
        return record.key.decode() if record.key else None
    except UnicodeDecodeError:
        raise Refusal("bad_name", "the record's key is not UTF-8 text") from None


def a_time(value: object) -> int:
    """ISO 8601, or a Unix time in s, ms, µs or ns."""
    time = -1
    if isinstance(value, str) and value.isdecimal() and 8 < len(value) < 20:
        value = int(value)
    if isinstance(value, str):
        try:
            time = from_datetime(datetime.fromisoformat(value))
        except ValueError:
            raise Refusal("bad_time", f"the time {shown(value)} is not ISO 8601") from None
    elif isinstance(value, int | float) and SMALLEST_EPOCH <= value < 1e19:
        ticks = epoch_ticks(value)
        time = value * ticks // 1000 if isinstance(value, int) else round(value * (ticks / 1000))
    if not EARLIEST <= time < LATEST:
        raise Refusal("bad_time", f"the time is {shown(value)}, not one from 1970 to 2199")
    return time


def a_reading(value: object, tag: str) -> float:
    """A finite number, or NaN for a missing reading, as a word such as `Bad` is."""
    if isinstance(value, int | float):
        return float(value)
    if value is None:
        return math.nan
    if not isinstance(value, str):
        raise Refusal("wrong_shape", f"the reading of {shown(tag)} is {shown(value)}")
    try:
        number = float(value)
    except ValueError:
        return SWITCHES.get(value.strip().lower(), math.nan)
    return number if math.isfinite(number) else math.nan
