"""Structured logs on standard error, in which no one kind of line can flood.

A line's message is a constant. What varies goes in `extra`, and comes out as fields.
"""

import json
import logging
import sys
from dataclasses import dataclass

from monitor.settings.daemon import LogSettings
from monitor.times import SECOND, iso

BURST = 10  # lines of one kind in each window
WINDOW_SECONDS = 60

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure_logs(settings: LogSettings) -> None:
    handler = logging.StreamHandler()
    as_text = settings.format == "text" or (settings.format == "auto" and sys.stderr.isatty())
    handler.setFormatter(Lines(as_text))
    handler.addFilter(Throttle())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("monitor").setLevel(settings.level.upper())
    # aiokafka logs every retry as an error, where the worker gives the cause once. It never goes
    # below WARNING, because its debug lines hold whole requests, passwords included.
    verbose = settings.level == "debug"
    logging.getLogger("aiokafka").setLevel(logging.WARNING if verbose else logging.CRITICAL)
    logging.getLogger("asyncio").addFilter(_not_from_an_abandoned_client)


def _not_from_an_abandoned_client(record: logging.LogRecord) -> bool:
    """A Kafka client dropped in an outage leaves tasks behind, which asyncio reports as errors."""
    error = record.exc_info[1] if record.exc_info else None
    return "aiokafka" not in record.getMessage() + type(error).__module__


@dataclass
class _Window:
    opened: float
    lines: int = 0


class Throttle(logging.Filter):
    """A kind of line is a place in the code, a message and a `reason`."""

    def __init__(self) -> None:
        super().__init__()
        self._windows: dict[tuple[object, ...], _Window] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        # Libraries put variable text in their messages, which would make the kinds countless.
        message = record.msg if record.name.startswith("monitor") else None
        kind = (record.pathname, record.lineno, message, getattr(record, "reason", None))
        window = self._windows.setdefault(kind, _Window(record.created))
        if not 0 <= record.created - window.opened < WINDOW_SECONDS:
            if window.lines > BURST:
                record.suppressed = window.lines - BURST
            window.opened, window.lines = record.created, 0
        window.lines += 1
        return window.lines <= BURST


class Lines(logging.Formatter):
    """Values are written as JSON in both formats, so a unit's name cannot forge a line."""

    def __init__(self, as_text: bool) -> None:
        super().__init__()
        self._as_text = as_text

    def format(self, record: logging.LogRecord) -> str:
        time, level = iso(round(record.created * SECOND)), record.levelname.lower()
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        if self._as_text:
            pairs = (f"{name}={json.dumps(value, default=str)}" for name, value in fields.items())
            return " ".join([f"{time[:19]}Z {level:7} {record.getMessage()}", *pairs])
        line = {"time": time, "level": level, "logger": record.name, "message": record.getMessage()}
        return json.dumps(line | fields, default=str)
