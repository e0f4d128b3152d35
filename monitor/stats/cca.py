"""Regularised canonical correlation analysis, and two ways to split its feature space.

With centred features k (D,) and l KPIs y, CCA gives weights A (D, l) and B (l, l) and
correlations R (l,), such that y is predicted by k M, where M = A H^-1 and H = B R^-1.

Source: "Key-performance-indicator-related state monitoring based on kernel canonical correlation
analysis", Control Engineering Practice, doi:10.1016/j.conengprac.2020.104692.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats
from monitor.stats.gaussian import inverse_root
from monitor.stats.gsvd import gsvd

# A direction that moves the prediction this much less than the strongest one is not KPI-related.
NEGLIGIBLE = 1e-3
LEAST_CORRELATION = 1e-9  # keeps H finite when a KPI has nothing to do with the features


@dataclass(frozen=True)
class Cca:
    a: Floats
    b: Floats
    correlations: Floats

    @property
    def h(self) -> Floats:
        return self.b / np.maximum(self.correlations, LEAST_CORRELATION)


@dataclass(frozen=True)
class Split:
    related: Floats  # (D, r) orthonormal: the KPI-related directions
    coefficients: Floats  # (D, l): M


def cca(xx: Floats, xy: Floats, yy: Floats) -> Cca:
    """From the covariances, with any ridge already added to `xx` and `yy`."""
    x_root, y_root = inverse_root(xx), inverse_root(yy)
    u, correlations, vt = np.linalg.svd(x_root @ xy @ y_root, full_matrices=False)
    return Cca(x_root @ u, y_root @ vt.T, correlations)


def svd_split(pairs: Cca) -> Split:
    """MKCCA: the left singular vectors of M."""
    # M = A H^-1
    coefficients: Floats = pairs.a @ np.linalg.inv(pairs.h)
    u, gains, _ = np.linalg.svd(coefficients, full_matrices=False)
    return Split(u[:, gains >= NEGLIGIBLE * gains.max()], coefficients)


def gsvd_split(pairs: Cca) -> Split:
    """KPI-KCCA: the vectors on A's side of the GSVD of (H, A). H is never inverted."""
    parts = gsvd(pairs.h, pairs.a)
    # H = U C W' and A = V S W', so M = V (S / C) U'
    gains = parts.s / parts.c
    return Split(parts.v[:, gains >= NEGLIGIBLE * gains.max()], parts.v * gains @ parts.u.T)


SPLITS: dict[str, Callable[[Cca], Split]] = {"mkcca": svd_split, "kpi-kcca": gsvd_split}
