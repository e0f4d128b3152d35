"""Operating modes: levels far apart, between which the process goes back and forth.

A Gaussian takes all that lies between them for normal, and they look like a slow wander, which
would be freed. So wandering is judged within the modes, and the kernel is pointed across them.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.linalg import eigh

from monitor.arrays import Bools, Floats, Ints

MOST_MODES = 8
MOST_TRIED = 6  # directions
FEWEST_ROWS = 100  # that may be split
APART = 2.0  # standard deviations of the modes from their middle
GAP = 0.25  # the share of a direction's range that lies all but empty between two modes


@dataclass(frozen=True)
class Modes:
    means: Floats  # (modes, J)
    within: Floats  # (n, J): each row less the mean of its mode

    @classmethod
    def of(cls, filled: Floats) -> "Modes":
        """From standardised rows in time order, by splitting until no gap is left."""
        moves = np.diff(filled, axis=0)
        quick = _covariance(moves)
        members, within = [np.arange(len(filled))], filled - filled.mean(axis=0)
        while len(members) < MOST_MODES and _split(members, within, quick):
            for rows in members:
                within[rows] -= within[rows].mean(axis=0)
        return cls(np.array([filled[rows].mean(axis=0) for rows in members]), within)

    def axes(self, drift: Floats) -> Floats | None:
        """(J, k): to the coordinates that best tell the modes apart, with variance 1 in all."""
        offsets = self.means - self.means.mean(axis=0)
        axes = np.linalg.solve(_covariance(self.within) + drift @ drift.T, offsets.T)
        # There is one mode, or the process wanders so widely that they run together.
        if np.trace(offsets @ axes) < APART**2 * len(offsets):
            return None
        scaled: Floats = axes / np.sqrt(np.sum((offsets @ axes) ** 2) / len(offsets))
        return scaled


def _covariance(centred: Floats) -> Floats:
    rows, tags = centred.shape
    covariance: Floats = centred.T @ centred / rows
    covariance += np.diag((1e-3 + tags / rows) * np.diag(covariance) / 10 + 1e-8)
    return covariance


def _split(members: list[Ints], within: Floats, quick: Floats) -> bool:
    """Split one of `members` in two, at a gap in one of the slowest directions."""
    tags = within.shape[1]
    slowest = (max(0, tags - MOST_TRIED), tags - 1)
    directions = eigh(within.T @ within, quick, subset_by_index=slowest)[1][:, ::-1]
    for direction, (mode, rows) in product(directions.T, enumerate(members)):
        upper = _above_gap(within[rows] @ direction)
        # A level that was left for good says nothing of where the next one will be.
        if np.count_nonzero(np.diff(upper)) >= 2:
            members[mode : mode + 1] = rows[upper], rows[~upper]
            return True
    return False


def _above_gap(series: Floats) -> Bools:
    """The values above the widest gap, or none if it is narrow."""
    levels = np.quantile(series, np.linspace(0.01, 0.99, 50))
    widest = 1 + np.diff(levels[1:-1]).argmax()
    low, high = levels[widest : widest + 2]
    wide = len(series) >= FEWEST_ROWS and high - low > GAP * (levels[-1] - levels[0])
    return np.asarray(wide & (series > (low + high) / 2))
