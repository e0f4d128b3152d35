"""What files and messages spell alike: switch states, qualities and times given as numbers."""

import re
from datetime import UTC, datetime

from monitor.times import from_datetime

SWITCHES = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0}

# Times outside this range come from a clock that was never set, or from a mistaken unit.
EARLIEST = 0
LATEST = from_datetime(datetime(2200, 1, 1, tzinfo=UTC))

# A smaller number counts from the start of a run; it is no Unix time.
SMALLEST_EPOCH = 1e8

_GOOD = re.compile(r"\s*(good|ok\b|true|valid|yes|the operation succeeded)|.*statusgood", re.I)


def is_good(quality: str) -> bool:
    """Whether a quality in words vouches for its reading. `Uncertain` does not."""
    return bool(_GOOD.match(quality[:200]))


def epoch_ticks(number: float) -> int:
    """Nanoseconds in the unit of a Unix time. Its size tells s, ms, µs and ns apart."""
    return 10**9 if number < 1e11 else 10**6 if number < 1e14 else 10**3 if number < 1e17 else 1
