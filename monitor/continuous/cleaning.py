"""Finding the shutdowns, upsets and wild readings in a history that was meant to be normal.

Left in, they widen the limits until nothing is seen, and they hide from a model that has learnt
them. So a Gaussian is fitted to the quietest two thirds of the rows, again and again, and every
row is measured by a fit that did not see its fold. What stands out is judged against the scatter
of those distances, so a plant that is always restless keeps its restlessness.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from monitor.arrays import Bools, Floats, Ints
from monitor.continuous.habits import step_noise, wander
from monitor.continuous.training import Training, spread_out
from monitor.stats.gaussian import Gaps, complete, inverse_root
from monitor.stats.kernels import squares

FEWEST_ROWS = 100  # with fewer, nothing can be called unusual
CORE = 2 / 3
ROUNDS = 4
WINDOW = 11  # rows; the median distance over this many marks a lasting stretch
STANDSTILL = 31  # rows
WILD = 400.0  # added to the distance by a reading 20 standard deviations out
MODE_SHARE = 0.12  # of the rows, for a steady state to be a mode; or it must have three visits

Kind = Literal["shutdown", "upset", "wild reading", "mode"]


@dataclass(frozen=True)
class Stretch:
    """Unusual rows. All but modes are set aside."""

    first: int  # a row of the history
    last: int
    rows: int
    kind: Kind
    tag: str  # the farthest out, if any


def clean(data: Training) -> tuple[Training, list[Stretch]]:
    stretches = []
    for find in (_standstills, _excursions):
        if len(data) < FEWEST_ROWS:
            break
        aside = np.zeros(len(data), dtype=bool)
        for rows, kind, tag in find(data):
            first, last = data.rows[[rows.start, rows.stop - 1]].tolist()
            stretches.append(Stretch(first, last, rows.stop - rows.start, kind, tag))
            aside[rows] = kind != "mode"
        data = data.without(aside)
    return data, stretches


def _standstills(data: Training) -> list[tuple[slice, Kind, str]]:
    """Long stretches in which next to nothing moves. They may well outnumber the normal rows."""
    activity = np.zeros(len(data))
    for column in data.process.T:
        rows = np.flatnonzero(~np.isnan(column))
        moves = np.abs(np.diff(column[rows]))
        activity[rows[1:]] += moves > np.quantile(moves, 0.9) / 20
    activity = ndimage.uniform_filter1d(activity, STANDSTILL)
    still = activity < np.quantile(activity, 0.9) / 10
    spans = _spans(ndimage.maximum_filter1d(still, STANDSTILL))
    spans = [rows for rows in spans if rows.stop - rows.start > 2 * STANDSTILL]
    # Where hardly anything would be left, the tags are simply logged less often than the rows.
    left = len(data) - sum(rows.stop - rows.start for rows in spans)
    return [(rows, "shutdown", "") for rows in spans if left >= max(FEWEST_ROWS, len(data) / 5)]


def _excursions(data: Training) -> list[tuple[slice, Kind, str]]:
    standard = _robustly_standard(data.values)
    distance = squares(np.nan_to_num(standard))
    for _ in range(ROUNDS):
        level = np.maximum(_lasting(distance), distance - WILD)
        core = level <= np.quantile(level, CORE)
        distance = _held_out_distance(standard, core, data.folds)

    lasting, brief = unusual(distance)
    spans, wild = _spans(lasting), _spans(brief)
    kinds = _classify(data, standard, spans, core, distance)
    kinds += ["wild reading"] * len(wild)
    return [
        (rows, kind, (data.tags + data.kpis)[_farthest(standard[rows])])
        for rows, kind in zip(spans + wild, kinds, strict=True)
    ]


def unusual(distance: Floats) -> tuple[Bools, Bools]:
    """Of squared distances in time order: those in lasting stretches, and the wild ones."""
    lasting, typical = _lasting(distance), np.median(distance)
    high = lasting > max(_beyond(lasting, 6), _routine(lasting), 3 * typical, typical + 16)
    # An upset builds up and dies away, so a stretch extends for as long as it is raised at all.
    raised = ndimage.binary_propagation(high, mask=high | (lasting > _beyond(lasting, 2)))
    return raised, ~raised & (distance > max(_beyond(distance, 12), typical + WILD))


def _robustly_standard(values: Floats) -> Floats:
    standard = np.empty_like(values)
    for tag, column in enumerate(values.T):
        offset = column - np.nanmedian(column)
        size = np.abs(offset[~np.isnan(offset)])
        # A tag that mostly sits at one value has no median deviation, but it has a usual move.
        scale = 1.48 * np.median(size) or np.median(size[size > 0]) / 3
        standard[:, tag] = np.clip(offset, -1e4 * scale, 1e4 * scale) / scale
    return standard


def _held_out_distance(standard: Floats, core: Bools, folds: Ints) -> Floats:
    tags = standard.shape[1]
    rows = np.flatnonzero(core)
    rows = rows[spread_out(len(rows), 10_000)]
    filled = complete(standard[rows], np.random.default_rng(0), rounds=3)
    mean, spread = filled.mean(axis=0), np.maximum(filled.std(axis=0), 0.01)
    filled = (filled - mean) / spread
    known = (standard[rows] - mean) / spread
    step, held = step_noise(known)
    drift = wander(filled)
    padding = drift @ drift.T + np.diag(held + (0.01 + tags / len(rows)) * step)

    distance = np.empty(len(standard))
    for fold in range(folds[-1] + 1):
        others = filled[folds[rows] != fold]
        whitener = inverse_root(others.T @ others / len(others) + padding)
        block = (standard[folds == fold] - mean) / spread
        missing = np.isnan(block)
        present = np.maximum(tags - missing.sum(axis=1), 1)
        block = Gaps(whitener @ whitener, missing).fill(block)
        distance[folds == fold] = squares(block @ whitener) * tags / present
    return distance


def _lasting(distance: Floats) -> Floats:
    return ndimage.median_filter(distance, WINDOW, mode="mirror")


def _beyond(distance: Floats, deviations: float) -> float:
    """So many robust deviations above the median. The cube root of a chi-square is near normal."""
    return _above(np.cbrt(distance), deviations) ** 3


def _routine(lasting: Floats) -> float:
    """How high everyday peaks go. A curved or switching process has high ones."""
    blocks = np.array_split(lasting, int(np.clip(len(lasting) // 40, 10, 100)))
    return float(np.exp(_above(np.log([max(block.max(), 1e-9) for block in blocks]), 3.5)))


def _above(values: Floats, deviations: float) -> float:
    middle = np.median(values)
    return float(middle + deviations * 1.48 * np.median(np.abs(values - middle)))


def _spans(marked: Bools) -> list[slice]:
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def _farthest(standard: Floats) -> int:
    return int(np.nansum(standard**2, axis=0).argmax())


def _classify(
    data: Training, standard: Floats, spans: list[slice], core: Bools, distance: Floats
) -> list[Kind]:
    """An operating mode is as lively and as steady as the rest, and is long or comes back."""
    usual = _Look.of(standard[core], data.values[core])
    looks = [_Look.of(standard[rows], data.values[rows]) for rows in spans]
    lengths = np.array([rows.stop - rows.start for rows in spans])
    stopped = np.array([look.stopped(usual) for look in looks], dtype=bool)
    steady = np.array([look.steady(usual) for look in looks], bool) & ~stopped & (lengths > WINDOW)
    centres = np.array([look.centre - usual.centre for look in looks])
    modes = np.zeros(len(spans), dtype=bool)
    for index in np.flatnonzero(steady):
        alike = steady & (squares(centres - centres[index]) < centres[index] @ centres[index] / 4)
        modes[index] = alike.sum() >= 3 or lengths[alike].sum() >= MODE_SHARE * len(data)
    if modes.any():
        # A plant that is known to change modes gets the benefit of the doubt.
        modes |= steady & (lengths >= MODE_SHARE / 2 * len(data))
    height = np.sqrt(_lasting(distance)) - np.sqrt(np.median(distance))
    modes |= steady & np.array([_gradual(height, rows) for rows in spans], dtype=bool)
    return [
        "mode" if mode else "shutdown" if stop else "upset"
        for mode, stop in zip(modes, stopped, strict=True)
    ]


def _gradual(height: Floats, rows: slice) -> bool:
    """Whether the process only drifted there and back, with no jump."""
    around = height[max(0, rows.start - WINDOW) : rows.stop + WINDOW]
    return bool(np.abs(around[WINDOW:] - around[:-WINDOW]).max(initial=0) < around.max() / 2)


@dataclass(frozen=True)
class _Look:
    """How each tag behaves over some rows."""

    centre: Floats
    move: Floats  # from one row to the next
    sway: Floats  # over a window
    size: Floats  # in plant units

    @classmethod
    def of(cls, standard: Floats, values: Floats) -> "_Look":
        move, sway = (_median(np.abs(standard[gap:] - standard[:-gap])) for gap in (1, WINDOW))
        return cls(_median(standard), move, sway, _median(np.abs(values)))

    def stopped(self, usual: "_Look") -> bool:
        """Half of the lively tags have gone quiet, or gone to nothing."""
        lively = usual.move > 0
        quiet = (self.move < usual.move / 5) | (self.size < usual.size / 10)
        return bool(quiet[lively].sum() >= max(1, lively.sum() / 2))

    def steady(self, usual: "_Look") -> bool:
        lively = usual.move > 0
        restless = self.sway > 3 * usual.sway
        return bool(restless[lively].sum() <= lively.sum() / 10)


def _median(values: Floats) -> Floats:
    """Of each column's readings, or 0 where it has none."""
    columns = (column[~np.isnan(column)] for column in values[spread_out(len(values), 5000)].T)
    return np.array([np.median(column) if len(column) else 0.0 for column in columns])
