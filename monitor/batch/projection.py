"""Multiway PCA of a running batch, at a cost per sample that does not grow with its length.

A batch of K positions and J tags is one autoscaled vector x of K J readings, taken as Gaussian
with covariance P (diag L - s2) P' + s2 I: A loadings P, their variances L, and noise s2.
What is forecast is D'x, where D is P followed by one column of weights for each quality.
With subscript 1 for the readings seen so far, which may be any subset,

    b = D1' x1        G = D1' P1          both are running sums
    latent   = (G[:A] + s2 diag(L - s2)^-1)^-1 b[:A]
    forecast = b + (D'P - G) latent

This is the conditional mean of Singh's walk-through (2003), without its K J x K J inverse.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.stats.filters import accumulate
from monitor.stats.runs import Runs
from monitor.stats.scans import running_peak

FAR = 1e6  # spreads from the mean; a reading further out counts as this far, and cannot overflow


def away_from(values: Floats, mean: Floats, spread: Floats) -> Floats:
    """values - mean, within FAR spreads."""
    bound = FAR * spread
    return np.minimum(np.maximum(values - mean, -bound), bound)


@dataclass(frozen=True)
class Projected:
    """n samples. NaN marks a missing reading."""

    reached: Ints  # (n,) the furthest position so far
    deviation: Floats  # (n, J) from the mean trajectory, in plant units
    residual: Floats  # (n, J) the part of it that the components do not explain
    latent: Floats  # (n, A)
    forecast: Floats  # (n, A + qualities)
    seen: Floats  # (n, A, A) G[:A]
    lost: Floats  # (n, A) the share of each component that gaps and missing tags have hidden


@dataclass(frozen=True)
class Projection:
    mean: Floats  # (K, J)
    scale: Floats  # (K, J)
    directions: Floats  # (K, J, A + qualities) D
    offsets: Floats  # (qualities,) added to their forecasts
    variances: Floats  # (A,) L
    noise: float  # s2
    next_variance: float  # of the first component that was left out

    @property
    def components(self) -> int:
        return len(self.variances)

    @property
    def loadings(self) -> Floats:
        return self.directions[:, :, : self.components]

    def fresh_state(self) -> Floats:
        """The furthest position, then the running sums: b beside G, and what was lost."""
        size = self.directions.shape[2] * (1 + self.components) + self.components
        return np.append(-1.0, np.zeros(size))

    def project(
        self, runs: Runs, values: Floats, position: Ints, steps: Floats, state: Floats
    ) -> Projected:
        """Only the first sample to reach a position enters the sums."""
        n, a = runs.rows, self.components
        carried = state[:, 0].copy()
        reached = running_peak(runs, position[:, None].astype(float), state[:, :1])[:, 0]
        before = runs.shift(reached, carried).astype(np.int64)
        new = position > before

        mean, scale = self.mean[position], self.scale[position]
        deviation = away_from(values, mean, scale)
        missing = np.isnan(deviation)
        directions = self.directions[position]
        loadings = directions[:, :, :a]

        factors = np.concatenate([(deviation / scale)[:, :, None], loadings], axis=2)
        factors[missing | ~new[:, None]] = 0
        products = directions.transpose(0, 2, 1) @ factors
        hidden = (
            self._shares[position + 1] - self._shares[np.where(steps > 1, before + 1, position)]
        )
        hidden -= np.diagonal(products[:, :a, 1:], axis1=1, axis2=2)
        hidden *= new[:, None]
        sums = accumulate(runs, np.hstack([products.reshape(n, -1), hidden]), 1.0, state[:, 1:])

        products = sums[:, :-a].reshape(products.shape)
        b, g = products[:, :, :1], products[:, :, 1:]
        latent = np.asarray(np.linalg.solve(g[:, :a] + self.prior, b[:, :a]), dtype=float)
        forecast = (b + (self._whole - g) @ latent)[:, :, 0]
        forecast[:, a:] += self.offsets
        return Projected(
            reached=reached.astype(np.int64),
            deviation=deviation,
            residual=deviation - scale * (loadings @ latent)[:, :, 0],
            latent=latent[:, :, 0],
            forecast=forecast,
            seen=g[:, :a],
            lost=np.maximum(sums[:, -a:], 0),
        )

    def isotropic_covariance(self, seen: Floats) -> Floats:
        """Of the final scores, (m, A, A), by the published formula.

        With G2 = I - G[:A] and C = (diag(L - s2)^-1 + G[:A] / s2)^-1, it is G2 C G2 + s2 G2.
        """
        unseen = np.eye(self.components) - seen
        spread: Floats = unseen @ np.linalg.solve(seen + self.prior, unseen) + unseen
        return self.noise * spread

    def unseen_variance(self, lost: Floats) -> Floats:
        """What hiding shares of the components, (m, A), can add to their variance, at worst."""
        return lost * (self.next_variance + lost * (self.variances - self.next_variance))

    def share_due(self, reached: Ints) -> Floats:
        """The share of each component that lies at or before each position, (m, A)."""
        return self._shares[reached + 1]

    @cached_property
    def prior(self) -> Floats:
        """s2 diag(L - s2)^-1."""
        return np.diag(self.noise / np.maximum(self.variances - self.noise, 1e-6 * self.noise))

    @cached_property
    def _whole(self) -> Floats:
        """D'P."""
        return np.tensordot(self.directions, self.loadings, axes=((0, 1), (0, 1)))

    @cached_property
    def _shares(self) -> Floats:
        """The share of each component that lies before each position, (K + 1, A)."""
        return np.vstack([np.zeros(self.components), (self.loadings**2).sum(axis=1).cumsum(axis=0)])
