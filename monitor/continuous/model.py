"""The fitted monitor of a continuous unit: statistics against limits, and the verdict."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.continuous import diagnosis
from monitor.continuous.detector import (
    DISTANCE,
    KPI_SHIFT,
    SPE_RELATED,
    SPE_UNRELATED,
    STATISTICS,
    T2_RELATED,
    Detector,
    Measures,
)
from monitor.scoring import Columns, Explanation, HeldOut, Inputs, Reason, Scores, Verdict
from monitor.summary import Section

ENDS = np.array([0.0, -1.0, 1.0])  # a prediction, and the two ends of its interval
PROCESS = [column for column in range(len(STATISTICS)) if column not in (SPE_RELATED, KPI_SHIFT)]


@dataclass(frozen=True)
class ContinuousModel:
    tags: tuple[str, ...]  # the process tags, then the KPIs
    kpis: tuple[str, ...]
    constants: dict[str, float]
    detector: Detector
    limits: Floats  # (2, STATISTICS): for a complete sample, and for one with tags missing
    on_delay: int
    held_out: HeldOut
    detectable: Floats  # (process tags,) the smallest lasting offset sure to be seen
    report: tuple[Section, ...]

    @cached_property
    def _shown(self) -> Ints:
        """The paper's four statistics, and those of the others that this model has."""
        return np.flatnonzero(~np.isnan(self.limits[0]) | (np.arange(len(STATISTICS)) < 4))

    @cached_property
    def statistics(self) -> tuple[str, ...]:
        return tuple(STATISTICS[column] for column in self._shown)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"predicted_{kpi}{end}" for kpi in self.kpis for end in ("", "_low", "_high"))

    @property
    def explained(self) -> Floats:
        return self.detector.kernel.explained

    @property
    def kpi_bounds(self) -> Floats:
        """(KPIs, 2): the range outside which a KPI's move matters."""
        return self.detector.kpis.bounds

    def fresh_state(self) -> Floats:
        return self.detector.fresh_state()

    def score(self, inputs: Inputs, state: Floats) -> Scores:
        measures = self.detector.measure(inputs.runs, inputs.values, inputs.steps, state)
        limits = self.limits[measures.incomplete.astype(np.intp)]
        ratios = np.fmax(measures.statistics / limits, 0)
        cause = ratios.argmax(axis=1)
        severity = ratios[np.arange(len(cause)), cause]

        kpis = self.detector.kpis
        predicted = kpis.scaling.plant(measures.predicted)
        # The held-out errors are those of normal samples. Beyond them a prediction is a guess.
        novelty = np.sqrt(np.maximum(ratios[:, DISTANCE], ratios[:, SPE_UNRELATED]).clip(min=1))
        half = novelty[:, None] * measures.error * (kpis.coverage * kpis.scaling.scale)
        outputs = predicted[:, :, None] + half[:, :, None] * ENDS

        verdict = np.where(measures.usable, Verdict.normal.value, Verdict.unscored.value)
        if (abnormal := severity > 1).any():
            verdict[abnormal] = Verdict.kpi_unrelated
            related = abnormal & self._related(measures, ratios)
            verdict[related] = Verdict.kpi_related
            cause[related & (ratios[:, T2_RELATED] > 1)] = T2_RELATED
        return Scores(
            verdict=verdict,
            reason=np.where(measures.usable, Reason.none.value, Reason.too_few_tags.value),
            values=measures.statistics[:, self._shown],
            limits=limits[:, self._shown],
            cause=np.searchsorted(self._shown, cause),
            severity=np.where(measures.usable, severity, np.nan),
            outputs=outputs.reshape(len(verdict), len(self.outputs)),
            evidence=diagnosis.gather(measures, ratios),
        )

    def _related(self, measures: Measures, ratios: Floats) -> Bools:
        """Whether a KPI is moving by an amount that matters."""
        kpis, comparison = self.detector.kpis, measures.comparison
        if comparison is None:
            return np.zeros(len(ratios), dtype=bool)
        # Where nobody has said what matters, a reading that has left an otherwise normal process
        # behind does: the KPI is the one thing that is wrong.
        strays = np.fmax(
            comparison.errors**2 / self.limits[0, SPE_RELATED],
            comparison.shifts**2 / self.limits[0, KPI_SHIFT],
        )
        alone = (strays[:, ~kpis.stated] > 1).any(axis=1) & (ratios[:, PROCESS].max(axis=1) <= 1)
        related: Bools = comparison.moved | alone
        return related

    def details(self, evidence: Floats) -> Columns:
        return {}

    def explain(self, evidence: Floats) -> Explanation:
        return diagnosis.explain(self.detector, evidence, self.limits[0, DISTANCE])

    def summary(self) -> tuple[Section, ...]:
        return self.report
