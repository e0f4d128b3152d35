"""Normal running as one Gaussian: its distance statistic, and conditioning on the tags present."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.stats.gaussian import Gaps, inverse_root
from monitor.stats.kernels import squares

FARTHEST = 1e8  # standard deviations; squares and sums of such readings stay finite
MOST_LEVERAGE = 1.0  # so that a fault cannot excuse itself


@dataclass(frozen=True)
class Scaling:
    centre: Floats
    scale: Floats

    @cached_property
    def _range(self) -> tuple[Floats, Floats]:
        return self.centre - FARTHEST * self.scale, self.centre + FARTHEST * self.scale

    def standard(self, values: Floats) -> Floats:
        standard = np.maximum(values, self._range[0])
        np.minimum(standard, self._range[1], out=standard)
        standard -= self.centre
        standard /= self.scale
        return standard

    def plant(self, standard: Floats) -> Floats:
        return self.centre + self.scale * standard


@dataclass(frozen=True)
class Baseline:
    whitener: Floats  # (J, J) symmetric
    # (R, J) training samples, kept only for a curved process, where a straight line through the
    # tags present would put a missing one where the process never goes.
    examples: Floats
    slow: Floats  # (J, d): to the wandering directions, in root sums of squares of the history

    @classmethod
    def of(cls, covariance: Floats) -> "Baseline":
        tags = len(covariance)
        return cls(inverse_root(covariance), np.zeros((0, tags)), np.zeros((tags, 0)))

    @cached_property
    def precision(self) -> Floats:
        return self.whitener @ self.whitener

    @cached_property
    def variances(self) -> Floats:
        """Of each tag taken alone, with its room for wandering."""
        return squares(np.asarray(np.linalg.inv(self.whitener), dtype=np.float64))

    def distance(self, filled: Floats) -> Floats:
        """The squared Mahalanobis distance. A conditional mean adds nothing to it."""
        return squares(filled @ self.whitener)

    def leverage(self, filled: Floats) -> Floats:
        """(n,): the share by which errors grow where the process has wandered off its history."""
        return np.minimum(squares(filled @ self.slow), MOST_LEVERAGE)

    def bend(self, values: Floats, filled: Floats, missing: Bools) -> Floats:
        """`filled`, with missing tags conditioned around the nearest example, not the mean."""
        rows = np.flatnonzero(missing.any(axis=1))
        if not len(self.examples) or not len(rows):
            return filled
        nearest = self.examples[self.remoteness(values[rows]).argmin(axis=1)]
        bent = filled.copy()
        bent[rows] = nearest + Gaps(self.precision, missing[rows]).fill(values[rows] - nearest)
        return bent

    def remoteness(self, values: Floats) -> Floats:
        """(n, R): squared distances to the examples over the tags present, less a row's own."""
        present = ~np.isnan(values)
        terms = np.hstack([np.where(present, values, 0), present])
        distances: Floats = terms @ np.hstack([-2 * self.examples, self.examples**2]).T
        return distances
