"""What the engine makes of a block of samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.arrays import Bools, Floats, Ints
from monitor.engine.routes import Route
from monitor.events import Event
from monitor.samples import Samples
from monitor.scoring import Columns, Reason, Scores, Verdict

_VERDICTS = np.array([verdict.name for verdict in Verdict], dtype=object)
_REASONS = np.array([reason.name if reason else None for reason in Reason], dtype=object)


@dataclass(frozen=True)
class Result:
    route: Route
    samples: Samples
    events: list[Event]  # in order for each unit
    # One for each sample, in input order.
    verdict: Ints
    reason: Ints
    alarm: Bools
    # The samples that were admitted, in another order: where each stood in the input, the time
    # since the one before, and what the model made of it.
    rows: Ints
    elapsed: Ints
    scores: Scores

    def columns(self) -> Columns:
        """Every score column but unit, time and batch, in input order."""
        model, scores = self.route.model, self.scores
        scored = np.flatnonzero(scores.verdict != Verdict.unscored)
        rows = self.rows[scored]

        numbers: Columns = {"severity": scores.severity[scored]}
        values, limits = scores.values[scored], scores.limits[scored]
        for index, name in enumerate(model.statistics):
            numbers[name], numbers[f"{name}_limit"] = values[:, index], limits[:, index]
        numbers.update(zip(model.outputs, scores.outputs[scored].T, strict=True))
        numbers.update(model.details(scores.evidence[scored]))
        if self.route.fitted.is_batch:
            numbers["expected_end"] = self._expected_end(scored, numbers["samples_left"])
        return {
            "verdict": _VERDICTS[self.verdict],
            "reason": _REASONS[self.reason],
            "alarm": self.alarm.astype(np.int64),
            "top_tag": self._top_tags(),
            **{name: spread(column, rows, len(self.samples)) for name, column in numbers.items()},
        }

    def _top_tags(self) -> NDArray[Any]:
        model, scores = self.route.model, self.scores
        abnormal = np.flatnonzero(scores.verdict > Verdict.normal)
        top = np.full(len(self.samples), None, dtype=object)
        if len(abnormal):
            share = model.explain(scores.evidence[abnormal]).share
            names = np.array(model.tags, dtype=object)[share.argmax(axis=1)]
            top[self.rows[abnormal]] = names
            top[self.rows[abnormal[~share.any(axis=1)]]] = None
        return top

    def _expected_end(self, scored: Ints, samples_left: Floats) -> NDArray[np.datetime64]:
        elapsed = self.elapsed[scored]
        period = self.route.period or np.where(elapsed > 0, elapsed, np.nan)
        left = (np.rint(samples_left) * period).astype("timedelta64[us]")
        return np.asarray(self.samples.times[self.rows[scored]].astype("datetime64[us]") + left)


def spread(column: NDArray[Any], rows: Ints, size: int) -> NDArray[Any]:
    """`column` placed at `rows` of a longer one that is otherwise empty."""
    kind = column.dtype if column.dtype.kind in "fM" else object
    if column.dtype.kind in "iub":
        kind = np.dtype(float)
    whole = np.full((size, *column.shape[1:]), None, dtype=kind)
    whole[rows] = column
    return whole
