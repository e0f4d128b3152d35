"""Limits and error bars, from scoring each block of the history with a model fitted without it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import binary_dilation
from scipy.special import stdtrit

from monitor.arrays import Bools, Floats, Ints
from monitor.continuous.detector import (
    DISTANCE,
    KERNEL,
    KPI_SHIFT,
    SHIFT,
    SPE_RELATED,
    STATISTICS,
    UNREST,
    Detector,
    Measures,
)
from monitor.continuous.outliers import FEWEST_ROWS, unusual
from monitor.continuous.training import Training, spread_out
from monitor.stats.limits import independent_count, upper_limit
from monitor.stats.runs import Runs

BLOCK = 2000
SHORT = 80  # rows; a history this short cannot show how far the moving averages go
MOST_DOUBTED = 0.2  # of a KPI's readings; any more, and it is the prediction that is at fault
KNOCKED_OUT = 0.2  # the share of tags removed to set the limits for incomplete samples


@dataclass(frozen=True)
class Calibration:
    detector: Detector
    limits: Floats  # (2, STATISTICS)
    severity: Floats  # (n,) of the held-out samples
    flagged: Bools  # (n, STATISTICS) by limits that were set without each sample's fold
    errors: Floats  # (n, KPIs) held out, standardised; NaN where there is no reading
    doubted: Ints  # (KPIs,) readings left out of those


def calibrate(data: Training, whole: Detector, folds: list[Detector], rate: float) -> Calibration:
    """`folds[k]` was fitted without fold k, and `whole` on everything."""
    errors, energy = [], np.zeros((len(folds), 2, len(data.tags)))
    for fold, measures in _held_out(data, folds):
        if comparison := measures.comparison:
            errors.append(comparison.errors)
        if motion := measures.motion:
            energy[fold] += [np.sum(motion.shifts**2, axis=0), np.sum(motion.unrests**2, axis=0)]
    misses = np.vstack(errors) if errors else np.zeros((len(data), 0))
    doubtful = _doubtful(misses)
    doubted = np.sum(doubtful & ~np.isnan(misses), axis=0)
    misses[doubtful] = np.nan
    energy *= len(folds) / len(data)
    whole = _scaled(whole, misses, energy.mean(axis=0))
    folds = [_scaled(each, misses, _elsewhere(energy, fold)) for fold, each in enumerate(folds)]

    statistics = np.vstack([measures.statistics for _, measures in _held_out(data, folds)])
    statistics[np.flatnonzero(doubtful.any(axis=1))[:, None], [SPE_RELATED, KPI_SHIFT]] = np.nan
    # These are sums over the tags present. Later samples may have them all.
    statistics[:, DISTANCE : UNREST + 1] *= len(data.tags) / data.present[:, None]

    # The statistics share the rate equally.
    share = rate / np.sum(~np.isnan(statistics).all(axis=0))
    least = _least_limits(misses, statistics, share)
    complete = np.maximum(_limits(statistics, share), least)
    complete[[SHIFT, UNREST]] *= 1 + (SHORT / len(data)) ** 2
    incomplete = complete.copy()
    incomplete[KERNEL] = np.maximum(complete[KERNEL], _limits(_with_gaps(data, folds), share))
    flagged = [
        statistics[own] > np.maximum(_limits(statistics[~own], share), least)
        for own in (data.folds == fold for fold in range(len(folds)))
    ]
    severity = np.fmax.reduce(statistics / complete, axis=1)
    return Calibration(
        whole, np.stack([complete, incomplete]), severity, np.vstack(flagged), misses, doubted
    )


def _limits(statistics: Floats, rate: float) -> Floats:
    """NaN for a statistic that is never given."""
    given = (column[~np.isnan(column)] for column in statistics.T)
    return np.array([upper_limit(values, rate) if len(values) else np.nan for values in given])


def _held_out(data: Training, folds: list[Detector]) -> Iterator[tuple[int, Measures]]:
    """The state runs on from fold to fold, so that the averages are as warm as in live use."""
    state = folds[0].fresh_state()[None]
    for fold, detector in enumerate(folds):
        if detector.dynamics and fold:
            move = folds[fold - 1].scaling.standard(detector.scaling.centre)
            detector.dynamics.recentre(state, move)
        start, stop = np.searchsorted(data.folds, [fold, fold + 1])
        for first in range(start, stop, BLOCK):
            rows = slice(first, min(first + BLOCK, stop))
            runs = Runs(np.array([rows.stop - first]))
            yield fold, detector.measure(runs, data.values[rows], data.steps[rows], state)


def _elsewhere(energy: Floats, fold: int) -> Floats:
    """The mean of the other folds, less the neighbours where it can be: the averages run on."""
    apart = np.abs(np.arange(len(energy)) - fold)
    mean: Floats = energy[apart >= min(2, apart.max())].mean(axis=0)
    return mean


def _doubtful(misses: Floats) -> Bools:
    """(n, KPIs): where readings were far from anything that the tags suggest."""
    doubtful = np.zeros(misses.shape, dtype=bool)
    for kpi, column in enumerate(misses.T):
        rows = np.flatnonzero(~np.isnan(column))
        if len(rows) >= FEWEST_ROWS:
            squared = column[rows] ** 2
            # 0.455 is the median of a squared standard normal.
            lasting, wild = unusual(squared * 0.455 / max(np.median(squared), 1e-12))
            if np.mean(lasting | wild) < MOST_DOUBTED:
                doubtful[rows[lasting | wild], kpi] = True
    # The average of the errors takes a few rows to forget them.
    return np.asarray(binary_dilation(doubtful, np.arange(-10, 11)[:, None] >= 0), dtype=bool)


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


def _least_limits(misses: Floats, statistics: Floats, rate: float) -> Floats:
    """For the KPIs these come from Student's t, as readings may be too few to show their tail."""
    least = np.full(len(STATISTICS), 1e-9)
    if kpis := misses.shape[1]:
        count = min(independent_count(column[~np.isnan(column)]) for column in misses.T)
        least[SPE_RELATED] = stdtrit(max(count, 8), 1 - rate / 2 / kpis) ** 2
        least[KPI_SHIFT] = least[SPE_RELATED] * np.nanmean(statistics[:, KPI_SHIFT]) / kpis
    return least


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
