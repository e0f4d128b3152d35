"""Readings that come one at a time, gathered into samples. Files and the bus both come here.

A unit's samples lie on a grid, one period apart. The sample at g takes each tag's last reading up
to g. A tag with none in that period takes one that came just after g, which is how jitter looks;
failing that, its last value is held. The sample closes once the unit's own clock, which is its
newest reading, has passed g by the allowance for lateness.

Only `Assembler.elapse` knows of any other clock, so the same readings in the same order always
give the same samples.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from monitor.samples import Samples
from monitor.times import DAY, SECOND

# Readings are keyed by the tag's column. These columns hold text, which is held for any time.
BATCH, PHASE, LABEL = -1, -2, -3
Readings = dict[int, Any]

LONGEST_FILL = 10  # periods without any reading that are filled; a longer silence is a gap
STEADY = 20  # a tag heard in so many samples in a row is not one that is logged on change...
STEADY_AGE = 3  # ...so by default it counts as lost after this many periods
_SETTLED = 3  # samples after which a jump in time is believed
_MOST_OPEN = 8000  # readings that wait in one unit


@dataclass(frozen=True)
class Grid:
    """The rules of assembly for one model."""

    tags: tuple[str, ...]
    kpis: frozenset[int]  # never held
    period: int
    max_age: int | None = None
    lateness: int | None = None
    marked: bool = False  # whether a batch id or the like may come, besides the tags

    @cached_property
    def jitter(self) -> int:
        return max(1, min(self.period // 5, 30 * SECOND))

    @cached_property
    def wait(self) -> int:
        usual = min(max(2 * self.period, 2 * SECOND), 30 * SECOND)
        return max(self.jitter, usual if self.lateness is None else self.lateness)

    @cached_property
    def reach(self) -> int:
        """A step in time beyond this is a jump."""
        return (LONGEST_FILL + 1) * self.period

    @cached_property
    def most_open(self) -> int:
        return max(4, _MOST_OPEN // len(self.tags))

    @cached_property
    def blank(self) -> Readings:
        return dict.fromkeys(range(len(self.tags)), math.nan)

    def age(self, steady: bool) -> int:
        """How long a last value is held."""
        if self.max_age is not None:
            return self.max_age
        return STEADY_AGE * self.period + self.jitter if steady else max(DAY, STEADY * self.period)


class Row(NamedTuple):
    time: int
    values: list[float]
    batch: str | None
    phase: str | None
    label: str | None


@dataclass
class Latest:
    """The latest reading of each tag, whatever the order in which they come."""

    values: Readings = field(default_factory=dict)
    times: dict[int, int] = field(default_factory=dict)
    newest: int = -1

    def put(self, time: int, readings: Readings) -> None:
        if time >= self.newest:
            self.newest = time
        else:
            readings = {c: value for c, value in readings.items() if time >= self.times.get(c, -1)}
        self.values |= readings
        self.times |= dict.fromkeys(readings, time)

    def absorb(self, later: "Latest") -> None:
        self.values |= later.values
        self.times |= later.times
        self.newest = max(self.newest, later.newest)


@dataclass
class Assembler:
    """One unit. Finished samples gather in `ready`, for the caller to take."""

    grid: Grid
    # By a sample's time: the readings up to it, and those just after it.
    open: dict[int, tuple[Latest, Latest]] = field(default_factory=dict)
    held: Latest = field(default_factory=Latest)
    streaks: dict[int, int] = field(default_factory=dict)  # since when each tag is in every sample
    lapsed: set[int] = field(default_factory=set)  # steady tags that have stopped
    anchor: int = 0  # a point of the grid
    newest: int | None = None
    closed: int | None = None  # the last sample's time
    complete: bool = False  # whether that sample closed because it lacked nothing
    before_jump: int | None = None  # the last sample's time before the latest jump
    since_jump: int = 0  # samples
    stray: int | None = None  # the time of the first of a run of readings from long ago
    strayed: int = 0  # its column
    ready: list[Row] = field(default_factory=list)
    expired: Counter[int] = field(default_factory=Counter)  # times that a tag grew too old

    def add(self, time: int, readings: Readings) -> bool:
        """Take readings of one time. False if they are too late for their sample."""
        grid = self.grid
        newest = self._follow(time, readings)
        sample = time + (self.anchor - time) % grid.period
        after = sample != time and time - (sample - grid.period) < grid.jitter
        sample -= after * grid.period
        is_closed = self.closed is not None and sample <= self.closed + grid.period // 2
        if is_closed or sample < newest - grid.wait:
            known = all(self.held.times.get(column) == time for column in readings)
            # They still count for later samples: a tag logged on change will not say it again.
            self.held.put(time, readings)
            return known or (self.complete and sample == self.closed)
        if sample not in self.open:
            self.open[sample] = Latest(), Latest()
        self.open[sample][after].put(time, readings)
        self._close_until(newest - grid.wait)
        return True

    def elapse(self, quiet: int) -> None:
        """Let the unit's clock run on for a time in which nothing came."""
        if self.newest is not None:
            self._close_until(self.newest + quiet - self.grid.wait)

    def finish(self) -> None:
        self._close_until(max(self.open, default=0) + 1)

    def _follow(self, time: int, readings: Readings) -> int:
        """Move the unit's clock. One reading dated years ahead must not make all others late."""
        grid = self.grid
        if self.newest is None or time - self.newest > grid.reach:
            self._close_until(time - grid.wait)
            self.before_jump, self.since_jump = self.closed, 0
            self._start_at(time)
        elif self.newest - time <= grid.reach + grid.wait:
            self.stray = None
        elif news := self._news(time, readings):
            if self._resumes(time):
                self._go_back(time, self.before_jump)
            elif self._runs_on(time, news, self.newest):
                self._go_back(time, None)
        self.newest = time if self.newest is None else max(self.newest, time)
        return self.newest

    def _news(self, time: int, readings: Readings) -> list[int]:
        """Lab results are old by nature, and gateways repeat old values: neither shows a clock."""
        times = self.held.times
        return [c for c in readings if c not in self.grid.kpis and times.get(c) != time]

    def _runs_on(self, time: int, columns: list[int], newest: int) -> bool:
        """Whether a tag has now advanced twice from long ago, with nothing current in between."""
        grid = self.grid
        if self.stray is None or abs(time - self.stray) > grid.reach:
            self.stray, self.strayed = time, columns[0]
        advanced = self.strayed in columns and time - self.stray > grid.period // 2
        doubted = self.since_jump < _SETTLED or newest - time > max(DAY, 100 * grid.period)
        return advanced and doubted

    def _resumes(self, time: int) -> bool:
        """Whether the unit is back where it was before a jump that nothing has confirmed."""
        if self.before_jump is None or self.since_jump >= _SETTLED:
            return False
        return -self.grid.period < time - self.before_jump <= self.grid.reach

    def _start_at(self, time: int) -> None:
        """The grid passes through the first reading, unless that is nearly on it already."""
        period = self.grid.period
        if abs((time - self.anchor + period // 2) % period - period // 2) > self.grid.jitter // 4:
            self.anchor = time

    def _go_back(self, time: int, closed: int | None) -> None:
        # The samples jumped to stay open, in case that clock was the right one after all.
        jumped = self.newest or 0
        self.open = {g: each for g, each in self.open.items() if abs(g - jumped) <= self.grid.reach}
        for column in [c for c, when in self.held.times.items() if when > time + self.grid.reach]:
            del self.held.times[column]
            self.held.values.pop(column, None)
        self.anchor = closed or 0
        if closed is None:
            self._start_at(time)
        self.newest, self.closed, self.complete = time, closed, False
        self.before_jump, self.since_jump, self.stray = None, 0, None

    def _close_until(self, limit: int) -> None:
        while self.open:
            sample = min(self.open)
            complete = self._lacks_nothing(sample)
            if not (sample < limit or complete or len(self.open) > self.grid.most_open):
                return
            before, after = self.open.pop(sample)
            self._fill_until(sample, after.values | before.values)
            self._close(sample, before, after)
            self.complete = complete
            self.since_jump += 1

    def _lacks_nothing(self, sample: int) -> bool:
        """Whether the next sample has every tag at its very time, so waiting could add nothing."""
        grid, times = self.grid, self.open[sample][0].times
        return (
            len(times) == len(grid.tags)
            and not grid.marked
            and sample - grid.period == self.closed
            and min(times.values()) == sample
        )

    def _fill_until(self, sample: int, coming: Readings) -> None:
        period, batch = self.grid.period, self.held.values.get(BATCH)
        if self.closed is None or not period < sample - self.closed <= self.grid.reach:
            return
        if coming.get(BATCH, batch) == batch:  # a batch that is over gets no more samples
            for empty in range(self.closed + period, sample - period // 2, period):
                self._close(empty, Latest(), Latest())

    def _close(self, sample: int, before: Latest, after: Latest) -> None:
        grid, held = self.grid, self.held
        fresh = after.values | before.values
        if fresh.keys() != self.streaks.keys():
            self._count_streaks(sample, fresh)
        for column in held.values.keys() - fresh.keys():
            if column in grid.kpis:
                del held.values[column]
            elif column >= 0 and sample - held.times[column] > grid.age(column in self.lapsed):
                del held.values[column]
                self.expired[column] += 1
        row = grid.blank | held.values | fresh
        marks = row.pop(BATCH, None), row.pop(PHASE, None), row.pop(LABEL, None)
        if fresh or max(held.values, default=-1) >= 0:
            self.ready.append(Row(sample, list(row.values()), *marks))
        held.absorb(before)
        held.absorb(after)
        self.closed = sample

    def _count_streaks(self, sample: int, fresh: Readings) -> None:
        for column in self.streaks.keys() - fresh.keys():
            if sample - self.streaks.pop(column) >= STEADY * self.grid.period:
                self.lapsed.add(column)
        begun = fresh.keys() - self.streaks.keys()
        self.streaks |= dict.fromkeys(begun, sample)
        self.lapsed -= begun


def as_samples(grid: Grid, units: list[str], rows: Sequence[Row]) -> Samples:
    times, values, *marks = zip(*rows, strict=True)
    batches, phases, labels = (list(column) if any(column) else None for column in marks)
    return Samples(
        grid.tags, units, np.array(times, np.int64), np.array(values), batches, phases, None, labels
    )
