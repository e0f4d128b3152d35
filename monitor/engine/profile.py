"""How the training data arrived, so that live data can be checked against it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.arrays import Floats
from monitor.samples import History
from monitor.scoring import Model
from monitor.stats.runs import Runs
from monitor.times import DAY

HORIZON_PERIODS = 20
UNTIMED_HORIZON = 31 * DAY

# A tag is frozen once it has repeated itself this much longer than it ever did in training.
HOLD_FACTOR = 3
HOLD_MARGIN = 20
# A tag that changed less often than this is a set point or a switch, and may hold for ever.
FEWEST_CHANGES = 20
LONGEST_USUAL_HOLD = 30


@dataclass(frozen=True)
class Profile:
    period: int | None
    horizon: int  # a sample dated further than this from the one before needs confirming
    hold_limits: Floats  # (model's tags,) repeats that mean frozen; infinite where none do

    @classmethod
    def of(cls, model: Model, history: History) -> Self:
        samples = history.samples
        starts = np.isinf(history.steps())
        runs = Runs.starting(starts)
        hold_limits = [
            np.inf if tag in model.kpis else _hold_limit(runs, samples.select((tag,)).values[:, 0])
            for tag in model.tags
        ]
        if history.period is not None:
            horizon = HORIZON_PERIODS * history.period
        elif history.regular:
            horizon = UNTIMED_HORIZON
        else:
            intervals = np.diff(samples.times)[~starts[1:]]
            horizon = max(DAY, HORIZON_PERIODS * int(intervals.max(initial=0)))
        return cls(history.period, horizon, np.array(hold_limits))


def _hold_limit(runs: Runs, readings: Floats) -> float:
    present = ~np.isnan(readings)
    readings, run = readings[present], runs.run[present]
    changed = np.ones(len(readings), dtype=bool)
    changed[1:] = (readings[1:] != readings[:-1]) | (run[1:] != run[:-1])
    holds = Runs.starting(changed).lengths
    if len(holds) - len(runs) < FEWEST_CHANGES or np.median(holds) > LONGEST_USUAL_HOLD:
        return np.inf
    return HOLD_FACTOR * float(holds.max() - 1) + HOLD_MARGIN
