"""Building a detector from the choices made, on all the history or on all but one fold."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.arrays import Floats
from monitor.continuous.baseline import Baseline
from monitor.continuous.detector import Detector
from monitor.continuous.kernel import Design, Features, Kernel, fit_kernel
from monitor.continuous.kpis import Kpis
from monitor.continuous.linear import Linear
from monitor.continuous.selection import PLAIN, Readings
from monitor.continuous.training import Training, spread_out
from monitor.stats.gaussian import Gaps

MOST_KERNEL_ROWS = 10_000
MOST_EXAMPLES = 1000
MOST_CURVED_TAGS = 300  # with more, no one tag matters enough to be worth the time
FREE = 0.98  # the share of a direction's variance that is room for wandering


@dataclass(frozen=True)
class Recipe:
    data: Training
    linear: Linear
    kpis: Kpis
    readings: list[Readings]
    design: Design
    method: str

    def without(self, fold: int | None) -> Detector:
        data, linear = self.data, self.linear
        rows = self._rows(fold)
        kernel = self._kernel(rows, fold)
        curved = self.design.landmarks > PLAIN.landmarks
        examples = rows[spread_out(len(rows), MOST_EXAMPLES if curved else 0)]
        moments = rows.T @ rows + 1e-6 * len(rows) * np.eye(len(data.tags))
        return Detector(
            scaling=replace(data.scaling, centre=data.scaling.plant(linear.centre(fold))),
            fewest=data.fewest,
            baseline=replace(Baseline.of(linear.covariance(fold)), examples=examples),
            kernel=kernel,
            dynamics=linear.dynamics(fold),
            kpis=self.kpis,
            slopes=np.linalg.inv(moments) @ (rows.T @ kernel.project(rows)[0]),
            curvature=np.zeros((len(data.tags), len(data.kpis))),
        )

    def whole(self) -> Detector:
        """With allowances that the folds lack, so they can only make the live model quieter."""
        detector = self.without(None)
        slow = detector.baseline.precision @ self.linear.static.drift
        # Directions with only a little room still have a limit, which leverage would take away.
        slow = slow[:, np.sum(slow * self.linear.static.drift, axis=0) > FREE]
        slow /= np.sqrt(np.mean((self._rows(None) @ slow) ** 2, axis=0) * len(self.data))
        detector = replace(detector, baseline=replace(detector.baseline, slow=slow))
        if detector.dynamics:
            detector = replace(detector, dynamics=detector.dynamics.allowing(self.linear.creep))
        if self.readings and len(self.data.tags) <= MOST_CURVED_TAGS:
            return replace(detector, curvature=_curvature(detector, self._rows(None)))
        return detector

    def _rows(self, fold: int | None) -> Floats:
        rows = self.linear.static.rows[self.linear.static.folds != fold]
        centred: Floats = rows[spread_out(len(rows), MOST_KERNEL_ROWS)] - self.linear.centre(fold)
        return centred

    def _kernel(self, rows: Floats, fold: int | None) -> Kernel:
        features = Features.of(rows, self.linear.static.drift, self.design)
        pairs = []
        for kpi in self.readings:
            used = kpi.folds != fold
            # Readings that nearly all lie in one fold cannot be held out.
            used |= used.sum() < 3
            centred = replace(kpi, inputs=kpi.inputs - self.linear.centre(fold))
            pairs.append((centred.images(features)[used], kpi.values[used]))
        return fit_kernel(features, rows, pairs, self.design, self.method)


def _curvature(detector: Detector, rows: Floats) -> Floats:
    """(J, KPIs): how much more the predictions vary without each tag than its slope explains."""
    rows = rows[spread_out(len(rows), 2 * MOST_EXAMPLES)]
    baseline = detector.baseline
    if len(baseline.examples):
        # No row may be its own nearest example.
        baseline, rows = replace(baseline, examples=rows[1::2]), rows[::2]
    predicted = detector.kernel.project(rows)[0]
    excess = []
    for tag in np.eye(rows.shape[1], dtype=bool):
        missing = np.broadcast_to(tag, rows.shape)
        gaps, values = Gaps(baseline.precision, missing), np.where(missing, np.nan, rows)
        blind = detector.kernel.project(baseline.bend(values, gaps.fill(values), missing))[0]
        excess.append(np.mean((blind - predicted) ** 2 - gaps.variance(detector.slopes), axis=0))
    return np.maximum(excess, 0)
