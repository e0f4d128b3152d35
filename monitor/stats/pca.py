"""Principal components, and linear predictors that share their Gram matrix.

X is (I, N) with centred columns; as a rule I, the number of rows, is far below N.
"""

import numpy as np

from monitor.arrays import Floats

_RIDGES = np.logspace(-3, 2, 16)  # in units of the Gram matrix's mean eigenvalue


def principal_axes(x: Floats, gram: Floats, count: int) -> tuple[Floats, Floats]:
    """The first loadings, (N, count), and all I variances, given gram = X X'.

    Each axis has its largest entry positive. One past the rank of X is zero.
    """
    values, vectors = np.linalg.eigh(gram)
    values, vectors = values[::-1], vectors[:, ::-1]
    values = np.where(values > 1e-11 * values[0], values, 0.0)
    lengths = np.sqrt(np.where(values[:count] > 0, values[:count], np.inf))
    axes = x.T @ (vectors[:, :count] / lengths)
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])
    return axes, values / (len(x) - 1)


def ridge_weights(x: Floats, gram: Floats, y: Floats) -> tuple[Floats, float]:
    """w, (N,), and c such that y ~ X w + c. Rows where y is NaN are left out.

    The ridge is the one with the least leave-one-out error.
    """
    known = np.flatnonzero(~np.isnan(y))
    gram, y = gram[np.ix_(known, known)], y[known]
    centring = np.eye(len(y)) - 1 / len(y)
    values, vectors = np.linalg.eigh(centring @ gram @ centring)
    ridges = _RIDGES * max(values.mean(), 1e-12)
    target = vectors.T @ (y - y.mean())
    left = ridges / (values[:, None] + ridges)  # the share of each direction that is not fitted
    errors = (vectors @ (left * target[:, None])) / (vectors**2 @ left - 1 / len(y))
    ridge = ridges[(errors**2).sum(axis=0).argmin()]
    dual = np.zeros(len(x))
    dual[known] = centring @ vectors @ (target / (values + ridge))
    return x.T @ dual, float(y.mean() - (gram @ dual[known]).mean())


def nearest_rotation(axes: Floats, onto: Floats) -> Floats:
    """The orthogonal R, (A, A), that brings axes @ R closest to `onto` (Procrustes)."""
    left, _, right = np.linalg.svd(axes.T @ onto)
    rotation: Floats = left @ right
    return rotation
