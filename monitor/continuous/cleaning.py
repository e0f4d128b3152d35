"""Setting aside the shutdowns, upsets and wild readings of a history meant to be normal.

Left in, they widen the limits until nothing is seen. An operating mode that is set aside makes
the model noisy instead, so each unusual stretch is judged by how it behaves.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from monitor.arrays import Bools, Floats
from monitor.continuous.outliers import (
    FEWEST_ROWS,
    WINDOW,
    concentrate,
    lasting,
    medians,
    robustly_standard,
    routine,
    spans,
    unusual,
)
from monitor.continuous.training import Training
from monitor.stats.kernels import squares

STANDSTILL = 31  # rows
MODE_SHARE = 0.12  # of the rows, for a steady state to be a mode
MODE_VISITS = 5  # or it must come so often; an upset may well come three times
SWITCHED = 10.0  # standard deviations between the two levels of a tag that switches
RESTLESS = 6.0  # everyday peaks of the distance, over its median

Kind = Literal["shutdown", "upset", "wild reading", "mode"]
Finding = tuple[slice, Kind, str]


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
            aside[rows] |= kind != "mode"
        data = data.without(aside)
    return data, stretches


def _standstills(data: Training) -> list[Finding]:
    """Long stretches in which next to nothing moves. They may well outnumber the normal rows."""
    activity = np.zeros(len(data))
    for column in data.process.T:
        rows = np.flatnonzero(~np.isnan(column))
        moves = np.abs(np.diff(column[rows]))
        activity[rows[1:]] += moves > np.quantile(moves, 0.9) / 20
    activity = ndimage.uniform_filter1d(activity, STANDSTILL)
    still = activity < np.quantile(activity, 0.9) / 10
    found = spans(ndimage.maximum_filter1d(still, STANDSTILL))
    found = [rows for rows in found if rows.stop - rows.start > 2 * STANDSTILL]
    # Where hardly anything would be left, the tags are simply logged less often than the rows.
    left = len(data) - sum(rows.stop - rows.start for rows in found)
    return [(rows, "shutdown", "") for rows in found if left >= max(FEWEST_ROWS, len(data) / 5)]


def _excursions(data: Training) -> list[Finding]:
    standard = robustly_standard(data.values)
    regions = np.zeros(len(data), dtype=np.int64)
    found: list[tuple[slice, Kind]] = []
    # A mode hides the upsets within it, so the search is made again once the modes are known.
    for again in (False, True):
        distance, core = concentrate(standard, regions, data.folds)
        raised, wild = unusual(distance)
        kinds = _classify(data, standard, spans(raised), core, distance, changeable=again)
        latest = list(zip(spans(raised), kinds, strict=True))
        if not again and _restless(standard, distance):
            latest = [(rows, "mode" if kind == "upset" else kind) for rows, kind in latest]
            break
        if again or "mode" not in kinds:
            break
        found = [(rows, kind) for rows, kind in latest if kind == "mode"]
        for region, (rows, _) in enumerate(found, start=1):
            regions[rows] = region
    found += latest
    found += [(rows, "wild reading") for rows in spans(wild)]
    tags = data.tags + data.kpis
    return [
        (rows, kind, tags[np.nansum(standard[rows] ** 2, axis=0).argmax()]) for rows, kind in found
    ]


def _restless(standard: Floats, distance: Floats) -> bool:
    """Whether equipment is forever switching in and out. Then an odd stretch is likely to come
    again, and the rest is so unruly that the model would gain nothing by losing it."""
    if routine(distance) < RESTLESS * np.median(distance):
        return False
    switches = 0
    for column in standard.T:
        visits = [rows for rows in spans(np.abs(column) > SWITCHED) if rows.start >= 2]
        sudden = [rows for rows in visits if abs(column[rows.start - 2]) < SWITCHED / 4]
        switches += sum(rows.stop - rows.start > WINDOW // 2 for rows in sudden) >= 2
    return switches >= max(3, standard.shape[1] / 20)


def _classify(
    data: Training,
    standard: Floats,
    found: list[slice],
    core: Bools,
    distance: Floats,
    changeable: bool,
) -> list[Kind]:
    """An operating mode is as lively and as steady as the rest, and is long or comes back."""
    usual = _Look.of(standard[core], data.values[core])
    looks = [_Look.of(standard[rows], data.values[rows]) for rows in found]
    lengths = np.array([rows.stop - rows.start for rows in found])
    stopped = np.array([look.stopped(usual) for look in looks], dtype=bool)
    steady = np.array([look.steady(usual) for look in looks], bool) & ~stopped & (lengths > WINDOW)
    centres = np.array([look.centre - usual.centre for look in looks])
    modes = np.zeros(len(found), dtype=bool)
    for index in np.flatnonzero(steady):
        alike = steady & (squares(centres - centres[index]) < centres[index] @ centres[index] / 4)
        modes[index] = alike.sum() >= MODE_VISITS or lengths[alike].sum() >= MODE_SHARE * len(data)
    if changeable or modes.any():
        # A plant that is known to change modes gets the benefit of the doubt.
        modes |= steady & (lengths >= MODE_SHARE / 2 * len(data))
    height = np.sqrt(lasting(distance)) - np.sqrt(np.median(distance))
    modes |= steady & np.array([_gradual(height, rows) for rows in found], dtype=bool)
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
        move, sway = (medians(np.abs(standard[gap:] - standard[:-gap])) for gap in (1, WINDOW))
        return cls(medians(standard), move, sway, medians(np.abs(values)))

    def stopped(self, usual: "_Look") -> bool:
        """Half of the lively tags have gone quiet or to nothing, or a third have done both."""
        lively = usual.move > 0
        quiet, gone = lively & (self.move < usual.move / 5), lively & (self.size < usual.size / 10)
        either, both = np.sum(quiet | gone), np.sum(quiet & gone)
        return bool(either >= max(1, lively.sum() / 2) or both >= max(2, lively.sum() / 3))

    def steady(self, usual: "_Look") -> bool:
        lively = usual.move > 0
        restless = lively & ((self.move > 3 * usual.move) | (self.sway > 3 * usual.sway))
        # What sets a mode apart is where it sits, not how much it moves.
        shift = np.abs(self.centre - usual.centre)
        displaced = shift.max() > np.maximum(self.move, self.sway)[restless].max(initial=0)
        return bool(displaced and restless.sum() <= lively.sum() / 10)
