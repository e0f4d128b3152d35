"""Limits and error bars, from scoring each block of the history with a model fitted without it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from monitor.arrays import Floats
from monitor.continuous.detector import (
    DISTANCE,
    KERNEL,
    KPI_SHIFT,
    SPE_RELATED,
    STATISTICS,
    UNREST,
    Detector,
    Measures,
)
from monitor.continuous.training import Training, spread_out
from monitor.stats.limits import independent_count, upper_limit
from monitor.stats.runs import Runs

BLOCK = 2000
KNOCKED_OUT = 0.2  # the share of tags removed to set the limits for incomplete samples


@dataclass(frozen=True)
class Calibration:
    detector: Detector
    limits: Floats  # (2, STATISTICS)
    statistics: Floats  # (n, STATISTICS) held out
    errors: Floats  # (n, KPIs) held out, standardised; NaN where there is no reading

    @property
    def severity(self) -> Floats:
        severity: Floats = np.fmax.reduce(self.statistics / self.limits[0], axis=1)
        return severity


def calibrate(data: Training, whole: Detector, folds: list[Detector], rate: float) -> Calibration:
    """`folds[k]` was fitted without fold k, and `whole` on everything."""
    errors, energy = [], np.zeros((2, len(data.tags)))
    for measures in _held_out(data, folds):
        if comparison := measures.comparison:
            errors.append(comparison.errors)
        if motion := measures.motion:
            energy += [np.sum(motion.shifts**2, axis=0), np.sum(motion.unrests**2, axis=0)]
    misses = np.vstack(errors) if errors else np.zeros((len(data), 0))
    whole, *folds = (_scaled(each, misses, energy / len(data)) for each in (whole, *folds))

    statistics = np.vstack([measures.statistics for measures in _held_out(data, folds)])
    # These are sums over the tags present. Later samples may have them all.
    statistics[:, DISTANCE : UNREST + 1] *= len(data.tags) / data.present[:, None]
    given = ~np.isnan(statistics)
    share = rate / given.any(axis=0).sum()
    limits = np.full((2, len(STATISTICS)), np.nan)
    for column in np.flatnonzero(given.any(axis=0)):
        limits[:, column] = upper_limit(statistics[given[:, column], column], share)
    if data.kpis:
        limits[:, [SPE_RELATED, KPI_SHIFT]] = np.fmax(
            limits[:, [SPE_RELATED, KPI_SHIFT]], _few_readings(misses, statistics, share)
        )
    incomplete = [upper_limit(column, share) for column in _with_gaps(data, folds).T]
    limits[1, KERNEL] = np.maximum(limits[0, KERNEL], incomplete)
    return Calibration(whole, np.maximum(limits, 1e-9), statistics, misses)


def _held_out(data: Training, folds: list[Detector]) -> Iterator[Measures]:
    """The state runs on from fold to fold, so that the averages are as warm as in live use."""
    state = folds[0].fresh_state()[None]
    for fold, detector in enumerate(folds):
        start, stop = np.searchsorted(data.folds, [fold, fold + 1])
        for first in range(start, stop, BLOCK):
            rows = slice(first, min(first + BLOCK, stop))
            runs = Runs(np.array([rows.stop - first]))
            yield detector.measure(runs, data.values[rows], data.steps[rows], state)


def _scaled(detector: Detector, misses: Floats, energy: Floats) -> Detector:
    """With the KPIs' held-out errors, and less weight on tags whose averages are restless."""
    error, coverage = np.ones((2, misses.shape[1]))
    for kpi, column in enumerate(misses.T):
        miss = column[~np.isnan(column)]
        error[kpi] = max(np.sqrt(np.mean(miss**2)), 1e-4)
        gaussian = stdtrit(max(independent_count(miss), 3), 0.975)
        coverage[kpi] = max(gaussian, np.quantile(np.abs(miss), 0.95) / error[kpi])
    if dynamics := detector.dynamics:
        dynamics = replace(dynamics, weights=1 / np.maximum(energy, 1 / dynamics.weights))
    kpis = replace(detector.kpis, error=error, coverage=coverage)
    return replace(detector, dynamics=dynamics, kpis=kpis)


def _few_readings(misses: Floats, statistics: Floats, rate: float) -> Floats:
    """The KPI limits by Student's t, for when the readings are too few to show their own tail."""
    count = min(independent_count(column[~np.isnan(column)]) for column in misses.T)
    level = stdtrit(max(count, 8), 1 - rate / 2 / misses.shape[1]) ** 2
    return np.array([level, level * np.nanmean(statistics[:, KPI_SHIFT]) / misses.shape[1]])


def _with_gaps(data: Training, folds: list[Detector]) -> Floats:
    """The kernel statistics of held-out samples with tags removed at random."""
    rng = np.random.default_rng(0)
    rows = spread_out(len(data), 3000)
    statistics = []
    for fold, detector in enumerate(folds):
        values = data.values[rows[data.folds[rows] == fold]]
        tags = values[:, : len(data.tags)]
        draws = rng.random(tags.shape)
        tags[draws <= np.maximum(KNOCKED_OUT, draws.min(axis=1, keepdims=True))] = np.nan
        alone = replace(detector, dynamics=None, fewest=0)
        runs, state = Runs(np.array([len(values)])), alone.fresh_state()[None]
        statistics.append(alone.measure(runs, values, np.ones(len(values)), state).statistics)
    return np.nan_to_num(np.vstack(statistics)[:, KERNEL])
