"""A fitted batch model: align each sample, project it, chart it, and judge it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.batch.alignment import Clock, Warp
from monitor.batch.charts import (
    PACE_STATISTICS,
    TAG_STATISTICS,
    fresh_charts,
    read_charts,
    read_pace,
)
from monitor.batch.joining import Landmarks
from monitor.batch.outlook import Band, Courses, Qualities, hotelling, prospects
from monitor.batch.projection import Projection
from monitor.scoring import Columns, Explanation, HeldOut, Inputs, Reason, Scores, Verdict
from monitor.stats import filters
from monitor.summary import Section

ON_DELAY = 3
_T2, _SPE, _JUMP, _DRIFT, _PACE = range(5)
_OVERRUN = -1


def statistic_names(alignment: Clock | Warp) -> tuple[str, ...]:
    pace = PACE_STATISTICS if isinstance(alignment, Warp) else ()
    return ("t2", *TAG_STATISTICS, *pace, "overrun")


@dataclass(frozen=True)
class BatchModel:
    tags: tuple[str, ...]
    alignment: Clock | Warp
    projection: Projection
    spreads: dict[str, Floats]  # by signal, (K, columns), in held-out batches
    scatter: Floats  # (K, A, A) of the forecast scores of held-out batches
    covariance: Floats | None  # (K, A, A) of their errors; None for the published formula
    in_control: float  # the in-control region is sum(t**2 / variances) <= in_control
    limits: Floats  # (statistics,)
    landmarks: Landmarks
    remaining: Floats  # (K,) the usual periods to the end
    longest: int  # periods in the longest training batch
    quality: Qualities
    courses: Courses
    explained: Floats
    training_ids: tuple[str, ...]
    training_scores: Floats  # (I, A)
    held_out: HeldOut
    sections: tuple[Section, ...]

    @property
    def kpis(self) -> tuple[str, ...]:
        return ()

    @property
    def constants(self) -> Mapping[str, float]:
        """None: a tag that never moved is charted like any other, against a tiny spread."""
        return {}

    @property
    def on_delay(self) -> int:
        return ON_DELAY

    @property
    def components(self) -> int:
        return self.projection.components

    @property
    def variances(self) -> Floats:
        return self.projection.variances

    @property
    def qualities(self) -> tuple[str, ...]:
        return self.quality.names

    @cached_property
    def statistics(self) -> tuple[str, ...]:
        return statistic_names(self.alignment)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        means = (f"score_mean_{axis + 1}" for axis in range(self.components))
        return (*means, "progress", "position", "samples_left")

    def summary(self) -> tuple[Section, ...]:
        return self.sections

    def fresh_state(self) -> Floats:
        return np.concatenate(list(self._fresh.values()))

    def score(self, inputs: Inputs, state: Floats) -> Scores:
        runs, values = inputs.runs, inputs.values
        memory = {name: state[:, columns] for name, columns in self._state_columns.items()}
        # A planned stop holds the batch: its clock moves on by one period.
        steps = np.where(np.isinf(inputs.steps), 1.0, inputs.steps)
        fresh = memory["age"][:, 0] < 0
        steps[runs.first[fresh]], memory["age"][fresh] = 0, 0
        age = filters.accumulate(runs, steps[:, None].copy(), 1.0, memory["age"])[:, 0]
        inputs = replace(inputs, steps=steps)

        position = self.alignment.locate(inputs, age, memory["alignment"])
        projected = self.projection.project(runs, values, position, steps, memory["projection"])
        reached, scores = projected.reached, projected.forecast[:, : self.components]

        def standardise(name: str, signal: Floats) -> Floats:
            return signal / self.spreads[name][reached if name == "pace" else position]

        charts = read_charts(
            runs, projected.deviation, projected.residual, steps, age, memory["charts"], standardise
        )
        statistics = np.empty((runs.rows, len(self.limits)))
        statistics[:, _T2] = hotelling(
            self.projection, self.scatter, reached, scores, projected.lost
        )
        statistics[:, _SPE:_PACE] = charts.statistics()
        statistics[:, _OVERRUN] = age + 1
        odd = charts.level.sum(axis=1) > self.landmarks.near * len(self.tags)
        if isinstance(self.alignment, Warp):
            lag = age - self.landmarks.schedule[reached]
            statistics[:, _PACE:_OVERRUN] = read_pace(
                runs, lag, reached, age, memory["pace"], standardise
            )
            odd |= (lag < 0) & (statistics[:, _PACE] > self.limits[_PACE])
            left = self.remaining[position]
        else:
            left = np.maximum(self.remaining[0] - age, 0)

        reason = np.zeros(runs.rows, dtype=np.int64)
        if isinstance(self.alignment, Clock):
            reason[age > self.longest - 0.5] = Reason.batch_too_long
        reason[self.alignment.unknown_phase(inputs)] = Reason.unknown_phase
        reason[2 * charts.observed < len(self.tags)] = Reason.too_few_tags
        statistics[reason > 0, :_OVERRUN] = np.nan
        limits = np.tile(self.limits, (runs.rows, 1))
        outputs = np.column_stack([scores, position / (len(self.remaining) - 1), position, left])

        if inputs.unannounced is not None and inputs.unannounced.any():
            joined = self.landmarks.joined(
                runs, values, age, odd & (reason == 0), inputs.unannounced, memory["joining"]
            )
            if (rows := np.flatnonzero(joined & (reason != Reason.too_few_tags))).size:
                reason[rows] = Reason.joined_midway
                position[rows], charts.residual[rows] = self.landmarks.nearest(values[rows])
                statistics[rows, :_OVERRUN] = outputs[rows] = charts.since[rows] = np.nan
                statistics[rows, _SPE] = charts.residual[rows].sum(axis=1)
                limits[rows, _SPE] = self.landmarks.far * len(self.tags)

        ratios = np.fmax(statistics / limits, 0.0)
        # Every batch nears its time limit, which is no sign of trouble until it is passed.
        ratios[:, _OVERRUN] *= ratios[:, _OVERRUN] > 1
        cause, severity = ratios.argmax(axis=1), ratios.max(axis=1)
        abnormal = severity > 1
        verdict = np.where(
            abnormal, Verdict.abnormal, np.where(reason, Verdict.unscored, Verdict.normal)
        )
        reason[abnormal] = Reason.none

        blame = charts.residual
        for statistic, signal in (
            (_T2, charts.offset),
            (_JUMP, charts.jump),
            (_DRIFT, charts.drift),
        ):
            np.copyto(blame, signal, where=(cause == statistic)[:, None])
        blame[cause >= _PACE] = 0
        placed = np.where(np.isnan(outputs[:, 0]), -1, reached)
        parts = [position, placed, projected.forecast, projected.latent, projected.lost]
        parts += [projected.residual, blame, charts.since]
        if self.covariance is None:
            parts.append(projected.seen.reshape(runs.rows, -1))
        return Scores(
            verdict, reason, statistics, limits, cause, severity, outputs, np.column_stack(parts)
        )

    def details(self, evidence: Floats) -> Columns:
        notes = self._notes(evidence)
        known: Bools = notes["reached"][:, 0] >= 0
        reached, lost = _positions(notes["reached"][known]), notes["lost"][known]
        forecast, a = notes["forecast"][known], self.components
        if self.covariance is None:
            covariance = self.projection.isotropic_covariance(
                notes["seen"][known].reshape(-1, a, a)
            )
        else:
            covariance = self.covariance[reached]
            np.einsum("naa->na", covariance)[:] += self.projection.unseen_variance(lost)
        columns: Columns = {
            f"score_cov_{i + 1}_{j + 1}": covariance[:, i, j] for i in range(a) for j in range(i, a)
        }
        columns |= prospects(forecast[:, :a], covariance, self.variances, self.in_control)
        columns |= self.quality.columns(reached, forecast[:, a:], lost)
        for name, column in columns.items():
            columns[name] = np.full(len(known), None if name == "region" else np.nan)
            columns[name][known] = column
        return columns

    def explain(self, evidence: Floats) -> Explanation:
        notes = self._notes(evidence)
        share = notes["blame"] / (notes["blame"].sum(axis=1, keepdims=True) + 1e-300)
        return Explanation(
            share, self.projection.mean[_positions(notes["position"])], notes["since"]
        )

    def normal_band(self) -> Band:
        mean, half = self.projection.mean, self.courses.margin[0]
        return Band(mean, mean - half, mean + half)

    def trajectory(self, evidence: Floats) -> Band:
        """The forecast of every tag, from one row of evidence. It is NaN before the present."""
        notes, projection = self._notes(evidence[None]), self.projection
        if not notes["reached"][0, 0] >= 0:
            return Band(*np.full((3, *projection.mean.shape), np.nan))
        expected = projection.mean + projection.scale * (projection.loadings @ notes["latent"][0])
        return self.courses.band(expected, int(notes["position"][0, 0]), notes["residual"][0])

    def _notes(self, evidence: Floats) -> dict[str, Floats]:
        a, tags = self.components, len(self.tags)
        sizes = {"position": 1, "reached": 1, "forecast": a + len(self.qualities), "latent": a}
        sizes |= {"lost": a, "residual": tags, "blame": tags, "since": tags, "seen": a * a}
        return {name: evidence[:, columns] for name, columns in _side_by_side(sizes).items()}

    @cached_property
    def _fresh(self) -> dict[str, Floats]:
        return {
            "age": np.array([-1.0]),
            "alignment": self.alignment.fresh_state(),
            "projection": self.projection.fresh_state(),
            "charts": fresh_charts(len(self.tags)),
            "pace": np.full(2, -1.0),
            "joining": self.landmarks.fresh_state(),
        }

    @cached_property
    def _state_columns(self) -> dict[str, slice]:
        return _side_by_side({name: len(part) for name, part in self._fresh.items()})


def _side_by_side(sizes: Mapping[str, int]) -> dict[str, slice]:
    edges = pairwise(accumulate(sizes.values(), initial=0))
    return {name: slice(*edge) for name, edge in zip(sizes, edges, strict=True)}


def _positions(column: Floats) -> Ints:
    return column[:, 0].astype(np.int64)
