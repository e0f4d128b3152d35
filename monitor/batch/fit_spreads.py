"""Learning the spread of every chart's signal from held-out batches.

Each batch is measured against the spreads of the others, just as a live one will be.
"""

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.batch.charts import FAST, SLOW, Spreads, weigh
from monitor.batch.training import bridge, smooth
from monitor.batch.trial import Trial

_REACH = 2  # positions
_PACE_REACH = 8  # a wait may come anywhere
_STRETCHES = 200  # the most covariance matrices that are kept
_PRIOR_BATCHES = 5  # the weight of the belief that no tag is spikier than another
_SHRINKAGE = 0.15  # added to the variances, as a share of them, with as many tags as batches
_NARROWEST = 0.25  # the least that a calm tag's variance is multiplied by

# The spread of each signal that is made from another, if that one were white noise of spread 1.
# No less is believed: a smaller figure means that a single batch set the other's spread.
_DERIVED = {
    "offset": ("level", (FAST / 2) ** 0.5),
    "trend": ("level", (SLOW / 2) ** 0.5),
    "lasting": ("residual", (SLOW / 2) ** 0.5),
    "jump": ("level", 0.2),  # a smooth tag does change less than noise
}


class SpreadLearner:
    """The `Yardstick` of a trial's rows."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._signals: dict[str, Floats] = {}
        self._precision = np.zeros(0)
        self._stride = -(-trial.alignment.positions // _STRETCHES)

    def spreads(self) -> Spreads:
        return Spreads(self._signals, self._precision, self._stride)

    def standardise(self, name: str, signal: Floats) -> Floats:
        trial, batches = self._trial, self._trial.batches
        position = trial.reached if name == "pace" else trial.position
        if name == "pace":
            # A wait grows from nothing, so what matters is how long it came to be.
            squares = np.full((len(batches), trial.alignment.positions, signal.shape[1]), np.nan)
            np.fmax.at(squares, (batches.runs.run, position), signal**2)
        else:
            squares = batches.cells(signal**2, position, trial.alignment.positions)
        count = (~np.isnan(squares)).astype(np.float32)
        squares = np.nan_to_num(squares, copy=False)
        # Neighbouring positions steady the estimate, and an event that comes a little early or
        # late in a new batch is then no surprise.
        reach = _PACE_REACH if name == "pace" else _REACH
        squares += smooth(squares, reach)
        count += smooth(count, reach)
        total, counted = squares.sum(axis=0), count.sum(axis=0, dtype=float)
        floor = self._floor(name) ** 2
        variance = np.maximum(bridge(total / np.where(counted > 0, counted, np.nan)), floor)

        others = counted - count
        np.divide(total - squares, others, out=squares, where=others > 0.01)
        np.copyto(squares, variance, where=others <= 0.01)
        np.maximum(squares, floor, out=squares)
        standard: Floats = signal / np.sqrt(squares[batches.runs.run, position])
        if name in _DERIVED:
            widening, by_others = self._spikiness(standard)
            variance *= widening
            standard /= np.sqrt(by_others)[batches.runs.run]
        self._signals[name] = np.sqrt(variance)
        return standard

    def decorrelate(self, trend: Floats) -> tuple[Floats, Floats]:
        trial, count, tags = self._trial, len(self._trial.batches), trend.shape[1]
        rows = trial.arrivals[:, :: self._stride]

        floor = self._floor("trend")[:: self._stride, :tags] ** 2

        def products(numbers: Ints) -> Floats:
            held = trend[rows[numbers]].transpose(1, 0, 2)
            sums = held.transpose(0, 2, 1) @ held
            return smooth(sums.reshape(len(sums), -1), _REACH).reshape(sums.shape)

        def precision(sums: Floats, batches: int) -> Floats:
            covariance = sums / batches
            # The fewer batches there are to a tag, the less their correlations are believed.
            diagonal = np.einsum("kaa->ka", covariance)
            diagonal[:] = np.maximum(diagonal * (1 + _SHRINKAGE * (tags / batches) ** 3), floor)
            return np.asarray(np.linalg.inv(covariance), dtype=float)

        total = products(np.arange(count))
        self._precision = precision(total, count)
        weighed, diagonal = np.empty(trend.shape), np.empty(trend.shape)
        for fold, _ in trial.folds:
            own = trial.batches.rows(fold)
            others = precision(total - products(fold), count - len(fold))
            stretch = trial.position[own] // self._stride
            weighed[own], diagonal[own] = weigh(others, stretch, trend[own])
        return weighed, diagonal

    def _floor(self, name: str) -> Floats:
        trial = self._trial
        if name == "pace":
            per_position = np.median(trial.batches.durations) / trial.alignment.positions
            return np.array([max(float(per_position), 1.0)])
        if name not in _DERIVED:
            return trial.floor
        source, least = _DERIVED[name]
        floor: Floats = np.maximum(trial.floor / self._signals[source], least)
        return floor

    def _spikiness(self, standard: Floats) -> tuple[Floats, Floats]:
        """Each tag's mean peak over the typical tag's, (J,), and the same less each batch, (I, J).

        These charts report their worst tag. Widening the spiky ones keeps the others sharp.
        """
        peaks = self._trial.batches.peaks(np.fmax(standard**2, 0))
        typical = np.median(peaks.mean(axis=0)) + 1e-12
        total, count = peaks.sum(axis=0) / typical + _PRIOR_BATCHES, len(peaks) + _PRIOR_BATCHES
        by_others = (total - peaks / typical) / (count - 1)
        return np.maximum(total / count, _NARROWEST), np.maximum(by_others, _NARROWEST)
