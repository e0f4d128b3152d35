"""The latest scores of continuous units, kept only to be shown."""

import numpy as np

from monitor.arrays import Ints
from monitor.engine.block import Block
from monitor.engine.table import with_room
from monitor.engine.views import Trend
from monitor.scoring import Model, Scores

LENGTH = 120


class Trends:
    """A ring of single-precision rows for each unit."""

    def __init__(self, model: Model) -> None:
        self._kpis = [model.tags.index(kpi) for kpi in model.kpis]
        statistics = len(model.statistics)
        self._edges = np.cumsum([1, statistics, statistics, len(model.outputs), len(model.kpis)])
        self._rows = np.zeros((0, LENGTH, self._edges[-1]), dtype=np.float32)
        self._times = np.zeros((0, LENGTH), dtype=np.int64)
        self._added = np.zeros(0, dtype=np.int64)

    def grow(self, size: int) -> None:
        self._rows = with_room(self._rows, size)
        self._times = with_room(self._times, size)
        self._added = with_room(self._added, size)

    def keep(self, slots: Ints) -> None:
        self._rows, self._times = self._rows[slots], self._times[slots]
        self._added = self._added[slots]

    def add(self, slots: Ints, block: Block, scores: Scores) -> None:
        """`slots` are those of the block's runs."""
        runs = block.runs
        (recent,) = (runs.lengths[runs.run] - runs.rank <= LENGTH).nonzero()
        slot = slots[runs.run[recent]]
        place = (self._added[slot] + runs.rank[recent]) % LENGTH
        kpis = block.values[:, self._kpis]
        parts = [scores.verdict[:, None], scores.values, scores.limits, scores.outputs, kpis]
        with np.errstate(over="ignore"):
            self._rows[slot, place] = np.concatenate(parts, axis=1, dtype=np.float32)[recent]
        self._times[slot, place] = block.times[recent]
        self._added[slots] += runs.lengths

    def of(self, slot: int) -> Trend:
        added = self._added[slot]
        places = np.arange(max(0, added - LENGTH), added) % LENGTH
        verdict, *parts = np.hsplit(self._rows[slot, places].astype(float), self._edges[:-1])
        return Trend(self._times[slot, places], verdict[:, 0].astype(np.int64), *parts)
