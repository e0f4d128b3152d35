"""The generalised singular value decomposition, by a QR and a CS decomposition.

For H (p, l) and A (q, l) with p, q >= l, whose stack has full column rank:

    H = U diag(c) W'        A = V diag(s) W'        c**2 + s**2 = 1

U (p, l) and V (q, l) have orthonormal columns and W (l, l) is invertible.
"""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats


@dataclass(frozen=True)
class Gsvd:
    u: Floats
    v: Floats
    c: Floats  # ascending
    s: Floats  # descending
    w: Floats


def gsvd(h: Floats, a: Floats) -> Gsvd:
    q, r = np.linalg.qr(np.vstack([h, a]))
    top, bottom = q[: len(h)], q[len(h) :]

    # An SVD of the top block cannot tell apart cosines that all round to 1. There the sines are
    # small and distinct, so an SVD of the bottom block settles those directions.
    _, cosines, zt = np.linalg.svd(top, full_matrices=False)
    z = zt[::-1].T.copy()
    near_one = cosines[::-1] > np.sqrt(0.5)
    if near_one.any():
        z[:, near_one] @= np.linalg.svd(bottom @ z[:, near_one], full_matrices=False)[2].T

    # Long columns go first, so that rounding in the short ones cannot tilt them.
    u, c = _normalise((top @ z)[:, ::-1])
    v, s = _normalise(bottom @ z)
    return Gsvd(u[:, ::-1], v, c[::-1], s, r.T @ z)


def _normalise(orthogonal: Floats) -> tuple[Floats, Floats]:
    """Unit columns and their lengths. A zero column gets some unit vector at right angles."""
    q, r = np.linalg.qr(orthogonal)
    lengths = np.diag(r)
    return q * np.where(lengths < 0, -1.0, 1.0), np.abs(lengths)
