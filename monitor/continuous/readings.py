"""Learning the habits of each KPI: how often it is read, how late, and what move matters."""

from collections.abc import Callable

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.continuous.kpis import Kpis
from monitor.continuous.options import ContinuousOptions
from monitor.continuous.selection import Readings, choose_ridge
from monitor.continuous.training import FEWEST_READINGS, Training, spread_out
from monitor.errors import InputError
from monitor.stats.limits import independent_count
from monitor.times import duration

MATTERS = 3.0  # standard deviations of a KPI in normal running, unless the user says otherwise
LONGEST_DEAD_TIME = 5000  # periods; each unit keeps that many predictions
LONGEST_SOUGHT = 60
MOST_READINGS = 20_000

# The kernel's inputs for the given rows of the training data.
InputsOf = Callable[[Ints], Floats]


def learn_kpis(
    data: Training, options: ContinuousOptions, period: int | None, inputs_of: InputsOf
) -> tuple[Kpis, list[Readings]]:
    """The errors of the predictions are not known yet, and are left at 1."""
    standard = data.kpi_scaling.standard(data.readings)
    count = len(data.kpis)
    repeats, bounds = np.zeros(count, dtype=bool), np.zeros((count, 2))
    dead_times, lifetimes = np.zeros((2, count), dtype=np.int64)
    readings = []
    for index, kpi in enumerate(data.kpis):
        values = standard[:, index]
        rows = np.flatnonzero(~np.isnan(values))
        lifetimes[index] = 2 * np.quantile(np.diff(rows), 0.75)
        changed = np.diff(values[rows], prepend=np.inf) != 0
        repeats[index] = changed.mean() < 0.6 and changed.sum() >= FEWEST_READINGS
        if repeats[index]:
            rows = rows[changed]
        rows = rows[spread_out(len(rows), MOST_READINGS)]

        if kpi in options.dead_times:
            dead_times[index] = _in_periods(kpi, options.dead_times[kpi], period)
        elif data.regular:
            dead_times[index] = _find_dead_time(data, rows, values, inputs_of)
        sources = data.earlier(rows, int(dead_times[index]))
        rows, sources = rows[sources >= 0], sources[sources >= 0]
        if len(rows) < FEWEST_READINGS:
            raise InputError(
                f"only {len(rows)} readings of {kpi} have a sample one dead time before them: "
                "check --dead-time, or give a longer history"
            )
        readings.append(Readings(inputs_of(sources), values[rows], data.folds[rows]))

        centre, scale = data.kpi_scaling.centre[index], data.kpi_scaling.scale[index]
        tolerance = options.tolerances.get(kpi, MATTERS * scale)
        bounds[index] = options.specifications.get(kpi, (centre - tolerance, centre + tolerance))

    stated = [kpi in options.tolerances or kpi in options.specifications for kpi in data.kpis]
    kpis = Kpis(
        scaling=data.kpi_scaling,
        error=np.ones(count),
        coverage=np.ones(count),
        bounds=bounds,
        stated=np.array(stated, dtype=bool),
        dead_times=dead_times,
        repeats=repeats,
        lifetimes=lifetimes,
    )
    return kpis, readings


def _in_periods(kpi: str, dead_time: int, period: int | None) -> int:
    if period is None:
        raise InputError(
            f"the dead time of {kpi} needs samples with a regular period: give data with a "
            "time column, or --period"
        )
    periods = round(dead_time / period)
    if periods > LONGEST_DEAD_TIME:
        raise InputError(
            f"the dead time of {kpi} is more than {LONGEST_DEAD_TIME} periods of "
            f"{duration(period)}: fit on samples with a longer period"
        )
    return periods


def _find_dead_time(data: Training, rows: Ints, values: Floats, inputs_of: InputsOf) -> int:
    """The delay at which the tags predict the readings best, if it is clearly better than none."""
    rows = rows[spread_out(len(rows), 2000)]
    delays = range(min(LONGEST_SOUGHT, len(data) // 20) + 1)
    sources = np.stack([data.earlier(rows, periods) for periods in delays])
    # Every delay is judged on the same readings. Where a source is in a gap, the last row before
    # the gap stands in.
    known = (sources[0] >= 0) & ((sources >= 0).mean(axis=0) > 0.7)
    if known.sum() < 20:
        return 0
    sources = np.minimum.accumulate(np.where(sources < 0, len(data), sources)[:, known])
    errors = np.array([choose_ridge(inputs_of(s), values[rows[known]])[1] for s in sources])
    best = int(errors.argmin())
    # Twice the log of a likelihood ratio, against what the luckiest of many delays would reach.
    evidence = independent_count(values[rows[known]]) * np.log(errors[0] / errors[best])
    return best if errors[best] < 0.8 * errors[0] and evidence > 2 * np.log(len(delays)) else 0
