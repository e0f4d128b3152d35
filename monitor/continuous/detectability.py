"""The smallest sensor offset that the model is sure to see, for each tag.

The paper's sufficient condition comes from the triangle inequality. Here it is applied to
`distance`, |x W|**2 with limit L: a normal sample has |x W| <= sqrt(L), so one with an offset f
in tag j is over the limit whenever f |W_j| > 2 sqrt(L). That holds for every single sample. An
offset that lasts is seen at a fraction of that size, which is found by injecting it.
"""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.continuous.baseline import MOST_LEVERAGE
from monitor.continuous.detector import DISTANCE, Detector
from monitor.continuous.training import Training
from monitor.stats.runs import Runs

STRETCH = 40  # rows of one injection
SETTLING = 15  # of them, for the averages to respond
HALVINGS = 5
RANGE = 50.0  # how far below the single-sample bound the search begins
MARGIN = 1.2  # the search sees few stretches, and others may be less lucky
MOST_SEARCHED = 150  # tags; with more, the bound is only checked


@dataclass(frozen=True)
class Detectability:
    """By process tag, with offsets in plant units."""

    at_once: Floats
    lasting: Floats
    seen: Floats  # the share of samples flagged when `lasting` was injected into other rows


def detectability(data: Training, detector: Detector, limits: Floats) -> Detectability:
    baseline = detector.baseline
    limit = limits[0, DISTANCE] * (1 + MOST_LEVERAGE * bool(baseline.slow.size))
    at_once = 2 * np.sqrt(limit / np.diag(baseline.precision)) * detector.scaling.scale

    length = min(STRETCH, len(data))
    starts = np.linspace(0, len(data) - length, 12).astype(np.int64)
    stretches = starts[:, None] + np.arange(length)
    search, check = stretches[::2], stretches[1::2]
    if len(data.tags) > MOST_SEARCHED:
        search, check = stretches[:0], stretches[:2, : SETTLING + 5]

    def seen(tag: int, offset: float, rows: Ints) -> float:
        values = data.values[rows]
        values[:, :, len(data.tags) :] = np.nan
        values[:, :, tag] += offset * (-1) ** np.arange(len(rows))[:, None]
        runs = Runs(np.full(len(rows), rows.shape[1]))
        state = np.tile(detector.fresh_state(), (len(rows), 1))
        measures = detector.measure(runs, values.reshape(runs.rows, -1), np.ones(runs.rows), state)
        flagged = measures.statistics > limits[measures.incomplete.astype(np.intp)]
        counted = (runs.rank >= SETTLING) & ~np.isnan(values[:, :, tag].ravel())
        return float(flagged[counted].any(axis=1).mean()) if counted.any() else np.nan

    lasting = at_once.copy()
    for tag, bound in enumerate(at_once if len(search) else []):
        low, high = bound / RANGE, bound
        for _ in range(HALVINGS):
            middle = np.sqrt(low) * np.sqrt(high)
            low, high = (low, middle) if seen(tag, middle, search) == 1 else (middle, high)
        lasting[tag] = min(MARGIN * high, bound)
    shares = [seen(tag, offset, check) for tag, offset in enumerate(lasting)]
    return Detectability(at_once, lasting, np.array(shares))
