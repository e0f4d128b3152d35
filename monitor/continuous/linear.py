"""Fitting the Gaussian side of the model: covariances, their ridges and the number of lags."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.continuous.dynamics import Dynamics
from monitor.continuous.habits import step_noise, suspected_creep, wander
from monitor.continuous.modes import Modes
from monitor.continuous.training import Training, spread_out
from monitor.stats.gaussian import complete

MOST_LAGS = 3
WIDEST_WINDOW = 900  # readings; keeps the cost of a model with very many tags in bounds
MOST_WINDOWS = 30_000
# In units of a tag's own variance from one sample to the next. The least is a floor, so that
# rounding in a duplicated or calculated tag is no fault.
RIDGES = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
LAG_WORTH = 0.02  # deviance per tag that a further lag must save
SURPRISE = 4.5  # standard deviations
SURPRISED = 0.01  # the share of rows that may keep a surprise, over all tags
TAMINGS = 8


@dataclass(frozen=True)
class Windows:
    """Samples beside their predecessors, newest first, and what is added to their covariance."""

    rows: Floats  # (m, (lags + 1) J) standardised, with missing readings drawn
    folds: Ints  # (m,)
    products: Floats  # (folds, (lags + 1) J, (lags + 1) J) summed by fold
    drift: Floats  # (J, d): D D' is the covariance of levels not seen yet
    noise: Floats  # (J,) variance on the newest sample
    past_noise: Floats  # (J,) and on those before it

    @classmethod
    def of(cls, rows: Floats, folds: Ints, drift: Floats, noise: Floats) -> Self:
        parts = (rows[folds == fold] for fold in range(folds[-1] + 1))
        return cls(rows, folds, np.stack([part.T @ part for part in parts]), drift, noise, noise)

    def with_lags(self, lags: int) -> Self:
        size = (lags + 1) * len(self.noise)
        return replace(self, rows=self.rows[:, :size], products=self.products[:, :size, :size])

    def covariance(self, without: int | None, centre: Floats | None = None) -> Floats:
        """From all folds or all but one, about the tags' `centre` or else about zero."""
        used, repeats = self.folds != without, self.rows.shape[1] // len(self.noise)
        weights = (np.arange(len(self.products)) != without) / used.sum()
        level = np.tile(self.drift, (repeats, 1))
        covariance: Floats = np.tensordot(weights, self.products, 1) + level @ level.T
        covariance += np.diag(np.append(self.noise, np.tile(self.past_noise, repeats - 1)))
        if centre is not None:
            point = np.tile(centre, repeats)
            cross = np.outer(used @ self.rows / used.sum() - point / 2, point)
            covariance -= cross + cross.T
        return covariance

    def deviance(self) -> float:
        """Minus twice the mean log-likelihood of a held-out sample, given its past."""
        deviances = []
        for fold in self._tested():
            pull = self._pull(fold)
            held_out = pull.T @ self.products[fold] @ pull / np.sum(self.folds == fold)
            precision = pull[: len(self.noise)]
            fit = np.trace(np.linalg.solve(precision, held_out))
            deviances.append(fit - np.linalg.slogdet(precision)[1])
        return float(np.mean(deviances))

    def tamed(self) -> Self:
        """With more noise on the tags that keep springing surprises on held-out rows.

        One erratic tag would otherwise set the limit for all the others.
        """
        tamed = self
        for _ in range(TAMINGS):
            wanting = np.zeros((len(self.rows), len(self.noise)))
            for fold in self._tested():
                rows, pull = np.flatnonzero(self.folds == fold), tamed._pull(fold)
                variance = 1 / np.diag(pull)
                errors = (self.rows[rows] @ pull * variance) ** 2
                # A surprise in one tag shows in its neighbours too, so only the worst answers.
                worst = (errors / variance).argmax(axis=1)
                needed = errors[np.arange(len(rows)), worst] / SURPRISE**2
                wanting[rows, worst] = np.where(needed > 4 * variance[worst], needed, 0)
            extra = np.quantile(wanting, 1 - SURPRISED / len(self.noise), axis=0, method="nearest")
            if not extra.any():
                break
            tamed = replace(tamed, noise=tamed.noise + extra)
        return tamed

    def _tested(self) -> list[int]:
        """The folds to hold out: fewer where each takes a very large solve."""
        return list(np.unique(self.folds)[:: 1 + self.rows.shape[1] // 500])

    def _pull(self, fold: int) -> Floats:
        """The newest sample's columns of the precision that was fitted without the fold."""
        newest = np.eye(self.rows.shape[1], len(self.noise))
        return np.asarray(np.linalg.solve(self.covariance(fold), newest), dtype=np.float64)


@dataclass(frozen=True)
class Linear:
    static: Windows  # of single samples
    moving: Windows | None  # None where the rows have no regular period
    modes: Floats | None  # (J, k): to the coordinates that tell operating modes apart, if any
    creep: Floats  # (J, d): C C' is the covariance of a drift that is only suspected

    def centre(self, without: int | None = None) -> Floats:
        used = self.static.folds != without
        centre: Floats = used @ self.static.rows / used.sum()
        return centre

    def covariance(self, without: int | None = None) -> Floats:
        return self.static.covariance(without, self.centre(without))

    def dynamics(self, without: int | None = None) -> Dynamics | None:
        if self.moving is None:
            return None
        covariance = self.moving.covariance(without, self.centre(without))
        return Dynamics.of(covariance, len(self.moving.noise))


def fit_linear(data: Training) -> Linear:
    tags = len(data.tags)
    rng = np.random.default_rng(0)
    rows = spread_out(len(data), min(MOST_WINDOWS, 10_000_000 // tags))
    filled = complete(data.standard[rows], rng)
    step, held = step_noise(data.standard)
    modes = Modes.of(filled)
    plain = Windows.of(filled, data.folds[rows], wander(modes.within), held)
    axes, creep = modes.axes(plain.drift), suspected_creep(modes.within, plain.drift)

    def best_ridge(windows: Windows) -> float:
        return min(
            RIDGES, key=lambda r: replace(windows, noise=windows.noise + r * step).deviance()
        )

    # Erratic tags would call for a ridge that deafens all, so they are tamed before it is chosen.
    rough = 0.01 * step if len(rows) > 4 * tags else best_ridge(plain) * step
    erratic = replace(plain, noise=held + rough).tamed().noise - rough
    ridge = best_ridge(replace(plain, noise=erratic)) * step
    static = replace(plain, noise=erratic + ridge)
    if not data.regular:
        return Linear(static, None, axes, creep)

    windows = _windows(data, rows)
    if windows.shape[1] == 1 or len(np.unique(data.folds[windows[:, 0]])) < 2:
        return Linear(static, static, axes, creep)
    stacked = complete(data.standard[windows].reshape(len(windows), -1), rng)
    longest = Windows.of(stacked, data.folds[windows[:, 0]], plain.drift, held + ridge)
    jumpy = replace(longest.with_lags(1), past_noise=held + rough).tamed().noise
    best, cost = static, replace(longest.with_lags(0), noise=static.noise).deviance()
    for lags in range(1, windows.shape[1]):
        candidates = [
            replace(longest.with_lags(lags), noise=jumpy, past_noise=held + r * step)
            for r in RIDGES
        ]
        costs = [candidate.deviance() for candidate in candidates]
        if min(costs) < cost - LAG_WORTH * tags:
            best, cost = candidates[np.argmin(costs)], min(costs)
    return Linear(static, best, axes, creep)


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
