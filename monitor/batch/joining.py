"""Finding a batch that is not where its age says, by comparing samples with every position.

The first batch seen on a unit may have been joined midway, or be bad from its first sample. The
question is put on that sample, and once more just before it would alarm: does some later start
suit both its first sample and its latest, and far better than a true start does?
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.batch.charts import ON_DELAY
from monitor.batch.projection import away_from
from monitor.stats.runs import Runs
from monitor.stats.scans import running_peak

_CHUNK = 256  # rows; bounds the memory of a comparison with every position


@dataclass(frozen=True)
class Landmarks:
    """Distances are mean squares over the tags, in spreads."""

    mean: Floats  # (K, J)
    spread: Floats  # (K, J)
    schedule: Floats  # (K,) the usual age on reaching each position; it never falls
    slack: float  # the share by which good batches run early or late
    near: float  # the distance within which a sample suits a position
    far: float  # the distance that good batches seldom pass

    def fresh_state(self) -> Floats:
        """Joined or not, abnormal samples in a row, alarmed or not; then the first sample."""
        return np.zeros(3 + self.mean.shape[1])

    def known_joined(self, state: Floats) -> Bools:
        """The batches, (U,), that earlier samples have shown to be joined."""
        return state[:, 0] > 0

    def joined(
        self, runs: Runs, values: Floats, age: Floats, abnormal: Bools, doubt: Bools, state: Floats
    ) -> Bools:
        """The rows, (n,), by which a batch is known to have been joined. `doubt` is (U,)."""
        found, streak, alarmed, first = state[:, :1], state[:, 1], state[:, 2], state[:, 3:]
        opening = doubt & (age[runs.first] == 0)
        first[opening] = values[runs.first[opening]]
        doubt = doubt & (found[:, 0] + alarmed == 0)
        asked = np.zeros(runs.rows, dtype=bool)
        if (abnormal := abnormal & doubt[runs.run]).any():
            streaks = runs.count(abnormal, ~abnormal, streak.astype(np.int64))
            alarming = np.flatnonzero(streaks == ON_DELAY)
            which, earliest = np.unique(runs.run[alarming], return_index=True)
            asked[alarming[earliest]], alarmed[which], streak[:] = True, 1, streaks[runs.last]
        else:
            streak[:] = 0
        asked[runs.first[opening]] = True

        answer = np.zeros((runs.rows, 1))
        for rows in _chunks(np.flatnonzero(asked)):
            answer[rows, 0] = self._started_earlier(first[runs.run[rows]], values[rows], age[rows])
        return running_peak(runs, answer, found)[:, 0] > 0

    def shifts(
        self, runs: Runs, values: Floats, age: Floats, leeway: float, state: Floats
    ) -> Floats:
        """The periods by which each row of an unwarped batch is ahead of its age, (n,).

        The shift changes only when a sample does not suit its position, and does suit another.
        """
        shift: Floats = state[runs.run, 0]
        rows = np.arange(runs.rows)
        while len(rows):
            place = np.rint(age[rows] + shift[rows]).clip(0, len(self.mean) - 1).astype(np.int64)
            better = self.better(values[rows], place, np.rint(age[rows]), leeway)
            (moves,) = (better != place).nonzero()
            if not len(moves):
                break
            # Each run's first move holds for its later rows, which are then looked at again.
            moved, first = np.unique(runs.run[rows[moves]], return_index=True)
            moves, start = moves[first], np.full(len(runs), runs.rows)
            start[moved], state[moved, 0] = rows[moves], better[moves] - np.rint(age[rows[moves]])
            rows = rows[rows >= start[runs.run[rows]]]
            shift[rows] = state[runs.run[rows], 0]
            rows = rows[rows > start[runs.run[rows]]]
        return shift

    def better(self, values: Floats, place: Ints, due: Floats, leeway: float) -> Ints:
        """`place`, (m,), or a position within `leeway` of `due` that suits a row far better."""
        spread = self.spread[place]
        squares = (away_from(values, self.mean[place], spread) / spread) ** 2
        squares[np.isnan(squares)] = 1
        misfit, place = np.einsum("nj->n", squares) / values.shape[1], place.copy()
        (odd,) = (misfit > self.near).nonzero()
        if len(odd) and leeway < np.inf:
            # It takes more to put a batch out of step than to move it again; one spike never does.
            rest = misfit[odd] - (squares[odd].max(axis=1) - 1) / values.shape[1]
            odd = odd[(place[odd] != due[odd]) | (misfit[odd] > self.far) & (rest > self.near)]
        for rows in _chunks(odd):
            distances = self._distances(values[rows])
            distances[np.abs(np.arange(len(self.mean)) - due[rows, None]) > leeway] = np.inf
            suited = distances.min(axis=1) <= np.minimum(self.near, misfit[rows] / 2)
            place[rows[suited]] = distances.argmin(axis=1)[suited]
        return place

    def _started_earlier(self, first: Floats, latest: Floats, age: Floats) -> Bools:
        then, now = self._distances(first), self._distances(latest)
        # Where a batch that had been at each position then would be now, give or take.
        coarseness = np.diff(self.schedule).max() if self.slack else 0.0
        leeway = np.where(age > 0, self.slack * age + coarseness, 0.0)[:, None] + 0.5
        due = self.schedule + age[:, None]
        low = np.searchsorted(self.schedule, due - leeway)
        high = np.searchsorted(self.schedule, due + leeway, side="right")

        places = np.arange(len(self.schedule))
        on_time = (places >= np.minimum(low[:, :1], places[-1])) & (places < high[:, :1])
        at_start = self.schedule == 0
        misfit = np.maximum(
            then[:, at_start].min(axis=1), np.where(on_time, now, np.inf).min(axis=1)
        )
        bar = np.minimum(self.near, misfit / 2)[:, None]
        suited = np.pad((now <= bar).cumsum(axis=1), ((0, 0), (1, 0)))
        fits = np.take_along_axis(suited, high, 1) > np.take_along_axis(suited, low, 1)
        earlier: Bools = (fits & (then <= bar)).any(axis=1) & ((age > 0) | (misfit > self.near))
        return earlier

    def _distances(self, values: Floats) -> Floats:
        """From each row to each position, (m, K). A missing tag counts as an ordinary one."""
        centre, unit, weights = self._expansion
        x = np.nan_to_num(away_from(values, centre, unit) / unit)
        distances: Floats = np.hstack([x * x, x, ~np.isnan(values)]) @ weights / len(centre) + 1
        return distances

    @cached_property
    def _expansion(self) -> tuple[Floats, Floats, Floats]:
        """(x - mean)^2 / spread^2 - 1 as a product with (x^2, x, 1), on a common scale."""
        centre = self.mean.mean(axis=0)
        unit = self.mean.std(axis=0) + self.spread.max(axis=0)
        mean, precision = (self.mean - centre) / unit, (unit / self.spread) ** 2
        weights = np.hstack([precision, -2 * mean * precision, mean**2 * precision - 1])
        return centre, unit, weights.T


def _chunks(rows: Ints) -> list[Ints]:
    return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]
