"""Sensor samples, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from monitor.arrays import Bools, Floats, Ints

MAX_TAGS = 2000
MAX_NAME = 256  # characters in the name of a unit, tag, batch or phase

T = TypeVar("T")


@dataclass(frozen=True)
class Samples:
    """A block of n samples from any number of units, in order of arrival."""

    tags: tuple[str, ...]
    units: list[str]
    times: Ints  # (n,)
    values: Floats  # (n, tags); NaN is a missing reading, and every other value is finite
    batches: list[str | None] | None = None
    phases: list[str | None] | None = None
    ends: Bools | None = None  # true on a batch's last sample
    labels: list[str | None] | None = None  # a recording's fault labels, for evaluation

    def __len__(self) -> int:
        return len(self.units)

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        """One or more blocks with the same tags, end to end."""

        def chain(name: str) -> Any:
            columns = [getattr(block, name) for block in blocks]
            if all(column is None for column in columns):
                return None
            joined: list[object] = []
            for block, column in zip(blocks, columns, strict=True):
                joined += [None] * len(block) if column is None else list(column)
            return joined

        ends = chain("ends")
        return cls(
            blocks[0].tags,
            chain("units"),
            np.concatenate([block.times for block in blocks]),
            np.concatenate([block.values for block in blocks]),
            chain("batches"),
            chain("phases"),
            None if ends is None else np.array(ends, dtype=bool),
            chain("labels"),
        )

    def take(self, rows: Ints) -> Self:
        """The given rows, in the given order."""
        index = rows.tolist()

        def pick(column: list[T] | None) -> list[T] | None:
            return None if column is None else [column[row] for row in index]

        return replace(
            self,
            units=[self.units[row] for row in index],
            times=self.times[rows],
            values=self.values[rows],
            batches=pick(self.batches),
            phases=pick(self.phases),
            ends=None if self.ends is None else self.ends[rows],
            labels=pick(self.labels),
        )

    def select(self, tags: tuple[str, ...]) -> Self:
        """The given tags, in the given order. One that is not here is all missing."""
        if tags == self.tags:
            return self
        source = {tag: column for column, tag in enumerate(self.tags)}
        values = np.full((len(self), len(tags)), np.nan)
        found = [column for column, tag in enumerate(tags) if tag in source]
        values[:, found] = self.values[:, [source[tags[column]] for column in found]]
        return replace(self, tags=tags, values=values)


@dataclass(frozen=True)
class History:
    """Training data. The rows of each unit, and of each batch, are together and in time order."""

    samples: Samples
    period: int | None  # None where the data have no time column, or no regular period
    regular: bool  # false where the times have no regular period, so rows have no dynamics

    def steps(self) -> Floats:
        """Periods since the row before, (n,); infinite on a unit's or a batch's first row."""
        samples = self.samples
        steps = periods(np.diff(samples.times, prepend=samples.times[:1]), self.period)
        steps[:1] = np.inf
        for names in (samples.units, samples.batches):
            if names is not None:
                column = np.array(names, dtype=object)
                steps[1:][column[1:] != column[:-1]] = np.inf
        return steps


def periods(elapsed: Ints, period: int | None) -> Floats:
    """Elapsed times in periods, with jitter rounded away. With no period, every step is 1."""
    if period is None:
        return np.ones(len(elapsed))
    steps = elapsed / period
    return np.where(steps > 0.6, np.rint(steps), steps)
