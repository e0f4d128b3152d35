"""Telling a random walk from a series that settles, even where noise hides the walk.

In the cosine transform of a series, wave k has a power of about

    noise * (1 + size / (k**2 + corner**2))

A random walk has its corner at 0. A series that settles has it further out, and noise alone has
size 0. The waves are nearly independent, so these are compared by their likelihood (Whittle's).
"""

import numpy as np
from scipy.fft import dct

from monitor.arrays import Floats

WAVES = 60
CORNERS = np.array([0, 1.5, 3, 5, 8, 12, 20, 40])
SIZES = np.append(0, np.logspace(0, 6, 25))


def walk_evidence(series: Floats) -> tuple[Floats, Floats]:
    """For each column, twice the log of two likelihood ratios: of a walk against noise alone, and
    of a series that settles against a walk."""
    power = dct(series, axis=0, norm="ortho")[1 : 1 + WAVES] ** 2 + 1e-12
    waves = 1 + np.arange(len(power))
    shapes = 1 + SIZES[:, None] / (waves**2 + CORNERS[:, None, None] ** 2)
    # The noise is at its likeliest for each shape.
    deviances = len(waves) * np.log((1 / shapes) @ power) + np.log(shapes).sum(axis=2)[..., None]
    by_corner = deviances.min(axis=1)
    return deviances[0, 0] - by_corner[0], by_corner[0] - by_corner.min(axis=0)
