"""Gaussians and ellipsoids against the unit ball, many at a time.

Each is given on its own principal axes: a centre m and variances v, both (n, A).
"""

import numpy as np

from monitor.arrays import Bools, Floats

_STEP = 0.16
_NODES = _STEP * np.arange(30)
_BEND = 0.5  # below 1, or the integrand of a nearly Gaussian sum would not decay


def on_own_axes(centre: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """m and v from centres, (n, A), and covariances, (n, A, A), which may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    return (centre[:, None, :] @ axes)[:, 0], np.maximum(variances, 1e-14)


def chance_in_ball(m: Floats, v: Floats) -> Floats:
    """P(|x|^2 <= 1) for x ~ N(m, diag v), (n,), to about 1e-4.

    With K the cumulant generating function of |x|^2, this is the integral of
    exp(K(s) - s) / (-2 pi i s) along any contour that passes left of 0. A hyperbola through the
    integrand's saddle point makes it decay so fast that a few nodes serve every case.
    """
    m2 = m**2
    low, high = np.full(len(m), -1.0), np.full(len(m), 40.0)
    for _ in range(20):  # bisect log(-s) for K'(s) - 1 - 1/s = 0
        middle = (low + high) / 2
        s = -np.exp(middle)
        w = 1 / (1 - 2 * v * s[:, None])
        beyond = (w * (v + m2 * w)).sum(axis=1) - 1 / s < 1
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    width = 1 / np.sqrt((2 * v * w**2 * (v + 2 * m2 * w)).sum(axis=1) + 1 / s**2)

    path = s[:, None] + width[:, None] * (1j * np.sinh(_NODES) + _BEND * (np.cosh(_NODES) - 1))
    exponent, root = -path, -path
    for axis in range(m.shape[1]):
        factor = 1 - 2 * v[:, axis, None] * path
        exponent = exponent + m2[:, axis, None] * path / factor
        root = root * np.sqrt(factor)
    # Far outside the ball the saddle is out of reach, and every term vanishes anyway.
    terms = np.exp(exponent) / root * (1j * np.cosh(_NODES) + _BEND * np.sinh(_NODES))
    total = terms.imag.sum(axis=1) - terms.imag[:, 0] / 2
    chance: Floats = np.clip(total * width * _STEP / np.pi, 0, 1)
    return chance


def against_ball(m: Floats, v: Floats) -> tuple[Bools, Bools]:
    """Whether the ellipsoid sum((x - m)^2 / v) <= 1 is wholly inside, and wholly outside, (n,).

    By Lagrange duality, its least and greatest |x|^2 are
        max over u >= 0 of sum(u m^2 / (u + v)) - u,
        min over u > max v of sum(u m^2 / (u - v)) + u.
    """
    m2, longest = m**2, v.max(axis=1, keepdims=True)
    near = _secular_root(v * m2, v)
    far = _secular_root(v * m2, longest - v)
    least = (near * m2 / (near + v)).sum(axis=1) - near[:, 0]
    greatest = (far + longest)[:, 0] * (1 + (m2 / (far + (longest - v))).sum(axis=1))
    return greatest <= 1, least > 1


def _secular_root(weights: Floats, poles: Floats) -> Floats:
    """The u > 0, (n, 1), with sum(weights / (u + poles)^2) = 1; next to 0 if there is none."""
    root = np.maximum((np.sqrt(weights) - poles).max(axis=1, keepdims=True), 1e-30)
    for _ in range(12):  # Newton on sum^(-1/2), which is concave: from the left it never overshoots
        terms = weights / (root + poles) ** 2
        total = terms.sum(axis=1, keepdims=True)
        slope = (terms / (root + poles)).sum(axis=1, keepdims=True)
        root += np.maximum(np.sqrt(total) - 1, 0) * total / np.maximum(slope, 1e-300)
    result: Floats = root
    return result
