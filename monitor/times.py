"""Times and durations are whole microseconds; a time counts from 1970-01-01T00:00Z."""

import re
from datetime import UTC, datetime, timedelta

from monitor.errors import InputError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_UNITS = {"d": DAY, "h": HOUR, "min": MINUTE, "s": SECOND, "ms": 1000}


def from_datetime(moment: datetime) -> int:
    """A moment with no zone is taken as UTC."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _TICK


def iso(time: int) -> str:
    """ISO 8601 in UTC, with a fraction only where there is one."""
    return (_EPOCH + int(time) * _TICK).isoformat().replace("+00:00", "Z")


def parse_duration(text: str) -> int:
    """Read `90s`, `3 min`, `1.5h` or `2d`."""
    match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d+)?)\s*(ms|s|min|m|h|d)\s*", text)
    if not match:
        raise InputError(f"{text!r} is not a duration: write it like 30s, 3min, 1.5h or 2d")
    return round(float(match[1]) * _UNITS.get(match[2], MINUTE))


def duration(span: float) -> str:
    """A duration in the largest unit that fits, for people."""
    unit = next((name for name, size in _UNITS.items() if span >= size), "ms")
    return f"{span / _UNITS[unit]:.4g} {unit}"


# Where recordings with no time column start.
ORIGIN = from_datetime(datetime(2000, 1, 1, tzinfo=UTC))
