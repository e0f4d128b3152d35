"""Units as seen at one moment of the wall clock, for the metrics and the pages alike."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.engine.views import Overview
from monitor.scoring import Columns, Verdict
from monitor.times import SECOND

_MISSED_SAMPLES = 5
_SHORTEST_SILENCE = 60.0  # seconds; gateways send fast tags in bursts
_SILENCE_WITHOUT_PERIOD = 900.0


@dataclass(frozen=True)
class Watched:
    """The U units of one route on one partition."""

    overview: Overview
    now: float
    behind: float  # seconds since the worker last knew that it had read the whole partition

    @property
    def silence_limit(self) -> float:
        """Seconds without a sample after which a unit's latest verdict no longer stands."""
        period = self.overview.route.period
        if period is None:
            return _SILENCE_WITHOUT_PERIOD
        return max(_MISSED_SAMPLES * period / SECOND, _SHORTEST_SILENCE)

    @cached_property
    def age(self) -> Floats:
        """Seconds since each unit was heard."""
        return np.maximum(self.now - self.overview.heard, 0)

    @cached_property
    def silence(self) -> Floats:
        """The part of `age` in which the unit is known to have sent nothing."""
        return np.maximum(self.age - self.behind, 0)

    @cached_property
    def idle(self) -> Bools:
        """Batch units between batches. They owe no samples."""
        is_batch = self.overview.route.fitted.is_batch
        return np.array([is_batch and batch is None for batch in self.overview.batches], dtype=bool)

    @cached_property
    def stale(self) -> Bools:
        """Not heard for too long, whether the unit or the worker is to blame."""
        return (self.age > self.silence_limit) & ~self.idle

    @cached_property
    def silent(self) -> Bools:
        return (self.silence > self.silence_limit) & ~self.idle

    @cached_property
    def scored(self) -> Bools:
        return np.not_equal(self.overview.verdict, Verdict.unscored)

    def output(self, name: str) -> Floats:
        return self.overview.outputs[:, self.overview.route.model.outputs.index(name)]

    def reading(self, tag: str) -> Floats:
        return self.overview.readings[:, self.overview.route.model.tags.index(tag)]

    def detail(self, name: str) -> Floats:
        """A numeric column of the model's `details`; NaN for units that are unscored."""
        column = np.full(len(self.scored), np.nan)
        column[self.scored] = self.details[name]
        return column

    @cached_property
    def details(self) -> Columns:
        """Of the scored units only."""
        return self.overview.route.model.details(self.overview.evidence[self.scored])
