"""A batch from its start, found by scoring its buffer again. The engine keeps only the present."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.batch.model import BatchModel
from monitor.engine.engine import Engine
from monitor.engine.result import Result
from monitor.engine.routes import Routes
from monitor.engine.views import UnitView
from monitor.events import Alarm, Contributor
from monitor.report.contributions import contributions
from monitor.report.plotting import spaced
from monitor.report.score_space import Forecast
from monitor.scoring import Columns, Verdict

_MOST_DETAILED = 150  # samples; a forecast's details cost far more than its score


@dataclass(frozen=True)
class BatchStory:
    """All but `scored` and `alarmed` need at least one scored sample."""

    model: BatchModel
    result: Result

    @classmethod
    def of(cls, view: UnitView) -> Self | None:
        route, buffer = view.overview.route, view.buffer
        if not buffer or not isinstance(route.model, BatchModel):
            return None
        engine = Engine(Routes([route]))
        if not view.unannounced:
            # A sample with no batch tells the engine that it sees the next one from its start.
            engine.process(route, replace(buffer.take(np.array([0])), batches=[None]))
        return cls(route.model, engine.process(route, buffer))

    @cached_property
    def scored(self) -> Ints:
        """Rows of the scores. With one unit, they are in order of time."""
        return np.flatnonzero(self.result.scores.verdict != Verdict.unscored)

    @property
    def alarmed(self) -> bool:
        """Whether a batch alarm has been raised at any time."""
        events = self.result.events
        return any(isinstance(event, Alarm) and event.kind == "batch" for event in events)

    @cached_property
    def times(self) -> Ints:
        return self.result.samples.times[self.result.rows[self.scored]]

    @cached_property
    def readings(self) -> Floats:
        readings: Floats = self.result.samples.values[self.result.rows[self.scored]]
        return readings

    @property
    def evidence(self) -> Floats:
        """Of the latest scored sample."""
        return np.asarray(self.result.scores.evidence[self.scored[-1]])

    def output(self, name: str) -> Floats:
        column: Floats = self.result.scores.outputs[self.scored, self.model.outputs.index(name)]
        return column

    @cached_property
    def detailed(self) -> Ints:
        """Which of the scored samples `details` has: an even choice, and the latest."""
        return spaced(len(self.scored), _MOST_DETAILED)

    @cached_property
    def details(self) -> Columns:
        return self.model.details(self.result.scores.evidence[self.scored[self.detailed]])

    def contributions(self) -> list[Contributor]:
        return contributions(self.result.route, self.evidence, self.readings[-1], self.times[-1])

    def forecast(self, *, alarmed: bool) -> Forecast | None:
        """None for a batch whose start was missed, which is judged but not forecast."""
        axes = range(1, self.model.components + 1)
        path = np.column_stack([self.output(f"score_mean_{i}")[self.detailed] for i in axes])
        if np.isnan(path[-1]).any():
            return None
        covariance = [
            [self.details[f"score_cov_{min(i, j)}_{max(i, j)}"][-1] for j in axes] for i in axes
        ]
        return Forecast(path, np.array(covariance), alarmed)

    def quality(self, name: str) -> Floats:
        """The forecast, its low and its high, (3, detailed)."""
        return np.array([self.details[f"predicted_{name}{end}"] for end in ("", "_low", "_high")])
