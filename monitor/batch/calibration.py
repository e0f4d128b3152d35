"""Spreads and limits from held-out batches.

Each batch is measured against the spreads of the others, just as a live one will be. Limits are
set on the highest level that a batch holds for long enough to alarm, anywhere in its run.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from monitor.arrays import Floats
from monitor.batch.alignment import Warp
from monitor.batch.charts import fresh_charts, read_charts, read_pace
from monitor.batch.model import ON_DELAY
from monitor.batch.outlook import hotelling
from monitor.batch.training import bridge, smooth
from monitor.batch.trial import Trial
from monitor.stats.runs import Runs


@dataclass(frozen=True)
class Calibration:
    spreads: dict[str, Floats]
    scatter: Floats  # (K, A, A)
    schedule: Floats  # (K,) the usual age on reaching each position
    peaks: Floats  # (I, statistics but overrun)
    distance: Floats  # (n,) of each row from the mean trajectory, as `Landmarks` measures it
    culprits: Floats  # (I, J) each tag's highest signal in each batch


def calibrate(trial: Trial) -> Calibration:
    batches, learner = trial.batches, _Spreads(trial)
    runs, age, tags = batches.runs, batches.age, batches.values.shape[1]
    state = np.tile(fresh_charts(tags), (len(batches), 1))
    charts = read_charts(runs, trial.deviation, trial.residual, batches.steps, age, state, learner)
    scatter, t2 = _scatter(trial)
    statistics = [t2, charts.statistics()]
    schedule = np.arange(float(trial.alignment.positions))
    if isinstance(trial.alignment, Warp):
        schedule = np.median(age[trial.arrivals], axis=0)
        lag, state = age - schedule[trial.reached], np.full((len(batches), 2), -1.0)
        statistics.append(read_pace(runs, lag, trial.reached, age, state, learner))
    return Calibration(
        spreads=learner.tables,
        scatter=scatter,
        schedule=schedule,
        # A peak below one spread is no peak, and a limit there would be meaningless.
        peaks=np.maximum(sustained_peaks(runs, np.column_stack(statistics)), 1.0),
        distance=charts.level.sum(axis=1) / tags,
        culprits=sustained_peaks(runs, np.maximum(charts.drift, charts.jump)),
    )


def sustained_peaks(runs: Runs, values: Floats) -> Floats:
    """The highest level that each column holds for ON_DELAY rows in each run, (I, columns)."""
    held = values.copy()
    for shift in range(1, ON_DELAY):
        np.minimum(held[shift:], values[:-shift], out=held[shift:])
    held[runs.rank < ON_DELAY - 1] = 0
    return np.maximum.reduceat(held, runs.first)


@dataclass
class _Spreads:
    """A `Standardise` that learns each signal's spreads as it comes."""

    trial: Trial
    tables: dict[str, Floats] = field(default_factory=dict)

    def __call__(self, name: str, signal: Floats) -> Floats:
        trial, batches = self.trial, self.trial.batches
        position = trial.reached if name == "pace" else trial.position
        squares = batches.cells(signal**2, position, trial.alignment.positions)
        count = (~np.isnan(squares)).astype(np.float32)
        squares = np.nan_to_num(squares, copy=False)
        # Neighbouring positions steady the estimate, and an event that comes a little early or
        # late in a new batch is then no surprise.
        for cells in (squares, count):
            cells += 1 * smooth(cells, int(2))
        total, counted = squares.sum(axis=0), count.sum(axis=0, dtype=float)
        floor = self._floor(name) ** 2
        variance = np.maximum(bridge(total / np.where(counted > 0, counted, np.nan)), floor)

        others = counted - count
        np.divide(total - squares, others, out=squares, where=others > 0.1)
        np.copyto(squares, variance, where=others <= 0.1)
        np.maximum(squares, floor, out=squares)
        standard: Floats = signal / np.sqrt(squares[batches.runs.run, position])

        if name not in ("level", "residual", "pace") and 1:
            # Some tags are given to spikes. Widening those alone keeps the others sharp.
            peaks = np.sqrt(sustained_peaks(batches.runs, np.fmax(standard**2, 0)))
            p = 2
            peaks = peaks**p
            usual = np.median(peaks.mean(axis=0)) + 1e-12
            prior = 5
            wide = np.maximum(
                (peaks.sum(axis=0) + prior * usual) / (len(peaks) + prior) / usual, 0.5**p
            )
            own = np.maximum(
                (peaks.sum(axis=0) - peaks + prior * usual) / (len(peaks) + prior - 1) / usual,
                0.5**p,
            )
            variance = variance * wide ** (2 / p)
            standard /= (own ** (1 / p))[batches.runs.run]
        self.tables[name] = np.sqrt(variance)
        return standard

    def _floor(self, name: str) -> Floats:
        if name in ("level", "residual"):
            return self.trial.floor
        if name == "pace":
            periods = np.median(self.trial.batches.durations) / self.trial.alignment.positions
            return np.full(2, max(float(periods), 1.0))
        source = "level" if name in ("offset", "jump") else "residual"
        return np.maximum(self.trial.floor / self.tables[source], 0.05)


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
        t2.append(
            hotelling(trial.projection, others, trial.reached[rows], scores[rows], trial.lost[rows])
        )
    return steadied(total / count), np.concatenate(t2)
