"""The KPIs: whether they are at risk, and whether their readings agree with their predictions.

spe_related   a new reading's squared error, in held-out standard errors
kpi_shift     a moving average of the last reading's error, so that a rare reading keeps
              counting until the next is due, and a small lasting error adds up
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.continuous.baseline import Scaling
from monitor.stats.filters import accumulate, delay, lagged_mean
from monitor.stats.runs import Runs

DECAY = 0.8
CLIP = 8.0  # standard errors; lets the average recover soon after a wild reading
REFUTED = 4.0  # standard errors by which a reading overrules its prediction


@dataclass(frozen=True)
class Comparison:
    errors: Floats  # (n, KPIs) of new readings, in standard errors; NaN where none came
    shifts: Floats  # (n, KPIs); NaN while no reading is current
    expected: Floats  # (n, KPIs) standardised: what was predicted for the current reading
    moved: Bools  # (n,) a KPI is out of bounds, or at risk of it


@dataclass(frozen=True)
class _Slots:
    """Where things are in a unit's state."""

    last: slice  # the last readings, their predictions and their errors
    ages: slice  # of those readings
    averages: slice  # of the errors, and of the predictions
    lags: list[slice]  # by KPI
    queues: list[slice]  # by KPI: predictions that wait out the dead time
    size: int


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

    @cached_property
    def _slots(self) -> "_Slots":
        count = len(self.error)
        sizes = [3 * count, count, 2 * count, *[3] * count, *(2 * self.dead_times).tolist()]
        parts = [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist())]
        return _Slots(
            parts[0], parts[1], parts[2], parts[3 : 3 + count], parts[3 + count :], sum(sizes)
        )

    def fresh_state(self) -> Floats:
        state = np.zeros(self._slots.size)
        for part in (self._slots.last, *self._slots.queues):
            state[part] = np.nan
        return state

    def predict(
        self, runs: Runs, settled: Floats, doubt: Floats, usable: Bools, state: Floats
    ) -> tuple[Floats, Floats]:
        """The standardised KPIs and their standard errors, from where each sample would settle
        them and the variance that its missing tags leave in that."""
        predicted, variance = settled.copy(), self.error**2 + doubt
        for kpi in self.decays.nonzero()[0]:
            carried = state[:, self._slots.lags[kpi]]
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
        """(2, KPIs): the predictions at which a KPI has a 2 % chance of being out of bounds."""
        # However poor the prediction, it must cover a third of the way itself.
        margin = np.minimum(2.05 * self.error, np.abs(self._bounds) / 1.5)
        safe: Floats = self._bounds + margin * [[1], [-1]]
        return safe

    @cached_property
    def _reach(self) -> Floats:
        """The most that a lag takes in: well past the bounds, yet soon forgotten."""
        room = np.where(np.isfinite(self._bounds), np.abs(self._bounds), 0).max(axis=0)
        reach: Floats = np.maximum(CLIP, 2 * room)
        return reach

    @cached_property
    def _clips(self) -> Floats:
        return np.append(np.full(len(self.error), CLIP), self._reach)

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
        count, slots = len(self.error), self._slots
        last, age = state[:, slots.last], state[:, slots.ages]
        due, due_error = self._delayed(runs, predicted, error, steps, state)

        came = new = ~np.isnan(readings)
        if self.repeats.any():
            # A unit's first reading may have been repeated for hours, so it is no news either.
            previous = runs.shift(runs.hold(readings, last[:, :count]), last[:, :count])
            new = came & (~self.repeats | (readings < previous) | (readings > previous))
        due[~new] = np.nan
        errors = (self.scaling.standard(readings) - due) / due_error

        held = runs.hold(np.concatenate([readings, due, errors], axis=1), last)
        ages = runs.count(~came, came, age.astype(np.int64))
        last[:], age[:] = held[runs.last], ages[runs.last]
        held = held.reshape(-1, 3, count)
        held = np.where((ages <= self.lifetimes)[:, None], held, np.nan)
        reading, expected, held_error = held[:, 0], held[:, 1], held[:, 2]

        taken = np.concatenate([held_error, predicted], axis=1).clip(-self._clips, self._clips)
        taken[np.isnan(taken)] = 0
        averages = accumulate(runs, taken * (1 - DECAY), DECAY, state[:, slots.averages])
        shifts = np.where(np.isnan(held_error), np.nan, averages[:, :count])

        # A prediction near the bounds counts once it has stayed there. It does not count if the
        # KPI's own reading denies it, as then the fault is in a sensor that it is made from.
        sustained, (low, high), safe = averages[:, count:], self._bounds, self._safe
        moved = ((predicted < low) | (sustained < safe[0])) & ~(held_error > REFUTED)
        moved |= ((predicted > high) | (sustained > safe[1])) & ~(held_error < -REFUTED)
        moved |= (reading < self.bounds[:, 0]) | (reading > self.bounds[:, 1])
        return Comparison(errors, shifts, expected, np.asarray(moved.any(axis=1)))

    def _delayed(
        self, runs: Runs, predicted: Floats, error: Floats, steps: Floats, state: Floats
    ) -> tuple[Floats, Floats]:
        """The predictions, and their errors, that the readings of these samples answer to."""
        pairs = np.empty((*predicted.shape, 2))
        pairs[:, :, 0], pairs[:, :, 1] = predicted, error
        for kpi in self.dead_times.nonzero()[0]:
            whole = np.where(steps < np.inf, np.ceil(steps), 1).astype(np.int64)
            pairs[:, kpi] = delay(runs, pairs[:, kpi], whole, state[:, self._slots.queues[kpi]])
        return pairs[:, :, 0], pairs[:, :, 1]
