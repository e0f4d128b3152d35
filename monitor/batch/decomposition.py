"""Multiway PCA of aligned batches, and the number of components that predicts unseen ones best."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.batch.projection import FAR, Projection
from monitor.batch.training import Batches, bridge, mean_by_position
from monitor.stats.pca import principal_axes, ridge_weights

MAX_CHOSEN = 8  # components that cross-validation may choose
_BLOCKS = 4


@dataclass(frozen=True)
class Decomposition:
    """More components than may be kept."""

    full: Projection
    spectrum: Floats  # the variance of every component

    def keep(self, components: int) -> Projection:
        full, cells = self.full, self.full.mean.size
        dropped = slice(components, full.components)
        noise = self.spectrum[components:].sum() / max(cells - components, 1)
        return replace(
            full,
            directions=np.delete(full.directions, dropped, axis=2),
            variances=full.variances[:components],
            noise=max(float(noise), 1e-9),
            next_variance=float(self.spectrum[components]),
        )


def unfold(batches: Batches, position: Ints, reached: Ints, positions: int) -> Floats:
    """Each batch on the reference trajectory, (I, K, J), with NaN where nothing was read."""
    cells = batches.cells(batches.values, position, positions)
    # A position that a fast batch passed between two samples lies between their readings.
    after = batches.rows_at(reached, positions)
    at = np.arange(positions)
    passed = np.isnan(cells).all(axis=2) & (reached[after] > at) & (batches.steps[after] == 1)
    rows, place = after[passed], np.nonzero(passed)[1]
    share = ((place - reached[rows - 1]) / (reached[rows] - reached[rows - 1]))[:, None]
    cells[passed] = (1 - share) * batches.values[rows - 1] + share * batches.values[rows]
    return cells


def spread_floor(values: Floats, cells: Floats) -> Floats:
    """The least spread that each tag is granted at each position, (K, J)."""
    mean = mean_by_position(cells)
    spreads = _spread(cells - mean)
    floor = np.empty(mean.shape)
    unknown = (~np.isnan(cells)).sum(axis=0) < 3
    for tag, column in enumerate(values.T):
        levels = np.unique(column[~np.isnan(column)])
        span, size = np.ptp(levels), np.abs(levels).max()
        moving = spreads[spreads[:, tag] > 1e-9 * size, tag]
        if len(moving):
            # One count of a coarse sensor is no news, but a valve's whole travel is.
            floor[:, tag] = max(0.1 * np.median(moving), min(np.diff(levels).min() / 2, span / 50))
        else:
            floor[:, tag] = max(1e-3 * span, 1e-5 * size, 1e-12)
        # Where a tag was hardly ever read, anything in its range may be normal.
        floor[unknown[:, tag], tag] = max(span, floor[0, tag])
    return floor


def decompose(
    cells: Floats, floor: Floats, exact: bool, components: int, qualities: Floats
) -> Decomposition:
    """`exact` autoscales as published, with the floor only for columns that are constant."""
    mean = mean_by_position(cells)
    scaled = cells - mean
    spread = _spread(scaled)
    scale = np.where(spread > (1e-6 * floor if exact else floor), spread, floor)
    scaled /= scale
    scaled = np.nan_to_num(scaled, copy=False).reshape(len(cells), -1)
    gram = scaled @ scaled.T
    loadings, spectrum = principal_axes(scaled, gram, components)
    fits = [ridge_weights(scaled, gram, quality) for quality in qualities.T]
    directions = np.column_stack([loadings, *(weights for weights, _ in fits)])
    projection = Projection(
        mean=mean,
        scale=scale,
        directions=directions.reshape(*mean.shape, -1),
        offsets=np.array([offset for _, offset in fits]),
        variances=np.maximum(spectrum[:components], 1e-9),
        noise=0.0,
        next_variance=0.0,
    )
    return Decomposition(projection, spectrum)


def autoscaled(projection: Projection, cells: Floats) -> Floats:
    """(I, K, J) in spreads from the mean, with 0 where nothing was read."""
    return np.nan_to_num(np.clip((cells - projection.mean) / projection.scale, -FAR, FAR))


def choose_components(fits: Sequence[Decomposition], folds: Sequence[Ints], cells: Floats) -> int:
    """Hide a quarter of each held-out batch's time, and predict it from the rest.

    Hiding single readings would not do: their neighbours give them away, and more components
    would always win. The choice is the fewest that come within a standard error of the best.
    """
    most = fits[0].full.components
    errors = np.zeros((len(cells), most))
    for fit, fold in zip(fits, folds, strict=True):
        # A few wild readings must not decide.
        scaled = np.clip(autoscaled(fit.full, cells[fold]), -5, 5)
        blocks = np.array_split(np.arange(cells.shape[1]), _BLOCKS)
        loadings = [fit.full.loadings[block].reshape(-1, most) for block in blocks]
        b = np.array(
            [scaled[:, k].reshape(len(fold), -1) @ p for k, p in zip(blocks, loadings, strict=True)]
        )
        g = np.array([p.T @ p for p in loadings])
        for a in range(1, most + 1):
            seen = (g.sum(axis=0) - g)[:, :a, :a] + fit.keep(a).prior
            latent = (b.sum(axis=0) - b)[:, :, :a] @ np.linalg.inv(seen)
            # |x - P t|^2 less |x|^2, which is the same for every choice
            change = (latent * (latent @ g[:, :a, :a] - 2 * b[:, :, :a])).sum(axis=(0, 2))
            errors[fold, a - 1] = change / ((scaled**2).sum(axis=(1, 2)) + 1e-12)
    excess = errors - errors[:, [errors.mean(axis=0).argmin()]]
    return int(np.argmax(excess.mean(axis=0) <= excess.std(axis=0) / np.sqrt(len(cells)))) + 1


def _spread(deviation: Floats) -> Floats:
    """The standard deviation over batches, (K, J), bridging positions with too few readings."""
    seen = ~np.isnan(deviation)
    count, known = seen.sum(axis=0), np.where(seen, deviation, 0.0)
    squares = np.einsum("ikj,ikj->kj", known, known)
    return bridge(np.sqrt(squares / np.where(count > 2, count - 1, np.nan)))
