"""Fitting the Gaussian side of the model: covariances, their ridges and the number of lags."""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.continuous.dynamics import Dynamics
from monitor.continuous.training import FOLDS, Training, spread_out
from monitor.stats.gaussian import complete
from monitor.stats.limits import independent_count

MOST_LAGS = 3
WIDEST_WINDOW = 900  # readings; keeps the cost of a model with very many tags in bounds
MOST_WINDOWS = 30_000
# In units of a tag's own variance from one sample to the next. The least is a floor, so that
# rounding in a duplicated or calculated tag is no fault.
RIDGES = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
LAG_WORTH = 0.02  # deviance per tag that a further lag must save

WANDERING = 8.0  # a tag with fewer independent values than this has not shown its range
ROOM = 100.0  # the variance allowed for wandering, in that seen so far


@dataclass(frozen=True)
class Linear:
    filled: Floats  # (m, J) standardised rows with missing readings drawn
    rows: Ints  # (m,) which rows those are
    wandering: Bools  # (J,)
    drift: Floats  # (J, d) orthonormal directions in which the level is free
    ridge: float
    lags: int | None  # None where the rows have no regular period
    _static: "_Moments"
    _moving: "_Moments"
    _noise: Floats  # (J,)
    _past_noise: Floats  # (J,)

    def covariance(self, without: int | None = None) -> Floats:
        """Of a sample, from all folds or all but one."""
        return _padded(self._static.mean(without), self.drift, self._noise, self._noise)

    def dynamics(self, without: int | None = None) -> Dynamics | None:
        if self.lags is None:
            return None
        size = (self.lags + 1) * len(self.drift)
        moments = self._moving.mean(without)[:size, :size]
        padded = _padded(moments, self.drift, self._noise, self._past_noise)
        return Dynamics.of(padded, len(self.drift))

    def metric(self) -> Floats:
        """Shrinks the free directions, and gives the rows a mean squared length of 1."""
        shrink = np.eye(len(self.drift)) - (1 - ROOM**-0.5) * self.drift @ self.drift.T
        length = np.mean(np.sum((self.filled @ shrink) ** 2, axis=1)) + self.drift.shape[1]
        metric: Floats = shrink / np.sqrt(length)
        return metric


@dataclass(frozen=True)
class _Moments:
    sums: Floats  # (FOLDS, d, d) of squares and products
    counts: Ints  # (FOLDS,)

    @classmethod
    def of(cls, rows: Floats, folds: Ints) -> "_Moments":
        parts = [rows[folds == fold] for fold in range(FOLDS)]
        return cls(np.stack([part.T @ part for part in parts]), np.bincount(folds, None, FOLDS))

    def mean(self, without: int | None) -> Floats:
        used = np.arange(FOLDS) != without
        mean: Floats = np.tensordot(used / self.counts[used].sum(), self.sums, 1)
        return mean


def fit_linear(data: Training) -> Linear:
    tags = len(data.tags)
    rng = np.random.default_rng(0)
    rows = spread_out(len(data), min(MOST_WINDOWS, 10_000_000 // tags))
    filled = complete(data.standard[rows], rng)
    static = _Moments.of(filled, data.folds[rows])
    wandering, drift = _wander(data.standard[rows], filled)
    step, held = _steps(data.standard)

    def deviance(moments: _Moments, lags: int, ridge: float, past_ridge: float) -> float:
        return _deviance(moments, lags, drift, held + ridge * step, held + past_ridge * step)

    ridge = min(RIDGES, key=lambda ridge: deviance(static, 0, ridge, ridge))
    moving, lags, past_ridge = static, 0, ridge
    if data.regular and (windows := _windows(data, rows)).shape[1] > 1:
        stacked = data.standard[windows].reshape(len(windows), -1)
        moving = _Moments.of(complete(stacked, rng), data.folds[windows[:, 0]])
        best = deviance(moving, 0, ridge, ridge)
        for more in range(1, windows.shape[1]):
            cost, candidate = min((deviance(moving, more, ridge, r), r) for r in RIDGES)
            if cost < best - LAG_WORTH * tags:
                best, lags, past_ridge = cost, more, candidate
    return Linear(
        filled,
        rows,
        wandering,
        drift,
        ridge,
        lags if data.regular else None,
        static,
        moving if lags else static,
        held + ridge * step,
        held + past_ridge * step,
    )


def _windows(data: Training, rows: Ints) -> Ints:
    """Rows beside their predecessors, (m, lags + 1), for as many lags as most rows have."""
    windows = rows[:, None]
    for lag in range(1, min(MOST_LAGS + 1, WIDEST_WINDOW // len(data.tags))):
        longer = np.column_stack([windows, data.earlier(windows[:, 0], lag)])
        longer = longer[longer[:, -1] >= 0]
        if len(longer) < len(rows) / 2:
            break
        windows = longer
    return windows


def _padded(moments: Floats, drift: Floats, noise: Floats, past_noise: Floats) -> Floats:
    """A window's covariance, with noise on each reading and an unknown level along `drift`."""
    lags = len(moments) // len(noise) - 1
    level = np.tile(drift, (lags + 1, 1))
    return moments + ROOM * level @ level.T + np.diag(np.append(noise, np.tile(past_noise, lags)))


def _deviance(
    moments: _Moments, lags: int, drift: Floats, noise: Floats, past_noise: Floats
) -> float:
    """Minus twice the mean log-likelihood of a held-out sample, given its past."""
    tags, size = len(noise), (lags + 1) * len(noise)
    total = 0.0
    for fold in np.flatnonzero(moments.counts)[:: 1 + size // 300]:
        window = _padded(moments.mean(fold)[:size, :size], drift, noise, past_noise)
        pull = np.linalg.solve(window, np.eye(size, tags))
        held_out = pull.T @ moments.sums[fold, :size, :size] @ pull / moments.counts[fold]
        precision = pull[:tags]
        total += np.trace(np.linalg.solve(precision, held_out)) - np.linalg.slogdet(precision)[1]
    return total / len(np.flatnonzero(moments.counts)[:: 1 + size // 300])


def _steps(standard: Floats) -> tuple[Floats, Floats]:
    """Each tag's variance from one reading to the next, and the noise owed to tags that hold.

    A set point, a switch or a coarsely rounded reading mostly repeats itself, so its variance
    says little of its moves. It gets enough noise for its usual move to be no surprise.
    """
    step, held = np.zeros((2, standard.shape[1]))
    for tag, column in enumerate(standard.T):
        moves = np.abs(np.diff(column[~np.isnan(column)]))
        step[tag] = np.mean(moves**2) / 2
        if np.mean(moves == 0) > 0.6:
            held[tag] = max(0, (np.quantile(moves[moves > 0], 0.9) / 3) ** 2 - 2 * step[tag])
    return np.maximum(step, 1e-4), held


def _wander(standard: Floats, filled: Floats) -> tuple[Bools, Floats]:
    """The tags too slow to have shown their range, and the directions in which they move.

    Only those directions are freed, so tags that wander together are still held to each other.
    """
    counts = np.array([independent_count(column[~np.isnan(column)]) for column in standard.T])
    wandering = counts < min(WANDERING, len(standard) / 12)
    slow = filled[:, wandering]
    directions = np.linalg.eigh(slow.T @ slow)[1][:, ::-1]
    # The k-th principal component of independent random walks is k half-waves of a cosine, so it
    # looks k times as settled as the first.
    settled = (
        rank
        for rank, series in enumerate((slow @ directions).T)
        if independent_count(series) > min(WANDERING + 6 * rank, len(series) / 3)
    )
    drift = np.zeros((len(wandering), next(settled, slow.shape[1])))
    drift[wandering] = directions[:, : drift.shape[1]]
    return wandering, drift
