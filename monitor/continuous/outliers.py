"""Finding rows that stand out from a history that may hold many of them.

Upsets hide from a model that has learnt them. So a Gaussian is fitted to the quietest two thirds
of the rows, again and again, and every row is measured by a fit that did not see its fold. What
stands out is judged against the scatter of those distances.
"""

import numpy as np
from scipy import ndimage

from monitor.arrays import Bools, Floats, Ints
from monitor.continuous.habits import step_noise, wander
from monitor.continuous.training import spread_out
from monitor.stats.gaussian import Gaps, complete, inverse_root
from monitor.stats.kernels import squares

FEWEST_ROWS = 100  # with fewer, nothing can be called unusual
CORE = 2 / 3
ROUNDS = 4
WINDOW = 11  # rows; the median distance over this many marks a lasting stretch
WILD = 400.0  # added to the distance by a reading 20 standard deviations out
FARTHEST = 1e4  # standard deviations


def robustly_standard(values: Floats) -> Floats:
    standard = np.empty_like(values)
    for tag, column in enumerate(values.T):
        offset = column - np.nanmedian(column)
        size = np.abs(offset[~np.isnan(offset)])
        # A tag that mostly sits at one value has no median deviation, but it has a usual move.
        scale = 1.48 * np.median(size) or np.median(size[size > 0]) / 3
        standard[:, tag] = np.clip(offset, -FARTHEST * scale, FARTHEST * scale) / scale
    return standard


def concentrate(standard: Floats, regions: Ints, folds: Ints) -> tuple[Floats, Bools]:
    """Squared distances from a fit to the quietest rows of each region, and those rows."""
    members = [np.flatnonzero(regions == region) for region in np.unique(regions)]
    distance, core = np.empty(len(standard)), np.empty(len(standard), dtype=bool)
    for rows in members:
        offsets = standard[rows]
        offsets -= medians(offsets)
        distance[rows] = squares(np.nan_to_num(offsets, copy=False))
    for _ in range(ROUNDS):
        level = np.maximum(lasting(distance), distance - WILD)
        for rows in members:
            core[rows] = level[rows] <= np.quantile(level[rows], CORE)
        distance = _held_out_distance(standard, core, folds)
    return distance, core


def unusual(distance: Floats) -> tuple[Bools, Bools]:
    """Of squared distances in time order: those in lasting stretches, and the wild ones."""
    level, typical = lasting(distance), np.median(distance)
    high = level > max(_beyond(level, 5), routine(distance), 3 * typical, typical + 16)
    # An upset builds up and dies away, so a stretch extends for as long as it is raised at all.
    raised = ndimage.binary_propagation(high, mask=high | (level > _beyond(level, 2)))
    return raised, ~raised & (distance > max(_beyond(distance, 12), typical + WILD))


def lasting(distance: Floats) -> Floats:
    return ndimage.median_filter(distance, WINDOW, mode="mirror")


def routine(distance: Floats) -> float:
    """How high everyday peaks go. A curved or switching process has high ones."""
    blocks = np.array_split(lasting(distance), int(np.clip(len(distance) // 40, 10, 100)))
    peaks = np.log([max(block.max(), 1e-9) for block in blocks])
    return float(np.exp(_above(peaks[peaks <= _above(peaks, 3.5)], 3.5)))


def spans(marked: Bools) -> list[slice]:
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def medians(values: Floats) -> Floats:
    """Of each column's readings, or 0 where it has none."""
    columns = (column[~np.isnan(column)] for column in values[spread_out(len(values), 5000)].T)
    return np.array([np.median(column) if len(column) else 0.0 for column in columns])


def _held_out_distance(standard: Floats, core: Bools, folds: Ints) -> Floats:
    tags = standard.shape[1]
    rows = np.flatnonzero(core)
    rows = rows[spread_out(len(rows), 10_000)]
    filled = complete(standard[rows], np.random.default_rng(0), rounds=3)
    mean, spread = filled.mean(axis=0), np.maximum(filled.std(axis=0), 0.01)
    filled = (filled - mean) / spread
    step, held = step_noise((standard[rows] - mean) / spread)
    drift = wander(filled)
    padding = drift @ drift.T + np.diag(held + (0.01 + tags / len(rows)) * step)

    distance = np.empty(len(standard))
    for fold in range(folds[-1] + 1):
        others = filled[folds[rows] != fold]
        whitener = inverse_root(others.T @ others / max(len(others), 1) + padding)
        block = (standard[folds == fold] - mean) / spread
        missing = np.isnan(block)
        present = np.maximum(tags - missing.sum(axis=1), 1)
        block = Gaps(whitener @ whitener, missing).fill(block)
        distance[folds == fold] = squares(block @ whitener) * tags / present
    return distance


def _beyond(distance: Floats, deviations: float) -> float:
    """The cube root of a chi-square is near normal, so deviations are counted on that scale."""
    return _above(np.cbrt(distance), deviations) ** 3


def _above(values: Floats, deviations: float) -> float:
    """So many robust standard deviations above the median."""
    middle = np.median(values)
    return float(middle + deviations * 1.48 * np.median(np.abs(values - middle)))
