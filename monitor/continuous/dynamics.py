"""The statistics that remember: how each sample follows from those before it.

A vector autoregression predicts the standardised tags from their last values. Its errors,
whitened, are the innovations e (J,), which in normal running are independent with variance 1.

    innovation   |e|**2                                 a sudden change
    shift        from a moving average of e             a small offset that persists
    unrest       from a moving average of e**2 - 1      noise or oscillation that has grown
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.stats.filters import accumulate, windows
from monitor.stats.gaussian import Gaps, inverse_root
from monitor.stats.kernels import squares
from monitor.stats.runs import Runs

DECAY = 0.9
CLIP = 3.0  # on what the averages take in, so that they recover soon after a huge fault
# How far a missing past reading is trusted to be what the other tags suggest. The error of that
# guess persists while the tag is out, and trusting it fully would look like a shift.
TRUST = 0.02


@dataclass(frozen=True)
class Motion:
    statistics: Floats  # (n, 3): innovation, shift, unrest
    innovations: Floats  # (n, J)
    shifts: Floats  # (n, J)
    unrests: Floats  # (n, J)


@dataclass(frozen=True)
class Dynamics:
    lags: int
    whitener: Floats  # ((lags + 1) J, J): a window of samples, newest first, to its innovation
    precision: Floats  # of a window, for filling in missing readings
    weights: Floats  # (2, J): one over the normal variance of each shift and each unrest

    @classmethod
    def of(cls, covariance: Floats, tags: int) -> "Dynamics":
        """From the covariance of a window."""
        past = np.linalg.inv(covariance[tags:, tags:])
        errors = np.vstack([np.eye(tags), -past @ covariance[tags:, :tags]])
        whitener = errors @ inverse_root(errors.T @ covariance @ errors)
        precision = whitener @ whitener.T
        precision[tags:, tags:] += TRUST * past
        weights = (1 - DECAY**2) * np.repeat([[1.0], [0.5]], tags, axis=1)
        return cls(len(covariance) // tags - 1, whitener, precision, weights)

    @cached_property
    def signatures(self) -> Floats:
        """(2, J, J): the innovation from a unit offset in each tag, at first and once settled."""
        tags = self.whitener.shape[1]
        by_lag = self.whitener.reshape(-1, tags, tags)
        return np.stack([by_lag[0], by_lag.sum(axis=0)])

    def allowing(self, creep: Floats) -> "Dynamics":
        """With room in the averages for lasting offsets of covariance C C', from C (J, d)."""
        offsets = squares(self.signatures[1].T @ creep)
        further = np.stack([offsets, 3 * offsets**2]) / (1 - DECAY) ** 2
        return replace(self, weights=1 / (1 / self.weights + further))

    def fresh_state(self) -> Floats:
        """Samples in an unbroken row, the two averages, and the last samples."""
        return np.zeros(1 + (2 + self.lags) * self.whitener.shape[1])

    def recentre(self, state: Floats, move: Floats) -> None:
        """Adjust the remembered samples for a centre that has moved, in standard units."""
        state[:, state.shape[1] - self.lags * len(move) :] -= np.tile(move, self.lags)

    def follow(
        self, runs: Runs, values: Floats, usable: Bools, steps: Floats, state: Floats
    ) -> Motion:
        """`values` are standardised, with NaN for missing."""
        tags = values.shape[1]
        # After a gap or an unusable sample there is no past to predict from. The averages coast.
        unbroken = runs.shift(usable, state[:, 0] > 0) & (steps == 1) & usable
        before = runs.count(unbroken, ~unbroken, np.maximum(state[:, 0] - 1, 0).astype(np.int64))
        state[:, 0] = np.minimum(before[runs.last], self.lags) + usable[runs.last]
        ready = usable & (before >= self.lags)

        window = windows(runs, values, state[:, 1 + 2 * tags :])
        window[~ready] = 0
        innovations = Gaps(self.precision, np.isnan(window)).fill(window) @ self.whitener
        clipped = innovations.clip(-CLIP, CLIP)
        excess = np.square(clipped)
        excess -= 1
        excess[~ready] = 0
        shifts = accumulate(runs, clipped, DECAY, state[:, 1 : 1 + tags])
        unrests = accumulate(runs, excess, DECAY, state[:, 1 + tags : 1 + 2 * tags])
        np.maximum(unrests, 0, out=unrests)

        statistics = np.empty((len(values), 3))
        statistics[:, 0] = np.where(ready, squares(innovations), np.nan)
        statistics[:, 1] = np.square(shifts) @ self.weights[0]
        statistics[:, 2] = np.square(unrests) @ self.weights[1]
        return Motion(statistics, innovations, shifts, unrests)
