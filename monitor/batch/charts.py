"""The statistics that watch a running batch tag by tag, and those that watch its pace.

Every signal is measured against its spread at that position in good batches. Live, the spreads are
looked up; in fitting they are learnt as the signals come. Both are a `Yardstick`, so that limits
are set on the very code that they will judge.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.stats.filters import accumulate
from monitor.stats.runs import Runs
from monitor.stats.scans import running_peak

TAG_STATISTICS = ("spe", "jump", "drift", "pattern")
PACE_STATISTICS = ("pace", "stall")

ON_DELAY = 3  # abnormal samples in a row that raise an alarm
FAST, SLOW = 0.2, 0.07  # weights of the newest sample in the moving averages
MAX_RELATED = 100  # `pattern` costs the square of its number of tags, so it takes the first few

_CLIP = 5.0  # spreads; a spike does not linger in the averages
_STRAY = 2.0  # spreads
_ABSENT = 0.02  # the share of recent readings below which a tag is gone
_GAP = 2  # periods
_LONG_AGO = 1000.0  # periods
_CACHE = 1 << 16  # floats


class Yardstick(Protocol):
    def standardise(self, name: str, signal: Floats) -> Floats:
        """A named signal, (n, columns), in units of its usual spread."""

    def decorrelate(self, trend: Floats) -> tuple[Floats, Floats]:
        """C^-1 trend and the diagonal of C^-1, where C is the trends' usual covariance."""


@dataclass(frozen=True)
class Spreads:
    """What good batches show at each of K positions."""

    signals: dict[str, Floats]  # by name, (K, columns)
    precision: Floats  # (stretches, tags, tags) C^-1 of the trends
    stride: int  # positions in a stretch


@dataclass(frozen=True)
class SpreadsAt:
    """The live `Yardstick` of n rows."""

    spreads: Spreads
    position: Ints
    reached: Ints

    def standardise(self, name: str, signal: Floats) -> Floats:
        rows = self.reached if name == "pace" else self.position
        return signal / self.spreads.signals[name].take(rows, axis=0)

    def decorrelate(self, trend: Floats) -> tuple[Floats, Floats]:
        return weigh(self.spreads.precision, self.position // self.spreads.stride, trend)


@dataclass(frozen=True)
class Charts:
    """Squared signals of n samples, each (n, J), with 0 where there is nothing to go on."""

    level: Floats  # the distance from the mean trajectory
    offset: Floats  # its moving average
    residual: Floats  # the distance from what the components explain
    jump: Floats  # the distance from the tag's own recent level
    drift: Floats  # the largest of the moving averages
    misfit: Floats  # the distance of the tag's trend from what the other tags' trends imply
    since: Floats  # not squared: the periods for which the tag has strayed, or NaN
    absent: Ints  # (n,) missing readings
    blind: Bools  # (n,) too many of them to judge by
    since_gap: Floats  # (n,) periods since the last gap
    working: Floats  # (n,) the share of the tags that are not out
    statistics: Floats  # (n, TAG_STATISTICS)

    def put(self, rows: Ints, others: "Charts") -> None:
        for name, signal in vars(others).items():
            getattr(self, name)[rows] = signal


def fresh_charts(tags: int) -> Floats:
    """Four moving averages; the ages at each tag's last calm, the last gap and the last outage."""
    return np.concatenate([np.zeros(4 * tags), np.full(tags, -1.0), np.full(2, -_LONG_AGO)])


def read_charts(
    runs: Runs,
    deviation: Floats,
    residual: Floats,
    steps: Floats,
    age: Floats,
    state: Floats,
    yardstick: Yardstick,
) -> Charts:
    tags = deviation.shape[1]
    memory = (state[:, start : start + tags] for start in range(0, 5 * tags, tags))
    missing = np.isnan(deviation)

    def average(signal: Floats, weight: float) -> Floats:
        return accumulate(runs, weight * signal, 1 - weight, next(memory))

    def clipped(signal: Floats) -> Floats:
        return np.where(missing, 0.0, signal.clip(-_CLIP, _CLIP))

    def squared(signal: Floats) -> Floats:
        return np.fmax(signal * signal, 0.0)

    level = yardstick.standardise("level", deviation)
    residual = yardstick.standardise("residual", residual)
    bounded = clipped(level)
    # A missing reading adds nothing to these averages, which so fade towards normal.
    offset, presence = average(bounded, FAST), average(1.0 - missing, FAST)
    lasting = average(clipped(residual), SLOW)
    # Relations between tags are tight, so here a missing reading takes its tag's recent level.
    trend = average(np.where(missing, offset / (presence + 1e-9), bounded), SLOW)

    # After a gap or a tag's outage some averages are stale, and count only as they recover.
    unbroken = 1 - (1 - FAST) ** np.minimum(age + 1, _LONG_AGO)
    out = presence < unbroken[:, None] / 2
    outage = out[:, :MAX_RELATED].any(axis=1)
    upsets = np.where(np.column_stack([steps > _GAP, outage]), age[:, None], -_LONG_AGO)
    elapsed = np.minimum(age[:, None] - running_peak(runs, upsets, state[:, -2:]), _LONG_AGO)
    recovered = 1 - np.array([1 - FAST, 1 - SLOW]) ** elapsed

    jump = ((presence - FAST) * level - (offset - FAST * bounded)) * recovered[:, :1]
    jump = squared(yardstick.standardise("jump", jump))
    # The averages still count between the readings of a tag that is logged seldom.
    blank = np.where(presence < _ABSENT, np.nan, 0.0)
    offset = squared(yardstick.standardise("offset", offset + blank))
    drift = np.maximum(offset, squared(yardstick.standardise("lasting", lasting + blank)))
    del bounded, presence, lasting, blank  # in fitting, each is as large as the whole history

    trend = trend[:, :MAX_RELATED]
    weighed, diagonal = yardstick.decorrelate(trend)
    weighed *= recovered[:, 1:] ** 3
    misfit = np.zeros(level.shape)
    misfit[:, :MAX_RELATED] = weighed * weighed / diagonal
    misfit[missing] = 0

    level, residual = squared(level), squared(residual)
    calm = np.maximum(np.maximum(residual, jump), np.maximum(drift, misfit)) < _STRAY**2
    last_calm = running_peak(runs, np.where(calm, age[:, None], -1.0), next(memory))
    since = np.where(calm, np.nan, np.maximum(age[:, None] - last_calm - 1, 0))

    absent = missing.sum(axis=1)
    spe = residual.sum(axis=1) + absent  # a missing tag counts as an ordinary one
    statistics = [spe, jump.max(axis=1), drift.max(axis=1), (weighed * trend).sum(axis=1)]
    return Charts(
        level=level,
        offset=offset,
        residual=residual,
        jump=jump,
        drift=drift,
        misfit=misfit,
        since=since,
        absent=absent,
        blind=2 * absent > tags,
        since_gap=elapsed[:, 0],
        working=1 - out.sum(axis=1) / tags,
        statistics=np.array(statistics).T,
    )


def fresh_pace() -> Floats:
    """The age at the last blackout, the furthest position and the age then, and the average lag."""
    return np.array([-_LONG_AGO, -1.0, -1.0, 0.0])


def read_pace(
    runs: Runs,
    position: Ints,
    schedule: Floats,
    charts: Charts,
    age: Floats,
    state: Floats,
    yardstick: Yardstick,
) -> Floats:
    """PACE_STATISTICS, (n, 2), from the usual age on reaching each position.

    `pace` watches the lag behind it and the lag's recent change, which shows a step that was cut
    short. `stall` watches the time since the batch last made headway, or was out of sight.
    """
    dark = np.where(charts.blind & (charts.working <= 0.5), age, -_LONG_AGO)
    blackout = running_peak(runs, dark[:, None], state[:, :1])[:, 0]
    in_sight = np.minimum(charts.since_gap, age - blackout)
    # Out of sight, and just after, the position is a guess that the batch need not live up to.
    guess = charts.blind | (in_sight < ON_DELAY)
    before = state[:, 1].copy()
    reached = running_peak(runs, np.where(guess, 0.0, position)[:, None], state[:, 1:2])[:, 0]
    advanced = guess | (reached > runs.shift(reached, before))
    headway = running_peak(runs, np.where(advanced, age, -1.0)[:, None], state[:, 2:3])[:, 0]

    lag = age - schedule[np.where(guess, position, reached.astype(np.int64))]
    change = lag - accumulate(runs, SLOW * lag[:, None], 1 - SLOW, state[:, 3:])[:, 0]
    # The lag that built up out of sight comes to light all at once.
    change *= (1 - (1 - SLOW) ** in_sight) ** 3
    signals = yardstick.standardise("pace", np.column_stack([change, lag, age - headway]))
    # Any tag that is out may be the one that would have shown headway.
    signals = (signals * charts.working[:, None] ** 2) ** 2
    signals[:, 1] = np.maximum(signals[:, 0], signals[:, 1])
    return signals[:, 1:]


def weigh(precision: Floats, stretch: Ints, trend: Floats) -> tuple[Floats, Floats]:
    """Each row of `trend` times the precision matrix of its stretch, and that one's diagonal."""
    weighed = np.empty((*trend.shape, 1))
    size = _CACHE // trend.shape[1] ** 2
    for row in range(0, len(trend), size):
        rows = slice(row, row + size)
        np.matmul(precision.take(stretch[rows], axis=0), trend[rows, :, None], out=weighed[rows])
    return weighed[:, :, 0], precision.diagonal(axis1=1, axis2=2)[stretch]
