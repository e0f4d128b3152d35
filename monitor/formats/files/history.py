"""Blocks of samples, put in order as training data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.errors import InputError
from monitor.formats.files.tally import Tally
from monitor.samples import Samples
from monitor.times import MINUTE, SECOND, iso


def in_order(samples: Samples, batch: bool, tally: Tally) -> tuple[Samples, Ints]:
    """Each unit's and batch's rows together and in time order; and the steps within them."""
    if not batch:
        samples = replace(samples, batches=None, phases=None, ends=None)
    series = _codes(samples.units)
    order = np.lexsort((samples.times, series))
    if samples.batches is not None:
        units, series = series, _codes(list(zip(samples.units, samples.batches, strict=True)))
        # Batches that overlap in time are pulled apart. Otherwise an id may be used again later.
        if 5 * np.count_nonzero(np.diff(series[order])) > len(order):
            order = np.lexsort((samples.times, series, units))
        inside = np.array([name is not None for name in samples.batches])[order]
        tally.skipped["in no batch"] += int(np.sum(~inside))
        order = order[inside]
        if not len(order):
            raise InputError("No row has a batch id. Name the right column with --batch-column.")

    steps = np.diff(samples.times[order])
    within = np.diff(series[order]) == 0
    repeated = within & (steps == 0)
    if repeated.any():
        _refuse_coarse_times(samples, order, repeated)
        tally.skipped["that repeat a time"] += int(repeated.sum())
        order = order[np.r_[True, ~repeated]]
    if len(order) < len(samples) or (np.diff(order) < 0).any():
        samples = samples.take(order)
    return samples, steps[within & ~repeated]


def _codes(names: Sequence[object]) -> Ints:
    """A number for each name, in order of first appearance."""
    codes = {name: code for code, name in enumerate(dict.fromkeys(names))}
    return np.array([codes[name] for name in names], dtype=np.int64)


def _refuse_coarse_times(samples: Samples, order: Ints, repeated: Bools) -> None:
    """Overlapping exports repeat rows, which is harmless. Different rows at one time are not."""
    kept, dropped = samples.values[order[:-1][repeated]], samples.values[order[1:][repeated]]
    differ = ((kept != dropped) & ~np.isnan(dropped)).any(axis=1)
    if differ.sum() > max(2, 0.05 * len(order)):
        row = order[1:][repeated][differ][0]
        raise InputError(
            f"Unit {samples.units[row]} has different rows for {iso(samples.times[row])}, and "
            f"{differ.sum() - 1:,} more like it. If they are from several units, give "
            "--unit-column; if from several tags, --tag-column and --value-column. If the times "
            "have lost their seconds, take the rows as consecutive with --time-column none."
        )


def regular_period(steps: Ints) -> int | None:
    """The step that at least two in three keep to, allowing for jitter."""
    if not len(steps):
        return None
    typical = int(np.quantile(steps, 0.5, method="lower"))
    near = np.abs(steps - typical) <= typical / 4
    return round_period(steps[near]) if 3 * near.sum() >= 2 * len(steps) else None


def round_period(steps: Ints) -> int:
    """The round figure that these nearly equal steps stand for."""
    mean = float(steps.mean())
    if steps.min() == steps.max():
        return int(steps[0])
    slack = max(mean / 200, min(mean / 20, 3 * float(steps.std()) / np.sqrt(len(steps))))
    for unit in (MINUTE, 5 * SECOND, SECOND, 100_000, 10_000, 1000):
        if abs(round(mean / unit) * unit - mean) <= slack:
            return round(mean / unit) * unit
    return round(mean)
