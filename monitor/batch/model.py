"""A fitted batch model: align each sample, project it, chart it, and judge it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.batch.alignment import Clock, Warp
from monitor.batch.charts import (
    ON_DELAY,
    PACE_STATISTICS,
    TAG_STATISTICS,
    Charts,
    Spreads,
    SpreadsAt,
    fresh_charts,
    fresh_pace,
    read_charts,
    read_pace,
)
from monitor.batch.evidence import Evidence, side_by_side
from monitor.batch.joining import Landmarks
from monitor.batch.outlook import Band, Courses, Qualities, fault_variance, hotelling, prospects
from monitor.batch.projection import Projection, away_from
from monitor.scoring import Columns, Explanation, HeldOut, Inputs, Reason, Scores, Verdict
from monitor.stats.filters import accumulate
from monitor.summary import Section

__all__ = ["Band", "BatchModel", "statistic_names"]

_T2, _SPE, _JUMP, _DRIFT, _PATTERN, _PACE = range(6)
_OVERRUN = -1

_JOINED_WIDENING = 3.0  # of the limits of a batch that was joined, whose position is less sure
# A fault can make a start look like a later point, but seldom follows the course from there. So a
# joined batch is called normal only after this share of the usual length.
_PROBATION = 0.25


def statistic_names(alignment: Clock | Warp) -> tuple[str, ...]:
    pace = PACE_STATISTICS if isinstance(alignment, Warp) else ()
    return ("t2", *TAG_STATISTICS, *pace, "overrun")


@dataclass(frozen=True)
class BatchModel:
    tags: tuple[str, ...]
    alignment: Clock | Warp
    projection: Projection
    spreads: Spreads
    scatter: Floats  # (K, A, A) of the forecast scores of held-out batches
    gain: Floats  # (K, A) how much of those forecasts comes true
    covariance: Floats | None  # (K, A, A) of the errors; None for the published formula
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
        steps, age = _ages(inputs, memory["age"])
        clock = age.copy()
        if isinstance(self.alignment, Clock) and (leeway := self.alignment.leeway):
            clock += self.landmarks.shifts(runs, values, age, leeway, memory["shift"])
        inputs = replace(inputs, steps=steps)
        position, unknown = self.alignment.locate(inputs, clock, memory["warp"])
        (resumed,) = self.landmarks.known_joined(memory["joining"]).nonzero()
        carried = memory["charts"][resumed]
        projected = self.projection.project(runs, values, position, steps, memory["projection"])
        reached, scores = projected.reached, projected.forecast[:, : self.components]
        usual = SpreadsAt(self.spreads, position, reached)
        charts = read_charts(
            runs, projected.deviation, projected.residual, steps, age, memory["charts"], usual
        )
        t2 = hotelling(self.projection, self.scatter, reached, scores, projected.lost)
        scores *= self.gain[reached]  # in place, so the evidence has it too

        pace = np.empty((runs.rows, 0))
        if isinstance(self.alignment, Warp):
            schedule = self.landmarks.schedule
            pace = read_pace(runs, position, schedule, charts, age, memory["pace"], usual)
        statistics = np.column_stack([t2, charts.statistics, pace, age + 1])
        reason = self._withhold(statistics, clock, unknown, charts.blind)
        limits = np.tile(self.limits, (runs.rows, 1))

        if inputs.unannounced is not None and inputs.unannounced.any():
            over = (statistics > limits)[:, :_OVERRUN].sum(axis=1) > 0
            doubt = inputs.unannounced
            joined = self.landmarks.joined(runs, values, age, over, doubt, memory["joining"])
            if (rows := np.flatnonzero(joined)).size:
                # Those batches were charted as if from a true start, which must be undone.
                memory["charts"][joined[runs.last]] = self._fresh["charts"]
                memory["charts"][resumed] = carried
                found = self._chart_joined(inputs, joined, age[rows], position[rows], memory)
                clock[rows], position[rows] = found[:2]
                charts.put(rows, found[2])
                reached[rows], scores[rows] = -1, np.nan
                statistics[rows[:, None], np.isin(self.statistics, ("t2", "pace"))] = np.nan
                statistics[rows, _SPE:_PACE] = charts.statistics[rows]
                limits[rows, _SPE] = self.landmarks.far * len(self.tags)
                limits[rows, _JUMP:_OVERRUN] *= _JOINED_WIDENING
                reason = self._withhold(statistics, clock, unknown, charts.blind)
                unproven = joined & (age < _PROBATION * self.remaining[0])
                reason[unproven & (reason == 0)] = Reason.joined_midway

        progress = position / (len(self.remaining) - 1)
        outputs = np.column_stack([scores, progress, position, self.remaining[position]])
        verdict, cause, severity = _judge(statistics, limits, reason)
        blame = charts.residual
        if cause.max() >= _PACE:
            blame[cause >= _PACE] = 0
        signals = {_T2: charts.offset, _JUMP: charts.jump, _DRIFT: charts.drift}
        for statistic, signal in (signals | {_PATTERN: charts.misfit}).items():
            (rows,) = (cause == statistic).nonzero()
            blame[rows] = signal[rows]
        seen = projected.seen if self.covariance is None else projected.seen[:, :0]
        evidence = Evidence(
            position,
            reached,
            severity,
            projected.forecast,
            projected.latent,
            projected.lost,
            projected.residual,
            blame,
            charts.since,
            seen.reshape(runs.rows, -1),
        )
        return Scores(
            verdict, reason, statistics, limits, cause, severity, outputs, evidence.packed()
        )

    def details(self, evidence: Floats) -> Columns:
        known: Bools = self._notes(evidence).reached >= 0
        notes, a = self._notes(evidence[known]), self.components
        scores = notes.forecast[:, :a]
        if self.covariance is None:
            covariance = self.projection.isotropic_covariance(notes.seen.reshape(-1, a, a))
        else:
            covariance = self.covariance[notes.reached]
            variance = np.einsum("naa->na", covariance)
            variance += self.projection.unseen_variance(notes.lost)
            variance += fault_variance(
                self.projection, notes.reached, scores, notes.severity, self.in_control
            )
        columns: Columns = {
            f"score_cov_{i + 1}_{j + 1}": covariance[:, i, j] for i in range(a) for j in range(i, a)
        }
        columns |= prospects(scores, covariance, self.variances, self.in_control)
        columns |= self.quality.columns(notes.reached, notes.forecast[:, a:], notes.lost)
        for name, column in columns.items():
            columns[name] = np.full(len(known), None if name == "region" else np.nan)
            columns[name][known] = column
        return columns

    def explain(self, evidence: Floats) -> Explanation:
        notes = self._notes(evidence)
        share = notes.blame / (notes.blame.sum(axis=1, keepdims=True) + 1e-300)
        return Explanation(share, self.projection.mean[notes.position], notes.since)

    def normal_band(self) -> Band:
        mean, half = self.projection.mean, self.courses.margin[0]
        return Band(mean, mean - half, mean + half)

    def trajectory(self, evidence: Floats) -> Band:
        """The forecast of every tag, from one row of evidence. It is NaN before the present."""
        notes, projection = self._notes(evidence[None]), self.projection
        if notes.reached[0] < 0:
            return Band(*np.full((3, *projection.mean.shape), np.nan))
        expected = projection.mean + projection.scale * (projection.loadings @ notes.latent[0])
        return self.courses.band(expected, int(notes.position[0]), notes.residual[0])

    def _withhold(self, statistics: Floats, clock: Floats, unknown: Bools, blind: Bools) -> Ints:
        """Why each row cannot be judged, if it cannot. Its statistics are then blanked."""
        reason = np.zeros(len(clock), dtype=np.int64)
        if isinstance(self.alignment, Clock):
            reason[clock > self.longest - 0.5] = Reason.batch_too_long
        reason[unknown], reason[blind] = Reason.unknown_phase, Reason.too_few_tags
        statistics[reason > 0, :_OVERRUN] = np.nan
        return reason

    def _chart_joined(
        self, inputs: Inputs, joined: Bools, age: Floats, place: Ints, memory: dict[str, Floats]
    ) -> tuple[Floats, Ints, Charts]:
        """The clock, position and charts of the joined rows, from their `age` and first `place`.

        With no past the components explain nothing, so the whole deviation is the residual.
        """
        (runs, batches), marks = inputs.runs.subset(joined), self.landmarks
        values, steps, clock = inputs.values[joined], inputs.steps[joined], age
        shift, state = memory["joined shift"][batches], memory["charts"][batches]
        if isinstance(self.alignment, Clock):
            clock = age + marks.shifts(runs, values, age, np.inf, shift)
            place = self.alignment.position(clock)
        else:
            # The warp expects a true start, and takes some samples to give that up.
            place = marks.better(values, place, age, np.inf)
        deviation = away_from(values, marks.mean[place], marks.spread[place])
        usual = SpreadsAt(self.spreads, place, place)
        charts = read_charts(runs, deviation, 0 * deviation, steps, age, state, usual)
        charts.statistics[:, 0] += charts.level.sum(axis=1)
        memory["joined shift"][batches], memory["charts"][batches] = shift, state
        return clock, place, replace(charts, residual=charts.level)

    def _notes(self, evidence: Floats) -> Evidence:
        return Evidence.unpack(evidence, self.components, len(self.qualities), len(self.tags))

    @cached_property
    def _fresh(self) -> dict[str, Floats]:
        return {
            "age": np.array([-1.0]),
            "shift": np.zeros(1),
            "joined shift": np.zeros(1),
            "warp": self.alignment.fresh_state(),
            "projection": self.projection.fresh_state(),
            "charts": fresh_charts(len(self.tags)),
            "pace": fresh_pace(),
            "joining": self.landmarks.fresh_state(),
        }

    @cached_property
    def _state_columns(self) -> dict[str, slice]:
        return side_by_side(self._fresh)


def _ages(inputs: Inputs, state: Floats) -> tuple[Floats, Floats]:
    """Periods since the sample before, which is 0 for a batch's first, and since that first."""
    # A planned stop holds the batch, so its clock moves on by one period only.
    steps = np.where(np.isinf(inputs.steps), 1.0, inputs.steps)
    fresh = state[:, 0] < 0
    steps[inputs.runs.first[fresh]] = state[fresh] = 0
    return steps, accumulate(inputs.runs, steps[:, None].copy(), 1.0, state)[:, 0]


def _judge(statistics: Floats, limits: Floats, reason: Ints) -> tuple[Ints, Ints, Floats]:
    """Verdict, cause and severity. A row with a reason is unscored unless it is abnormal."""
    ratios = np.fmax(statistics / limits, 0.0)
    # Every batch nears its time limit, which is no sign of trouble until it is passed.
    ratios[:, _OVERRUN] *= ratios[:, _OVERRUN] > 1
    severity = ratios.max(axis=1)
    verdict = np.where(reason, Verdict.unscored, Verdict.normal)
    verdict[severity > 1], reason[severity > 1] = Verdict.abnormal, Reason.none
    return verdict, ratios.argmax(axis=1), severity
