"""The statistics that watch a running batch tag by tag, and those that watch its pace.

Every signal is divided by its spread at that position in good batches. Live, the spreads are
looked up; in fitting they are learnt as the signals come. Both pass through `read_charts`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.stats.filters import accumulate
from monitor.stats.runs import Runs
from monitor.stats.scans import running_peak

# Given a signal's name and values, (n, columns), returns them in units of their usual spread.
Standardise = Callable[[str, Floats], Floats]

TAG_STATISTICS = ("spe", "jump", "drift")
PACE_STATISTICS = ("pace", "stall")

_FAST, _SLOW = 0.2, 0.04  # weights of the newest sample in the moving averages
_CLIP = 5.0  # spreads; a spike does not linger in the averages
_STRAY = 2.0  # spreads
_LONG_AGO = 1000.0  # periods


@dataclass(frozen=True)
class Charts:
    """Squared signals for n samples, each (n, J), with 0 for a missing reading."""

    level: Floats  # the distance from the mean trajectory
    residual: Floats  # the distance from what the components explain
    jump: Floats  # the distance from the tag's own recent level
    drift: Floats  # the largest of its moving averages
    offset: Floats  # the moving average of the level alone
    since: Floats  # not squared: periods for which the tag has strayed, or NaN
    observed: Ints  # (n,) readings

    def statistics(self) -> Floats:
        """TAG_STATISTICS, (n, 3). In SPE a missing tag counts as an ordinary one."""
        spe = self.residual.sum(axis=1) + (self.residual.shape[1] - self.observed)
        return np.column_stack([spe, self.jump.max(axis=1), self.drift.max(axis=1)])


def fresh_charts(tags: int) -> Floats:
    """Four moving averages, the age at which each tag was last calm, and that of the last gap."""
    return np.concatenate([np.zeros(4 * tags), np.full(tags, -1.0), [-_LONG_AGO]])


def read_charts(
    runs: Runs,
    deviation: Floats,
    residual: Floats,
    steps: Floats,
    age: Floats,
    state: Floats,
    standardise: Standardise,
) -> Charts:
    missing = np.isnan(deviation)
    tags = deviation.shape[1]
    memory = (state[:, start : start + tags] for start in range(0, 5 * tags, tags))
    # A missing reading adds nothing to an average, which so fades towards normal.
    blank = np.where(missing, np.nan, 0.0)

    def average(signal: Floats, weight: float, carried: Floats) -> Floats:
        terms = np.where(missing, 0.0, weight * np.clip(signal, -_CLIP, _CLIP))
        return accumulate(runs, terms, 1 - weight, carried)

    def squared(signal: Floats) -> Floats:
        return np.fmax(signal * signal, 0.0)

    level, residual = standardise("level", deviation), standardise("residual", residual)
    offset = average(level, _FAST, next(memory))
    fast = average(residual, _FAST, next(memory))
    slow = average(residual, _SLOW, next(memory))
    presence = average(np.ones(1), _FAST, next(memory))
    # The reading against the average of those before it, fading with them where they were missing.
    jump = (presence - _FAST) * level - (offset - _FAST * np.clip(level, -_CLIP, _CLIP))
    # After a gap that average is stale for a while.
    last_gap = running_peak(runs, np.where(steps > 2, age, -_LONG_AGO)[:, None], state[:, -1:])
    jump *= 1 - (1 - _FAST) ** np.minimum(age[:, None] - last_gap, _LONG_AGO)

    level, residual, jump = squared(level), squared(residual), squared(standardise("jump", jump))
    offset = squared(standardise("offset", offset + blank))
    drift = np.maximum(offset, squared(standardise("fast", fast + blank)))
    np.maximum(drift, squared(standardise("slow", slow + blank)), out=drift)

    calm = np.maximum(np.maximum(residual, jump), drift) < _STRAY**2
    last_calm = running_peak(runs, np.where(calm, age[:, None], -1.0), next(memory))
    since = np.where(calm, np.nan, np.maximum(age[:, None] - last_calm - 1, 0))
    return Charts(level, residual, jump, drift, offset, since, (~missing).sum(axis=1))


def read_pace(
    runs: Runs, lag: Floats, reached: Ints, age: Floats, state: Floats, standardise: Standardise
) -> Floats:
    """PACE_STATISTICS, (n, 2), from each row's periods behind the usual schedule.

    The state is the furthest position and the age on reaching it, both -1 at first.
    """
    advanced = reached > runs.shift(reached.astype(float), state[:, 0])
    marks = np.column_stack([reached, np.where(advanced, age, -1.0)])
    waiting = age - running_peak(runs, marks, state)[:, 1]
    return standardise("pace", np.column_stack([lag, waiting])) ** 2
