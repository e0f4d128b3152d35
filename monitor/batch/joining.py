"""Telling a batch that was joined midway from one that is bad from its first sample.

Only the first batch seen on a unit is in doubt. It was joined midway if its readings do not suit
a batch that has just begun, while some later start suits both its first sample and its latest.
Such a batch has no known past, so it is not scored, unless a sample suits no position at all.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.batch.projection import FAR
from monitor.stats.runs import Runs
from monitor.stats.scans import running_peak

_PATIENCE = 3  # odd samples that no later start explains, after which the batch is simply bad
_CHUNK = 256  # rows; bounds the memory of the comparison with every position


@dataclass(frozen=True)
class Landmarks:
    """Distances are mean squares over the tags, in spreads."""

    mean: Floats  # (K, J)
    spread: Floats  # (K, J)
    schedule: Floats  # (K,) the usual age at each position, never falling
    slack: float  # the share by which good batches run early or late
    near: float  # the distance within which a sample suits a position
    far: float  # the distance that good batches seldom pass

    def fresh_state(self) -> Floats:
        """Joined or not, odd samples unexplained, and the first sample."""
        return np.concatenate([np.zeros(2), np.full(self.mean.shape[1], np.nan)])

    def joined(
        self, runs: Runs, values: Floats, age: Floats, odd: Bools, doubt: Bools, state: Floats
    ) -> Bools:
        """The rows, (n,), that are known to be of a batch joined midway.

        `odd`, (n,), marks rows that do not suit a batch of their age; `doubt`, (U,), the runs.
        """
        opening = np.flatnonzero(doubt & np.isnan(state[:, 2:]).all(axis=1))
        if len(opening):
            self._keep_first(runs, values, age, opening, state)
        tested = odd & (doubt & (state[:, 0] == 0) & (state[:, 1] < _PATIENCE))[runs.run]
        if not tested.any():
            joined: Bools = state[runs.run, 0] > 0
            return joined
        explained = np.zeros(runs.rows, dtype=bool)
        rows = np.flatnonzero(tested)
        for chunk in np.split(rows, range(_CHUNK, len(rows), _CHUNK)):
            explained[chunk] = self._later_start(
                state[runs.run[chunk], 2:], values[chunk], age[chunk]
            )
        strikes = runs.count(
            tested & ~explained, np.zeros_like(tested), state[:, 1].astype(np.int64)
        )
        state[:, 1] = np.minimum(strikes[runs.last], _PATIENCE)
        found = (explained & (strikes < _PATIENCE))[:, None].astype(float)
        return running_peak(runs, found, state[:, :1])[:, 0] > 0

    def nearest(self, values: Floats) -> tuple[Ints, Floats]:
        """The position that suits each row best, (m,), and the row's squared spreads from it."""
        chunks = np.split(values, range(_CHUNK, len(values), _CHUNK))
        position = np.concatenate([self._distances(chunk).argmin(axis=1) for chunk in chunks])
        mean, spread = self.mean[position], self.spread[position]
        level = (np.clip(values, mean - FAR * spread, mean + FAR * spread) - mean) / spread
        return position, np.fmax(level**2, 0.0)

    def _keep_first(
        self, runs: Runs, values: Floats, age: Floats, opening: Ints, state: Floats
    ) -> None:
        fresh = opening[age[runs.first[opening]] == 0]
        state[fresh, 2:] = values[runs.first[fresh]]

    def _later_start(self, first: Floats, latest: Floats, age: Floats) -> Bools:
        starts = self._distances(first)[:, 1:] <= self.near
        suited = np.pad((self._distances(latest) <= self.near).cumsum(axis=1), ((0, 0), (1, 0)))
        # Where a batch that had started at each later position would be by now, give or take.
        leeway = 0.5 + self.slack * age[:, None] + np.diff(self.schedule).max(initial=1) - 1
        due = self.schedule[1:] + age[:, None]
        earliest = np.searchsorted(self.schedule, due - leeway)
        last = np.searchsorted(self.schedule, due + leeway, side="right")
        fits = np.take_along_axis(suited, last, 1) > np.take_along_axis(suited, earliest, 1)
        explained: Bools = (starts & fits).any(axis=1)
        return explained

    def _distances(self, values: Floats) -> Floats:
        """From each row to each position, (m, K). A missing tag counts as an ordinary one."""
        centre, unit, weights = self._expansion
        seen = ~np.isnan(values)
        x = np.where(
            seen, (np.clip(values, centre - FAR * unit, centre + FAR * unit) - centre) / unit, 0
        )
        distances: Floats = (np.hstack([x * x, x, seen]) @ weights) / len(centre) + 1
        return distances

    @cached_property
    def _expansion(self) -> tuple[Floats, Floats, Floats]:
        """(x - mean)^2 / spread^2 - 1 as a product with (x^2, x, 1), on a common scale."""
        centre = self.mean.mean(axis=0)
        unit = self.mean.std(axis=0) + self.spread.max(axis=0)
        mean, precision = (self.mean - centre) / unit, (unit / self.spread) ** 2
        return (
            centre,
            unit,
            np.hstack([precision, -2 * mean * precision, mean**2 * precision - 1]).T,
        )
