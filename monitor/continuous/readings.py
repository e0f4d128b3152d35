"""Learning the habits of each KPI: how often it is read, how it follows the tags in time, and
what move matters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.continuous.kernel import Design, Features
from monitor.continuous.kpis import Kpis
from monitor.continuous.options import ContinuousOptions
from monitor.continuous.selection import Readings, Trial, choose_ridge
from monitor.continuous.training import FEWEST_READINGS, Training, spread_out
from monitor.errors import InputError
from monitor.stats.runs import Runs
from monitor.times import duration

MATTERS = 3.0  # standard deviations of a KPI in normal running, unless the user says otherwise
LONGEST_DEAD_TIME = 5000  # periods; each unit keeps that many predictions
LONGEST_SOUGHT = 60
LAGS = (0.0, *(0.6 * 1.5**power for power in range(11)))  # time constants, in periods
MOST_SAMPLES = 40_000  # behind the readings of one KPI
SKETCH = Design(landmarks=32, width=3.0, kept=1.0, ridges=())

# The standardised tags of the given rows of the training data, with none missing.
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
        trace = _Trace(data, inputs_of, rows[changed] if repeats[index] else rows, values)

        given = options.dead_times.get(kpi)
        dead_times[index], lag = trace.timing(None if given is None else _periods(given, period))
        readings.append(trace.readings(int(dead_times[index]), lag))
        if len(readings[-1].values) < FEWEST_READINGS:
            raise InputError(
                f"only {len(readings[-1].values)} readings of {kpi} have a sample one dead time "
                "before them: check --dead-time, or give a longer history"
            )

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
        decays=np.array([kpi.decay for kpi in readings]),
        repeats=repeats,
        lifetimes=lifetimes,
    )
    return kpis, readings


def _periods(dead_time: int, period: int | None) -> int:
    if period is None:
        raise InputError(
            "--dead-time needs samples with a regular period: give data with a time column, "
            "or --period"
        )
    periods = round(dead_time / period)
    if periods > LONGEST_DEAD_TIME:
        raise InputError(
            f"a dead time of {duration(dead_time)} is more than {LONGEST_DEAD_TIME} periods of "
            f"{duration(period)}: fit on samples with a longer period"
        )
    return periods


def _decay(lag: float) -> float:
    return float(np.exp(-1 / lag)) if lag else 0.0


@dataclass(frozen=True)
class _Trace:
    """One KPI through the history."""

    data: Training
    inputs_of: InputsOf
    rows: Ints  # that have a new reading
    values: Floats  # (n,) standardised

    def readings(self, dead_time: int, lag: float, spare: int = 0) -> Readings:
        """The readings, and enough samples before each for the lag and `spare` periods more."""
        sources = self.data.earlier(self.rows, dead_time)
        rows, sources = self.rows[sources >= 0], sources[sources >= 0]
        reach = round(4 * lag) + spare
        chosen = _affordable(sources, reach)
        rows, sources = rows[chosen], sources[chosen]

        edges = np.zeros(len(self.data) + 1, dtype=np.int64)
        np.add.at(edges, np.maximum(sources - reach, 0), 1)
        np.add.at(edges, sources + 1, -1)
        samples = np.flatnonzero(np.cumsum(edges))
        starts = np.diff(self.data.clock[samples], prepend=-np.inf) > max(1, lag)
        return Readings(
            self.inputs_of(samples),
            Runs.starting(starts),
            np.searchsorted(samples, sources),
            _decay(lag),
            self.values[rows],
            self.data.folds[rows],
        )

    def timing(self, dead_time: int | None) -> tuple[int, float]:
        """The dead time and lag that predict best. Each must be clearly better than none."""
        if not self.data.regular:
            return dead_time or 0, 0.0
        lags = [lag for lag in LAGS if lag < len(self.data) / 20]
        sought = min(LONGEST_SOUGHT, len(self.data) // 20) if dead_time is None else 0
        readings = self.readings(dead_time or 0, lags[-1], sought)
        # Every candidate is judged on the same readings: those with room for the longest delay.
        judged = np.flatnonzero(readings.runs.rank[readings.sources] >= sought)
        judged = judged[spread_out(len(judged), 1500)]
        if len(judged) < 20:
            return dead_time or 0, 0.0
        sketch, values = _sketch(readings.inputs), readings.values[judged]
        lagged = cache(lambda lag: readings.lagged(sketch, _decay(lag)))

        @cache
        def trial(delay: int, lag: float) -> Trial:
            return choose_ridge(lagged(lag)[readings.sources[judged] - delay], values)

        def error(delay: int, lag: float) -> float:
            return trial(delay, lag).error

        def best_lag(delay: int) -> float:
            return min(lags, key=lambda lag: error(delay, lag))

        # A lag passes for a delay, so the true dead time is at most the best one without a lag.
        longest = min(range(sought + 1), key=lambda delay: error(delay, 0.0))
        delay = min(np.linspace(0, longest, 5).astype(int), key=lambda d: error(d, best_lag(d)))
        for _ in range(2):
            lag = best_lag(delay)
            delay = min(range(max(0, delay - 8), longest + 1), key=lambda d: error(d, lag))
        # The dead time is the best of many tries, so it needs the more evidence.
        if trial(delay, best_lag(delay)).evidence(trial(0, best_lag(0))) < 12:
            delay = 0
        lag = best_lag(delay)
        lag = lag if trial(delay, lag).evidence(trial(delay, 0.0)) > 4 else 0.0
        return (dead_time or 0) + delay, lag


def _sketch(inputs: Floats) -> Floats:
    """A few leading kernel features: enough to time a KPI by, and quick to regress on."""
    images = Features.of(inputs, np.zeros((inputs.shape[1], 0)), SKETCH)(inputs)
    images -= images.mean(axis=0)
    sketch: Floats = images @ np.linalg.eigh(images.T @ images)[1][:, -100:]
    return sketch


def _affordable(sources: Ints, reach: int) -> Ints:
    """Which readings to use, if all would need too many samples. Neighbours share theirs."""
    size = 4 * reach + 1
    _, cell, counts = np.unique(sources // size, return_inverse=True, return_counts=True)
    costs = np.minimum(size + reach, counts * (reach + 1))
    order = np.random.default_rng(0).permutation(len(costs))
    return np.flatnonzero(np.isin(cell, order[np.cumsum(costs[order]) <= MOST_SAMPLES]))
