"""Whitening, and conditioning a zero-mean Gaussian on the entries that were observed.

With precision P, missing entries m and observed entries o:

    mean of x_m = -P_mm^-1 P_mo x_o        covariance of x_m = P_mm^-1

so the work grows with the number of missing entries, and complete rows cost nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Bools, Floats, Ints

SHARED = 12  # rows with the same gaps that make one inverse cheaper than a solve for each
BATCH = 2_000_000  # numbers in one stack of systems


def inverse_root(covariance: Floats) -> Floats:
    """The symmetric whitening matrix: of all that whiten, it mixes the columns least."""
    values, vectors = np.linalg.eigh(covariance)
    root: Floats = vectors / np.sqrt(np.maximum(values, 1e-15 * values[-1])) @ vectors.T
    return root


@dataclass(frozen=True)
class _Group:
    """g rows that each miss k entries."""

    rows: Ints  # (g, 1)
    columns: Ints  # (g, k), or (1, k) where all miss the same ones
    blocks: Floats  # P_mm, (g or 1, k, k)

    def solve(self, right: Floats) -> Floats:
        """P_mm^-1 right, for right (g or 1, k, c)."""
        if len(self.blocks) == 1:
            return np.tensordot(right, np.linalg.inv(self.blocks[0]), (1, 0)).swapaxes(1, 2)
        return np.asarray(np.linalg.solve(self.blocks, right), dtype=np.float64)


class Gaps:
    """The missing entries (n, d) of a block of rows, under a precision (d, d)."""

    def __init__(self, precision: Floats, missing: Bools) -> None:
        self._precision = precision
        self._missing = missing
        self._patterns = list(_patterns(missing)) if missing.any() else []

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def fill(self, values: Floats) -> Floats:
        """`values` with each missing entry replaced by its conditional mean."""
        if not self:
            return values
        filled = np.where(self._missing, 0.0, values)
        for group in self._groups():
            if len(group.columns) == 1:
                pull = filled[group.rows[:, 0]] @ self._precision[group.columns[0]].T
            else:
                whole = filled[group.rows[:, 0]] @ self._precision
                pull = np.take_along_axis(whole, group.columns, axis=1)
            filled[group.rows, group.columns] = -group.solve(pull[:, :, None])[:, :, 0]
        return filled

    def variance(self, weights: Floats) -> Floats:
        """(n, c): the variance that the missing entries leave in `x @ weights`."""
        variance = np.zeros((len(self._missing), weights.shape[1]))
        for group in self._groups(weights.shape[1]):
            exposed = weights[group.columns]
            variance[group.rows[:, 0]] = (exposed * group.solve(exposed)).sum(axis=1)
        return variance

    def _groups(self, sides: int = 1) -> Iterator[_Group]:
        for rows, columns in self._patterns:
            size = columns.shape[1]
            batch = len(rows) if len(columns) == 1 else max(1, BATCH // (size * (size + sides)))
            for start in range(0, len(rows), batch):
                part = columns[start : start + batch]
                blocks = self._precision[part[:, :, None], part[:, None, :]]
                yield _Group(rows[start : start + batch, None], part, blocks)


def _patterns(missing: Bools) -> Iterator[tuple[Ints, Ints]]:
    """Incomplete rows and their missing columns: by pattern where it is common, else by count."""
    rows = np.flatnonzero(missing.any(axis=1))
    packed = np.ascontiguousarray(np.packbits(missing[rows], axis=1))
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    if (packed == packed[0]).all():
        yield rows, np.flatnonzero(missing[rows[0]])[None]
        return
    _, pattern, counts = np.unique(keys, return_inverse=True, return_counts=True)
    for common in np.flatnonzero(counts >= SHARED):
        alike = rows[pattern == common]
        yield alike, np.flatnonzero(missing[alike[0]])[None]
    rows = rows[counts[pattern] < SHARED]
    sizes = missing[rows].sum(axis=1)
    for size in np.unique(sizes):
        alike = rows[sizes == size]
        yield alike, np.nonzero(missing[alike])[1].reshape(-1, size)


def complete(values: Floats, rng: np.random.Generator, rounds: int = 8) -> Floats:
    """Standardised rows with each NaN drawn from its conditional distribution (stochastic EM).

    Draws keep the covariance of the completed rows honest, where means would shrink it.
    """
    missing = np.isnan(values)
    partial = np.flatnonzero(missing.any(axis=1))
    if not len(partial):
        return values
    rows, size = values.shape
    filled = np.where(missing, rng.standard_normal(values.shape), values)
    for _ in range(rounds):
        mean = filled.mean(axis=0)
        centred = filled - mean
        ridge = 1e-6 + 0.1 * (size / rows) ** 2
        covariance = centred.T @ centred / rows + ridge * np.eye(size)
        draw = mean + rng.standard_normal((len(partial), size)) @ np.linalg.cholesky(covariance).T
        gaps = Gaps(np.linalg.inv(covariance), missing[partial])
        filled[partial] = draw + gaps.fill(values[partial] - draw)
    return filled
