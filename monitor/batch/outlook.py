"""How far forecasts can be trusted at each position, as measured on held-out batches."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.batch.projection import Projection
from monitor.scoring import Columns
from monitor.stats.ellipsoids import against_ball, chance_in_ball, on_own_axes

_CHUNK = 2048  # rows; bounds the memory of the integration
_MOST_EXCESS = 100.0  # times a limit; by then nothing is left of the forecast


class Band(NamedTuple):
    """A 95 % band for every tag, each part (K, J), in plant units."""

    mean: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Qualities:
    """Q results of the laboratory."""

    names: tuple[str, ...]
    mean: Floats  # (Q,)
    gain: Floats  # (K, Q) how much of the projection's forecast comes true
    margin: Floats  # (K, Q) half the width of the 95 % interval
    blind_margin: Floats  # (Q,) the same with no readings at all

    def columns(self, reached: Ints, forecast: Floats, lost: Floats) -> Columns:
        centre = self.mean + self.gain[reached] * (forecast - self.mean)
        margin = self.margin[reached]
        blind = lost.max(axis=1, keepdims=True)
        margin = np.sqrt(margin**2 + blind * np.maximum(self.blind_margin**2 - margin**2, 0))
        columns: Columns = {}
        for name, middle, half in zip(self.names, centre.T, margin.T, strict=True):
            columns[f"predicted_{name}"] = middle
            columns[f"predicted_{name}_low"] = middle - half
            columns[f"predicted_{name}_high"] = middle + half
        return columns


@dataclass(frozen=True)
class Courses:
    """Errors in forecasting the rest of each tag's trajectory."""

    origins: Ints  # (G,) positions from which forecasts were tried; the first is before the start
    margin: Floats  # (G, K, J) half the width of the 95 % band around what the components expect
    persistence: Floats  # (K, J) the correlation of a tag's residuals that many positions apart

    def band(self, expected: Floats, position: int, residual: Floats) -> Band:
        """The forecast from `position` on. Today's residual fades as it does in good batches."""
        ahead = np.arange(len(expected)) - position
        fading = np.where(np.isnan(residual), 0, self.persistence[np.maximum(ahead, 0)])
        margin = self.margin[np.searchsorted(self.origins, position, side="right") - 1]
        mean = expected + fading * np.nan_to_num(residual) * margin / margin[position]
        mean[ahead < 0] = np.nan
        half = margin * np.sqrt(1 - fading**2)
        return Band(mean, mean - half, mean + half)


def hotelling(
    projection: Projection, scatter: Floats, reached: Ints, scores: Floats, lost: Floats
) -> Floats:
    """T² of forecast scores, (n, A), against their scatter in good batches, (K, A, A).

    A forecast from fewer readings can stray further, so the scatter is widened by what was lost.
    """
    scatter = scatter[reached]
    diagonal = np.einsum("naa->na", scatter)
    diagonal *= 1 + lost / (projection.share_due(reached) + 1e-12)
    diagonal += projection.unseen_variance(lost)
    t2: Floats = (scores * np.linalg.solve(scatter, scores[:, :, None])[:, :, 0]).sum(axis=1)
    return t2


def fault_variance(
    projection: Projection, reached: Ints, scores: Floats, severity: Floats, size: float
) -> Floats:
    """What a fault adds to the variance of the final scores, (m, A).

    The rest of an abnormal batch need not vary as good ones do. It may stray as far beyond the
    in-control region as the batch is beyond its limits, unless the forecast shows that already.
    """
    squared_radii = size * projection.variances
    room = np.maximum(1 - (scores**2 / squared_radii).sum(axis=1), 0)
    excess = room * np.clip(severity - 1, 0, _MOST_EXCESS)
    ahead = np.maximum(1 - projection.share_due(reached), 0)
    variance: Floats = excess[:, None] * ahead * squared_radii
    return variance


def prospects(mean: Floats, covariance: Floats, variances: Floats, size: float) -> Columns:
    """The forecast against the in-control region sum(t^2 / variances) <= size.

    `size` is the 95 % point of chi-squared, so it also bounds the forecast's own 95 % region.
    """
    radii = np.sqrt(variances * size)
    chance, region = np.empty(len(mean)), np.full(len(mean), "overlapping", dtype=object)
    for row in range(0, len(mean), _CHUNK):
        rows = slice(row, row + _CHUNK)
        centre, spread = on_own_axes(mean[rows] / radii, covariance[rows] / np.outer(radii, radii))
        chance[rows] = chance_in_ball(centre, spread)
        inside, outside = against_ball(centre, size * spread)
        region[rows][inside] = "inside"
        region[rows][outside] = "outside"
    return {"p_in_control": chance, "region": region}
