"""The training batches, and tables by position that are made from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.arrays import Floats, Ints
from monitor.batch.charts import ON_DELAY
from monitor.scoring import Inputs
from monitor.stats.filters import accumulate
from monitor.stats.runs import Runs

Real = TypeVar("Real", np.float32, np.float64)


@dataclass(frozen=True)
class Batches:
    """I whole batches of n rows in all, one run each."""

    ids: tuple[str, ...]
    runs: Runs
    values: Floats  # (n, J)
    steps: Floats  # (n,) periods since the row before; 0 on a batch's first
    phases: list[str | None] | None

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def age(self) -> Floats:
        """Periods since the batch's first row, (n,)."""
        return accumulate(self.runs, self.steps[:, None].copy(), 1.0, np.zeros((len(self), 1)))[
            :, 0
        ]

    @property
    def durations(self) -> Floats:
        """In periods, the last sample's included, (I,)."""
        durations: Floats = self.age[self.runs.last] + 1
        return durations

    def slices(self) -> Iterator[slice]:
        return map(slice, self.runs.first.tolist(), (self.runs.last + 1).tolist())

    def rows(self, numbers: Ints) -> Ints:
        """The rows of the given batches, which are in ascending order."""
        return np.flatnonzero(np.isin(self.runs.run, numbers))

    def take(self, numbers: Ints) -> "Batches":
        if len(numbers) == len(self):
            return self
        rows = self.rows(numbers)
        return Batches(
            ids=tuple(self.ids[number] for number in numbers),
            runs=Runs(self.runs.lengths[numbers]),
            values=self.values[rows],
            steps=self.steps[rows],
            phases=self.phases and [self.phases[row] for row in rows.tolist()],
        )

    def inputs(self) -> Inputs:
        return Inputs(self.runs, self.values, self.steps, self.phases)

    def cells(self, values: Floats, position: Ints, positions: int) -> Floats:
        """Each batch's mean of `values`, (n, c), at each position: (I, K, c), or NaN."""
        size, cell = len(self) * positions, self.runs.run * positions + position
        means = np.full((size, values.shape[1]), np.nan)
        if (np.diff(cell) > 0).all():
            means[cell] = values
        else:
            for column, mean in zip(values.T, means.T, strict=True):
                seen = ~np.isnan(column)
                count = np.bincount(cell[seen], minlength=size)
                np.divide(np.bincount(cell[seen], column[seen], size), count, mean, where=count > 0)
        return means.reshape(len(self), positions, -1)

    def rows_at(self, reached: Ints, positions: int) -> Ints:
        """Each batch's first row at or past each position, or else its last row, (I, K)."""
        wanted = np.arange(len(self) * positions).reshape(-1, positions)
        rows = np.searchsorted(self.runs.run * positions + reached, wanted)
        arrivals: Ints = np.minimum(rows, self.runs.last[:, None])
        return arrivals

    def peaks(self, values: Floats) -> Floats:
        """The highest level that each column holds for long enough to alarm, (I, columns)."""
        held = values.copy()
        for shift in range(1, ON_DELAY):
            np.minimum(held[shift:], values[:-shift], out=held[shift:])
        held[self.runs.rank < ON_DELAY - 1] = 0
        return np.maximum.reduceat(held, self.runs.first)

    def explained_by(self, position: Ints, positions: int) -> Floats:
        """The share of each tag's variance that is due to the position, (J,)."""
        course = mean_by_position(self.cells(self.values, position, positions))
        deviation = self.values - course[position]
        seen = ~np.isnan(deviation)
        rest = np.where(seen, deviation**2, 0).sum(axis=0) / np.maximum(seen.sum(axis=0), 1)
        share: Floats = course.var(axis=0) / (course.var(axis=0) + rest + 1e-300)
        return share


def mean_by_position(cells: Floats) -> Floats:
    """The mean over batches of (I, K, columns), bridging positions that have no reading."""
    count = (~np.isnan(cells)).sum(axis=0)
    return bridge(np.nansum(cells, axis=0) / np.where(count > 0, count, np.nan))


def bridge(table: Floats) -> Floats:
    """(K, columns) with each NaN interpolated along the positions, in place. All NaN gives 0."""
    for column in np.flatnonzero(np.isnan(table).any(axis=0)):
        known = np.flatnonzero(~np.isnan(table[:, column]))
        along = np.arange(len(table))
        table[:, column] = np.interp(along, known, table[known, column]) if len(known) else 0
    return table


def smooth(table: NDArray[Real], reach: int) -> NDArray[Real]:
    """A moving mean of (..., K, columns) over the positions within `reach`."""
    total, count = table.copy(), np.ones((table.shape[-2], 1))
    for shift in range(1, reach + 1):
        total[..., shift:, :] += table[..., :-shift, :]
        total[..., :-shift, :] += table[..., shift:, :]
        count[shift:] += 1
        count[:-shift] += 1
    total /= count
    return total
