"""The Gaussian kernel k(x, y) = exp(-|x - y|**2 / width), and its low-rank features."""

import numpy as np

from monitor.arrays import Floats


def squared_distances(points: Floats, others: Floats) -> Floats:
    """(n, m), from points (n, d) to others (m, d)."""
    distances = points @ (-2 * others.T)
    distances += squares(points)[:, None]
    distances += squares(others)
    return distances


def squares(rows: Floats) -> Floats:
    """The squared length of each row."""
    lengths: Floats = np.einsum("ij,ij->i", rows, rows)
    return lengths


def gaussian(points: Floats, landmarks: Floats, width: float) -> Floats:
    """Kernel rows, (n, m)."""
    exponent = squared_distances(points, landmarks)
    exponent *= -1 / width
    # The floor keeps far points out of subnormal numbers, which are a hundred times slower.
    return np.exp(exponent.clip(-100, 0, out=exponent), out=exponent)


def nystrom(landmarks: Floats, width: float) -> Floats:
    """N (m, r), such that `gaussian(x, landmarks, width) @ N` are orthonormal coordinates of x's
    image in feature space, projected on the span of the landmarks' images."""
    values, vectors = np.linalg.eigh(gaussian(landmarks, landmarks, width))
    kept = values > 1e-8 * values[-1]
    basis: Floats = vectors[:, kept] / np.sqrt(values[kept])
    return basis
