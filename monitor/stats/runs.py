"""Recurrences over many sequences at once.

A block's n rows are laid out as U runs: the rows of one run are adjacent and in order. What a
run brings from earlier blocks is `carried`, with one row per run.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.arrays import Bools, Floats, Ints

Scalar = TypeVar("Scalar", bound=np.generic)


class Runs:
    def __init__(self, lengths: Ints) -> None:
        """Every length is at least 1."""
        self.lengths = lengths
        stops = lengths.cumsum()
        self.first, self.last = stops - lengths, stops - 1
        self.rows = int(stops[-1]) if len(lengths) else 0

    @classmethod
    def starting(cls, starts: Bools) -> "Runs":
        """Runs that begin at the marked rows, the first row among them."""
        (edges,) = np.concatenate([starts, [True]]).nonzero()
        return cls(edges[1:] - edges[:-1])

    @classmethod
    def of_equal(cls, keys: Ints) -> "Runs":
        """A run for each stretch of equal keys."""
        starts = np.ones(len(keys), dtype=bool)
        starts[1:] = keys[1:] != keys[:-1]
        return cls.starting(starts)

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def run(self) -> Ints:
        """The run of each row, (n,)."""
        run: Ints = np.arange(len(self)).repeat(self.lengths)
        return run

    @cached_property
    def rank(self) -> Ints:
        """The place of each row in its run, from 0, (n,)."""
        rank: Ints = np.arange(self.rows) - self.first[self.run]
        return rank

    def subset(self, keep: Bools) -> tuple["Runs", Ints]:
        """The runs of the kept rows alone, and which of these runs they were."""
        lengths = np.bincount(self.run[keep], minlength=len(self))
        kept = np.flatnonzero(lengths)
        return Runs(lengths[kept]), kept

    def waves(self) -> Iterator[tuple[Ints, Ints]]:
        """For k = 0, 1, ...: the runs that have a k-th row, and those rows."""
        alive = np.arange(len(self))
        done = 0
        for length in np.unique(self.lengths).tolist():
            first = self.first[alive]
            for rank in range(done, length):
                yield alive, first + rank
            alive, done = alive[self.lengths[alive] > length], length

    def shift(self, values: NDArray[Scalar], carried: NDArray[Scalar]) -> NDArray[Scalar]:
        """Each row's predecessor in its run."""
        previous = np.empty_like(values)
        previous[1:] = values[:-1]
        previous[self.first] = carried
        return previous

    def count(self, add: Bools, reset: Bools, carried: Ints) -> Ints:
        """How many rows had `add` since the last `reset`; 0 on a reset. (n,) or (n, columns)."""
        if self.rows == len(self):
            return (carried + add) * ~reset
        total = np.cumsum(add, axis=0, dtype=np.int64)
        # The offset makes each run's bases exceed all earlier ones, so one scan serves every run.
        offset = ((self.run + 1) << 40).reshape(-1, *[1] * (add.ndim - 1))
        total += offset
        base = total * reset
        opening = total[self.first] - add[self.first] - carried
        base[self.first] = np.maximum(base[self.first], opening)
        total -= np.maximum.accumulate(base, axis=0)
        return total

    def hold(self, values: Floats, carried: Floats) -> Floats:
        """Each NaN replaced by the last value before it in its run. (n, columns)."""
        missing = np.isnan(values)
        if not missing.any():
            return values
        filled = values.copy()
        filled[self.first] = np.where(missing[self.first], carried, values[self.first])
        missing[self.first] = False
        source = np.maximum.accumulate(np.arange(self.rows)[:, None] * ~missing, axis=0)
        return np.take_along_axis(filled, source, axis=0)
