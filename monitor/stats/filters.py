"""Linear filters over many runs at once. Each takes what its runs carry, (U, ...), and updates
it in place, so that the result does not depend on where a stream is cut."""

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.stats.runs import Runs

CHUNK = 32
WIDE = 40  # rows a step, from which it is quicker to step through all runs together


def windows(runs: Runs, values: Floats, carried: Floats) -> Floats:
    """Each row beside its predecessors, newest first: (n, (lags + 1) c) from (n, c).

    `carried` is (U, lags * c).
    """
    rows, columns = values.shape
    window = np.empty((rows, columns + carried.shape[1]))
    window[:, :columns] = values
    if len(runs) == rows:
        window[:, columns:] = carried
    else:
        for end in range(columns, window.shape[1], columns):
            window[1:, end : end + columns] = window[:-1, end - columns : end]
            window[runs.first, end : end + columns] = carried[:, end - columns : end]
    carried[:] = window[runs.last, : carried.shape[1]]
    return window


def accumulate(runs: Runs, values: Floats, decay: float, carried: Floats) -> Floats:
    """s[t] = decay * s[t - 1] + values[t], for finite values (n, c), which are overwritten."""
    if len(runs) == runs.rows:
        values += decay * carried
        carried[:] = values
        return values
    values[runs.first] += decay * carried
    sums = _scan(runs, values, decay)
    carried[:] = sums[runs.last]
    return sums


def _scan(runs: Runs, values: Floats, decay: float) -> Floats:
    """The same recurrence from zero."""
    longest = int(runs.lengths.max())
    if longest <= max(4, runs.rows // WIDE):
        waves = runs.waves()
        latest = values[next(waves)[1]]
        for _, rows in waves:
            if len(rows) < len(latest):
                latest = values[rows - 1]
            latest *= decay
            latest += values.take(rows, axis=0)
            values[rows] = latest
        return values

    # Cut the runs into equal chunks. Within a chunk the recurrence is one triangular product,
    # and from chunk to chunk it is the same recurrence again, on far fewer rows.
    size = min(CHUNK, max(4, -(-runs.rows // len(runs))))
    chunks = Runs(-(-runs.lengths // size))
    slots = chunks.first[runs.run] * size + runs.rank
    padded = np.zeros((chunks.rows * size, values.shape[1]))
    padded[slots] = values
    cube = padded.reshape(chunks.rows, size, -1)
    age = np.subtract.outer(np.arange(size), np.arange(size))
    weights = np.tril(decay ** np.abs(age))
    if chunks.rows > len(chunks):
        ends = _scan(chunks, weights[-1] @ cube, decay**size)
        cube[:, 0] += decay * chunks.shift(ends, np.zeros(1))
    sums: Floats = (weights @ cube).reshape(padded.shape)[slots]
    return sums


def delay(runs: Runs, values: Floats, steps: Ints, carried: Floats) -> Floats:
    """The values of d periods before, or NaN where there was no sample then.

    `values` are (n, c), `steps` (n,) small and at least 1, and `carried` (U, d * c) newest first.
    """
    columns = values.shape[1]
    if len(runs) == runs.rows and steps.max() == 1:
        return windows(runs, values, carried)[:, -columns:]
    periods = carried.shape[1] // columns
    advance = steps.copy()
    advance[runs.first] += periods
    slots = np.cumsum(advance) - 1
    timeline = np.full((slots[-1] + 1, columns), np.nan)
    back = np.arange(periods)
    timeline[(slots - steps)[runs.first, None] - back] = carried.reshape(len(runs), -1, columns)
    timeline[slots] = values
    carried[:] = timeline[slots[runs.last, None] - back].reshape(carried.shape)
    delayed: Floats = timeline[slots - periods]
    return delayed


def lagged_mean(
    runs: Runs, values: Floats, given: Bools, decay: float, carried: Floats
) -> tuple[Floats, Floats]:
    """A first-order lag of the rows that are `given`, (n, c), and how full its memory is, (n,).

    It is an average of the rows so far, so it starts at the first of them and not at zero.
    `carried` is (U, c + 1).
    """
    terms = np.where(given[:, None], np.column_stack([values, given]), 0) * (1 - decay)
    sums = accumulate(runs, terms, decay, carried)
    return sums[:, :-1] / np.maximum(sums[:, -1:], 1e-300), sums[:, -1]
