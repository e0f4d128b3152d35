"""The KPIs: whether they are at risk, and whether their readings agree with their predictions.

spe_related   a new reading's squared error, in held-out standard errors
kpi_shift     a moving average of the last reading's error, so that a rare reading keeps
              counting until the next is due, and a small lasting error adds up
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.continuous.baseline import Scaling
from monitor.stats.filters import accumulate, delay, lagged_mean
from monitor.stats.runs import Runs

DECAY = 0.8
CLIP = 8.0  # standard errors; lets the average recover soon after a wild reading


@dataclass(frozen=True)
class Comparison:
    errors: Floats  # (n, KPIs) of new readings, in standard errors; NaN where none came
    shifts: Floats  # (n, KPIs); NaN while no reading is current
    expected: Floats  # (n, KPIs) standardised: what was predicted for the current reading
    moved: Bools  # (n,) a KPI is out of bounds, or at risk of it


@dataclass(frozen=True)
class Kpis:
    """Every array has one entry, or row, for each KPI."""

    scaling: Scaling
    error: Floats  # the held-out standard error of a prediction, standardised
    coverage: Floats  # standard errors in half of a 95 % interval
    bounds: Floats  # (KPIs, 2) in plant units: a move beyond them matters
    stated: Bools  # the bounds are the user's
    dead_times: Ints  # periods
    decays: Floats  # of the first-order lag with which it follows the tags; 0 for none
    repeats: Bools  # its readings are repeated until the next one, so only a change is news
    lifetimes: Ints  # samples for which a reading stays current

    def fresh_state(self) -> Floats:
        """The last reading and its prediction and error, its age, two averages, the lag's three
        sums, and the queues of predictions that wait out the dead times."""
        count = len(self.error)
        queues = np.full(2 * self.dead_times.sum(), np.nan)
        return np.concatenate([np.full(3 * count, np.nan), np.zeros(6 * count), queues])

    def predict(
        self, runs: Runs, settled: Floats, doubt: Floats, usable: Bools, state: Floats
    ) -> tuple[Floats, Floats]:
        """The standardised KPIs and their standard errors, from where each sample would settle
        them and the variance that its missing tags leave in that."""
        count = len(self.error)
        predicted, variance = settled.copy(), self.error**2 + doubt
        for kpi in np.flatnonzero(self.decays):
            carried = state[:, 6 * count + 3 * kpi :][:, :3]
            reach = self._reach[kpi]
            terms = np.column_stack([np.clip(settled[:, kpi], -reach, reach), doubt[:, kpi]])
            means, full = lagged_mean(runs, terms, usable, self.decays[kpi], carried)
            predicted[:, kpi] = means[:, 0]
            # Until the lag has filled, the KPI still answers to samples that were never seen.
            unseen = 2 * max(1 - self.error[kpi] ** 2, 0) * (1 - full) ** 2
            variance[:, kpi] = self.error[kpi] ** 2 + means[:, 1] + unseen
        predicted[~usable] = np.nan
        return predicted, np.sqrt(variance)

    @cached_property
    def _bounds(self) -> Floats:
        """(2, KPIs) standardised."""
        return (self.bounds.T - self.scaling.centre) / self.scaling.scale

    @cached_property
    def _safe(self) -> Floats:
        """(2, KPIs): the predictions at which a KPI has a 1 % chance of being out of bounds."""
        # However poor the prediction, it must cover a third of the way itself.
        margin = np.minimum(2.33 * self.error, np.abs(self._bounds) / 1.5)
        safe: Floats = self._bounds + margin * [[1], [-1]]
        return safe

    @cached_property
    def _reach(self) -> Floats:
        """The most that a lag takes in: well past the bounds, yet soon forgotten."""
        room = np.where(np.isfinite(self._bounds), np.abs(self._bounds), 0).max(axis=0)
        reach: Floats = np.maximum(CLIP, 2 * room)
        return reach

    def compare(
        self,
        runs: Runs,
        readings: Floats,
        predicted: Floats,
        error: Floats,
        steps: Floats,
        state: Floats,
    ) -> Comparison:
        """`readings` are in plant units; `predicted` and its standard `error` are standardised."""
        count = len(self.error)
        last, age, average = np.split(state[:, : 6 * count], [3 * count, 4 * count], axis=1)
        low, high = self._bounds
        likely = np.nan_to_num(np.clip(predicted, -self._reach, self._reach))
        outside = (predicted < low) | (predicted > high)
        if self.dead_times.any():
            predicted, error = self._delayed(runs, predicted, error, steps, state[:, 9 * count :])

        came = ~np.isnan(readings)
        new = came
        if self.repeats.any():
            previous = runs.shift(runs.hold(readings, last[:, :count]), last[:, :count])
            new = came & ~(self.repeats & (readings == previous))
        errors = np.where(new, (self.scaling.standard(readings) - predicted) / error, np.nan)

        held = runs.hold(np.hstack([readings, np.where(new, predicted, np.nan), errors]), last)
        ages = runs.count(~came, came, age.astype(np.int64))
        last[:], age[:] = held[runs.last], ages[runs.last]
        reading, expected, held_error = np.split(held, 3, axis=1)
        recent = ages <= self.lifetimes
        current = recent & ~np.isnan(held_error)

        taken = np.hstack([np.where(current, np.clip(held_error, -CLIP, CLIP), 0), likely])
        averages = accumulate(runs, taken * (1 - DECAY), DECAY, average)
        shifts, sustained = averages[:, :count], averages[:, count:]
        outside |= (sustained < self._safe[0]) | (sustained > self._safe[1])
        outside |= recent & ((reading < self.bounds[:, 0]) | (reading > self.bounds[:, 1]))
        moved = np.asarray(outside.any(axis=1))
        return Comparison(errors, np.where(current, shifts, np.nan), expected, moved)

    def _delayed(
        self, runs: Runs, predicted: Floats, error: Floats, steps: Floats, queues: Floats
    ) -> tuple[Floats, Floats]:
        """The predictions that the readings of these samples answer to."""
        whole = np.where(np.isfinite(steps), np.ceil(steps), 1).astype(np.int64)
        delayed = np.hstack([predicted, error])
        lengths = np.tile(self.dead_times, 2)
        for column, queue in enumerate(np.split(queues, np.cumsum(lengths)[:-1], axis=1)):
            delayed[:, column] = delay(runs, delayed[:, column], whole, queue)
        return delayed[:, : len(self.error)], delayed[:, len(self.error) :]
