"""The little that evaluation keeps of each sample, and which samples are known to be faulty."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from monitor.arrays import Bools
from monitor.engine.engine import Engine
from monitor.engine.result import Result
from monitor.events import Alarm, BatchSummary
from monitor.formats.names import fold
from monitor.samples import Samples
from monitor.scoring import Reason
from monitor.times import from_datetime

NORMAL_LABELS = ("0", "normal", "false", "no", "none", "ok", "good")

ROW = np.dtype([("time", "i8"), ("verdict", "i1"), ("alarm", "?"), ("labelled", "?")])
Rows = NDArray[np.void]

# These rows are no part of a unit's course, and would break the order of its times.
_STRAY = [Reason.duplicate, Reason.late, Reason.time_jump]


@dataclass(frozen=True)
class Mark:
    """A place in a recording or a batch: a sample's number, from 1, or else a time."""

    value: int
    is_time: bool

    def reached(self, rows: Rows) -> Bools:
        return np.asarray(
            (rows["time"] if self.is_time else np.arange(len(rows)) + 1) >= self.value
        )


@dataclass(frozen=True)
class Truth:
    """The fault acts from `start` until just before `end`. With no start, the labels tell."""

    start: Mark | None = None
    end: Mark | None = None

    def faulty(self, rows: Rows) -> Bools:
        if self.start is None:
            return rows["labelled"]
        return self.start.reached(rows) & ~(self.end.reached(rows) if self.end else np.False_)


@dataclass
class Trace:
    """One unit, or one batch id on one unit."""

    blocks: list[Rows] = field(default_factory=list)
    raised: list[Alarm] = field(default_factory=list)

    def rows(self) -> Rows:
        return np.concatenate([np.empty(0, ROW), *self.blocks])


class Traces:
    """Gathers results. A label marks a fault unless it is empty or one of `normal_labels`."""

    def __init__(self, normal_labels: Iterable[str] = NORMAL_LABELS) -> None:
        self.of: defaultdict[tuple[str, str | None], Trace] = defaultdict(Trace)
        self.summaries: list[BatchSummary] = []
        normal = {"", *map(_meaning, normal_labels)}
        self._is_fault = lru_cache(lambda label: _meaning(label or "") not in normal)

    def add(self, result: Result) -> None:
        samples = result.samples
        rows = np.zeros(len(samples), ROW)
        rows["time"], rows["verdict"], rows["alarm"] = samples.times, result.verdict, result.alarm
        if samples.labels:
            rows["labelled"] = list(map(self._is_fault, samples.labels))

        batches = samples.batches if result.route.fitted.is_batch else None
        places = defaultdict(list)
        for row in np.flatnonzero(~np.isin(result.reason, _STRAY)).tolist():
            places[samples.units[row], batches[row] if batches else None].append(row)
        for key, index in places.items():
            self.of[key].blocks.append(rows[index])
        for event in result.events:
            if isinstance(event, BatchSummary):
                self.summaries.append(event)
            elif event.state == "raised":
                self.of[event.unit, event.batch].raised.append(event)

    def close(self, engine: Engine) -> None:
        """The end of a file ends no batch, but those that it leaves open still need a verdict."""
        for overview in engine.overview():
            route, count = overview.route, len(overview.units)
            if not any(overview.batches):
                continue
            # An end marker that repeats the last sample's time ends its batch and is not scored.
            markers = Samples(
                route.tags,
                overview.units,
                overview.times,
                np.full((count, len(route.tags)), np.nan),
                overview.batches,
                ends=np.ones(count, dtype=bool),
            )
            self.summaries += [
                replace(event, ended_by="abandoned")
                for event in engine.process(route, markers).events
                if isinstance(event, BatchSummary)
            ]


def from_iso(text: str) -> int:
    return from_datetime(datetime.fromisoformat(text))


def row_of(alarm: Alarm, rows: Rows) -> int:
    return min(int(np.searchsorted(rows["time"], from_iso(alarm.time))), len(rows) - 1)


def _meaning(label: str) -> str | float:
    """The same for `0`, `0.0` and `0,0`, and for `Normal` and `normal`."""
    try:
        return float(label.replace(",", "."))
    except ValueError:
        return fold(label)
