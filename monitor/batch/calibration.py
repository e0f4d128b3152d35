"""The statistics of held-out batches, and the limits that follow from them.

A limit is set on the highest level that a batch holds for long enough to alarm, anywhere in its
run, since the false-alarm share is one of whole batches.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from monitor.arrays import Floats
from monitor.batch.alignment import Clock, Warp
from monitor.batch.charts import (
    TAG_STATISTICS,
    Spreads,
    fresh_charts,
    fresh_pace,
    read_charts,
    read_pace,
)
from monitor.batch.fit_spreads import SpreadLearner
from monitor.batch.joining import Landmarks
from monitor.batch.outlook import hotelling
from monitor.batch.trial import Trial
from monitor.stats.maxima import joint_limits

_LEAST_PACE_LIMIT = 4.0**2


@dataclass(frozen=True)
class Calibration:
    spreads: Spreads
    scatter: Floats  # (K, A, A)
    landmarks: Landmarks
    peaks: Floats  # (I, statistics but overrun)
    tag_peaks: Floats  # (I, J) of each tag's signals


def calibrate(trial: Trial, share: float) -> Calibration:
    batches, learner = trial.batches, SpreadLearner(trial)
    runs, age, tags = batches.runs, batches.age, batches.values.shape[1]
    state = np.tile(fresh_charts(tags), (len(batches), 1))
    charts = read_charts(runs, trial.deviation, trial.residual, batches.steps, age, state, learner)
    scatter, t2 = _scatter(trial)
    statistics = [t2, charts.statistics]
    schedule = np.arange(float(trial.alignment.positions))
    if isinstance(trial.alignment, Warp):
        schedule = np.median(age[trial.arrivals], axis=0)
        state = np.tile(fresh_pace(), (len(batches), 1))
        statistics.append(read_pace(runs, trial.position, schedule, charts, age, state, learner))

    distance = (charts.level.sum(axis=1) + charts.absent) / tags
    common, rare = np.quantile(distance, [0.9, 0.99])
    # Were wild samples to set this, a bad start would suit some later position by chance.
    near = float(np.clip(rare, 1.0, max(2.5 * common, 1.0)))
    farthest = np.maximum(batches.peaks(distance[:, None]), 1.0)
    # A peak below one spread is no peak, and a limit there would be meaningless.
    peaks = np.maximum(batches.peaks(np.column_stack(statistics)), 1.0)
    return Calibration(
        spreads=learner.spreads(),
        scatter=scatter,
        landmarks=Landmarks(
            mean=trial.projection.mean,
            spread=learner.spreads().signals["level"],
            schedule=schedule,
            slack=0.0 if isinstance(trial.alignment, Clock) else _slack(batches.durations),
            near=near,
            far=max(float(joint_limits(farthest, share / 5)[0]), near),
        ),
        peaks=peaks,
        tag_peaks=batches.peaks(np.maximum(charts.drift, charts.residual)),
    )


def alarm_limits(peaks: Floats, share: float) -> Floats:
    """The limit of every statistic but overrun, from held-out peaks, (I, S)."""
    limits = joint_limits(peaks, share)
    # Pace moves in whole samples, and good batches may by chance show next to no spread in it.
    pace = slice(1 + len(TAG_STATISTICS), None)
    limits[pace] = np.maximum(limits[pace], _LEAST_PACE_LIMIT)
    return limits


def time_limit(durations: Floats, share: float) -> float:
    """The periods after which a batch has overrun. It takes a tenth of the false alarms at most."""
    logs, longest = np.log(durations), durations.max()
    margin = float(stdtrit(len(logs) - 1, 1 - share / 10)) * np.sqrt(1 + 1 / len(logs))
    likely = np.exp(logs.mean() + margin * logs.std(ddof=1))
    return float(np.ceil(np.clip(likely, max(1.05 * longest, longest + 3), 3 * longest)))


def _slack(durations: Floats) -> float:
    return 3 * float(np.log(durations).std())


def _scatter(trial: Trial) -> tuple[Floats, Floats]:
    """The scatter of the forecast scores by position, and each row's T² against the others'."""
    a, count = trial.projection.components, len(trial.batches)
    scores = trial.forecast[:, :a]
    held = scores[trial.arrivals]
    total = np.einsum("ika,ikb->kab", held, held)

    def steadied(scatter: Floats) -> Floats:
        # Early on, the forecasts span fewer directions than there are components.
        diagonal = np.einsum("kaa->ka", scatter)
        diagonal += a / count * diagonal + 1e-4 * trial.projection.variances
        return scatter

    t2 = []
    for own, rows in zip(held, trial.batches.slices(), strict=True):
        others = steadied((total - own[:, :, None] * own[:, None, :]) / (count - 1))
        # No allowance for lost readings: it would lower the limit for batches that lose none.
        reached, lost = trial.reached[rows], np.zeros_like(scores[rows])
        t2.append(hotelling(trial.projection, others, reached, scores[rows], lost))
    return steadied(total / count), np.concatenate(t2)
