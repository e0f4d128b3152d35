"""The KPIs: whether they are at risk, and whether their readings agree with their predictions.

spe_related   a new reading's squared error, in held-out standard errors
kpi_shift     a moving average of the last reading's error, so that a rare reading keeps
              counting until the next is due, and a small lasting error adds up
"""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.continuous.baseline import Scaling
from monitor.stats.filters import accumulate, delay
from monitor.stats.runs import Runs

DECAY = 0.7
CLIP = 8.0  # standard errors; lets the average recover soon after a wild reading


@dataclass(frozen=True)
class Comparison:
    errors: Floats  # (n, KPIs) of new readings, in standard errors; NaN where none came
    shifts: Floats  # (n, KPIs); NaN while no reading is current
    expected: Floats  # (n, KPIs) standardised: what was predicted for the current reading
    outside: Bools  # (n,) a current reading is out of bounds


@dataclass(frozen=True)
class Kpis:
    """Every array has one entry, or row, for each KPI."""

    scaling: Scaling
    error: Floats  # the held-out standard error of a prediction, standardised
    coverage: Floats  # standard errors in half of a 95 % interval
    bounds: Floats  # (KPIs, 2) in plant units: a move beyond them matters
    stated: Bools  # the bounds are the user's
    dead_times: Ints  # periods
    repeats: Bools  # its readings are repeated until the next one, so only a change is news
    lifetimes: Ints  # samples for which a reading stays current

    def fresh_state(self) -> Floats:
        """The last reading and its prediction and error, its age, the average, and the queues."""
        count = len(self.error)
        queues = np.full(2 * self.dead_times.sum(), np.nan)
        return np.concatenate([np.full(3 * count, np.nan), np.zeros(2 * count), queues])

    def at_risk(self, predicted: Floats) -> Bools:
        """Whether a prediction's interval reaches out of bounds, (n,), from plant units."""
        # However wide the interval, the prediction must cover a third of the way itself.
        room = np.abs(self.bounds - self.scaling.centre[:, None])
        margin = np.minimum((self.coverage * self.error * self.scaling.scale)[:, None], room / 1.5)
        low, high = (self.bounds + margin * [1, -1]).T
        return np.asarray(((predicted < low) | (predicted > high)).any(axis=1))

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
        last, age, average = np.split(state[:, : 5 * count], [3 * count, 4 * count], axis=1)
        if self.dead_times.any():
            predicted, error = self._delayed(runs, predicted, error, steps, state[:, 5 * count :])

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

        taken = np.where(current, np.clip(held_error, -CLIP, CLIP) * (1 - DECAY), 0)
        shifts = np.where(current, accumulate(runs, taken, DECAY, average), np.nan)
        outside = recent & ((reading < self.bounds[:, 0]) | (reading > self.bounds[:, 1]))
        return Comparison(errors, shifts, expected, np.asarray(outside.any(axis=1)))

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
