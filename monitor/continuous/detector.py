"""Samples to statistics. The same code serves the fitted model and its held-out folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.continuous.baseline import Baseline, Scaling
from monitor.continuous.dynamics import Dynamics, Motion
from monitor.continuous.kernel import Kernel
from monitor.continuous.kpis import Comparison, Kpis
from monitor.stats.gaussian import Gaps
from monitor.stats.runs import Runs

STATISTICS = (
    "t2_related",
    "spe_related",
    "t2_unrelated",
    "spe_unrelated",
    "distance",
    "innovation",
    "shift",
    "unrest",
    "kpi_shift",
)
(
    T2_RELATED,
    SPE_RELATED,
    T2_UNRELATED,
    SPE_UNRELATED,
    DISTANCE,
    INNOVATION,
    SHIFT,
    UNREST,
    KPI_SHIFT,
) = range(len(STATISTICS))
KERNEL = [T2_RELATED, T2_UNRELATED, SPE_UNRELATED]

# An error in the model is the same from sample to sample, so an average magnifies it. The move of
# a predicted KPI is never excused.
MAGNIFIED = np.array([0, 1, 10, 1, 1, 1, 19, 1, 19])

LONG_GAP = 20  # periods after which what came before says nothing


@dataclass(frozen=True)
class Measures:
    statistics: Floats  # (n, STATISTICS); NaN where one is not given
    usable: Bools  # (n,) enough tags came
    incomplete: Bools  # (n,) some did not
    standard: Floats  # (n, J); NaN is missing
    predicted: Floats  # (n, KPIs) standardised; NaN where not usable
    error: Floats  # (n, KPIs) its standard error
    motion: Motion | None
    comparison: Comparison | None


@dataclass(frozen=True)
class Detector:
    scaling: Scaling  # of the J process tags
    fewest: int  # tags that a sample needs
    baseline: Baseline
    kernel: Kernel
    dynamics: Dynamics | None
    kpis: Kpis
    slopes: Floats  # (J, KPIs): the straight part of the prediction
    curvature: Floats  # (J, KPIs): further variance of a prediction made without each tag

    @cached_property
    def _kpi_state(self) -> int:
        return len(self.kpis.fresh_state())

    def fresh_state(self) -> Floats:
        motion = self.dynamics.fresh_state() if self.dynamics else np.zeros(0)
        return np.concatenate([self.kpis.fresh_state(), motion])

    def measure(self, runs: Runs, values: Floats, steps: Floats, state: Floats) -> Measures:
        """`values` are the process tags and then the KPIs. `state` advances in place."""
        afresh = steps > LONG_GAP
        if not afresh.any():
            return self._measure(runs, values, steps, state)
        starts = afresh.copy()
        starts[runs.first] = True
        pieces = Runs.starting(starts)
        carried = state[runs.run[pieces.first]]
        carried[afresh[pieces.first]] = self.fresh_state()
        measures = self._measure(pieces, values, np.where(afresh, np.inf, steps), carried)
        state[:] = carried[pieces.run[runs.last]]
        return measures

    def _measure(self, runs: Runs, values: Floats, steps: Floats, state: Floats) -> Measures:
        tags = len(self.slopes)
        standard = self.scaling.standard(values[:, :tags])
        missing = np.isnan(standard)
        absent = missing.sum(axis=1) if missing.any() else np.zeros(len(values), dtype=np.int64)
        usable = absent <= tags - self.fewest
        unusable = np.flatnonzero(~usable)
        standard[unusable] = missing[unusable] = 0

        statistics = np.full((len(values), len(STATISTICS)), np.nan)
        gaps = Gaps(self.baseline.precision, missing)
        filled = gaps.fill(standard)
        statistics[:, DISTANCE] = self.baseline.distance(filled)
        doubt = np.zeros((len(values), len(self.kpis.error)))
        if gaps:
            filled = self.baseline.bend(standard, filled, missing)
            doubt = gaps.variance(self.slopes) + missing @ self.curvature
        settled, statistics[:, KERNEL] = self.kernel.project(filled)
        predicted, error = self.kpis.predict(runs, settled, doubt, usable, state)

        motion = comparison = None
        if self.dynamics:
            carried = state[:, self._kpi_state :]
            motion = self.dynamics.follow(runs, standard, usable, steps, carried)
            statistics[:, INNOVATION : UNREST + 1] = motion.statistics
        if self._kpi_state:
            comparison = self.kpis.compare(runs, values[:, tags:], predicted, error, steps, state)
            statistics[:, SPE_RELATED] = np.fmax.reduce(comparison.errors**2, axis=1)
            statistics[:, KPI_SHIFT] = np.fmax.reduce(comparison.shifts**2, axis=1)
        else:
            statistics[:, T2_RELATED] = np.nan
        if self.baseline.slow.size:
            statistics /= 1 + self.baseline.leverage(filled)[:, None] * MAGNIFIED
        statistics[unusable] = np.nan
        return Measures(
            statistics, usable, absent > 0, standard, predicted, error, motion, comparison
        )
