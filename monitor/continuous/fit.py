"""Fitting a continuous model. Every choice is made on contiguous held-out blocks."""

from dataclasses import replace

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.continuous.baseline import Baseline
from monitor.continuous.calibration import calibrate
from monitor.continuous.detector import Detector
from monitor.continuous.kernel import Design, fit_kernel
from monitor.continuous.kpis import Kpis
from monitor.continuous.linear import Linear, fit_linear
from monitor.continuous.model import ContinuousModel
from monitor.continuous.options import ContinuousOptions
from monitor.continuous.readings import learn_kpis
from monitor.continuous.selection import PLAIN, Readings, choose_design
from monitor.continuous.training import FOLDS, Training, spread_out
from monitor.samples import History
from monitor.scoring import HeldOut
from monitor.stats.gaussian import Gaps
from monitor.summary import Progress, no_progress
from monitor.times import iso

MOST_KERNEL_ROWS = 10_000
MOST_EXAMPLES = 1000
MOST_SHOWN = 2000  # held-out samples kept for the report


def fit_continuous(
    history: History, options: ContinuousOptions, progress: Progress = no_progress
) -> ContinuousModel:
    progress("Checking the history", 0.0)
    data = Training.of(history, options.kpis)
    linear = fit_linear(data)

    progress("Choosing the kernel", 0.3)
    metric, precision = linear.metric(), np.linalg.inv(linear.covariance())

    def inputs_of(rows: Ints) -> Floats:
        values = data.standard[rows]
        return Gaps(precision, np.isnan(values)).fill(values) @ metric

    kpis, readings = learn_kpis(data, options, history.period, inputs_of)
    design = choose_design(linear.filled @ metric, readings)

    detectors = []
    for fold in (None, *range(FOLDS)):
        progress("Fitting on held-out blocks", 0.5 + 0.02 * len(detectors))
        detectors.append(_detector(data, linear, kpis, readings, design, options.method, fold))

    progress("Setting the limits", 0.75)
    calibration = calibrate(data, detectors[0], detectors[1:], options.false_alarm_rate)
    shown = spread_out(len(data), MOST_SHOWN)
    labels = tuple(iso(time) for time in history.samples.times[data.rows[shown]])
    model = ContinuousModel(
        tags=data.tags + data.kpis,
        kpis=data.kpis,
        constants=data.constants,
        detector=calibration.detector,
        limits=calibration.limits,
        on_delay=3 if data.regular else 2,
        held_out=HeldOut(labels, calibration.severity[shown]),
        detectable=np.zeros(0),
        report=(),
    )
    progress("Done", 1.0)
    return model


def _detector(
    data: Training,
    linear: Linear,
    kpis: Kpis,
    readings: list[Readings],
    design: Design,
    method: str,
    without: int | None,
) -> Detector:
    """Fitted on all folds, or on all but one."""
    rows = linear.filled[data.folds[linear.rows] != without]
    rows = rows[spread_out(len(rows), MOST_KERNEL_ROWS)]
    metric = linear.metric()
    pairs = []
    for kpi in readings:
        used = kpi.folds != without
        # Readings that nearly all lie in one fold cannot be held out.
        used |= used.sum() < 3
        pairs.append((kpi.inputs[used], kpi.values[used]))
    kernel = fit_kernel(rows @ metric, pairs, design, method)

    curved = design.landmarks > PLAIN.landmarks
    examples = rows[spread_out(len(rows), MOST_EXAMPLES if curved else 0)]
    covariance = linear.covariance(without)
    predicted = kernel.project(rows @ metric)[0]
    moments = rows.T @ rows / len(rows) + 1e-6 * np.eye(len(metric))
    detector = Detector(
        scaling=data.scaling,
        fewest=data.fewest,
        baseline=Baseline.of(covariance, examples),
        metric=metric,
        kernel=kernel,
        dynamics=linear.dynamics(without),
        kpis=kpis,
        slopes=np.linalg.solve(moments, rows.T @ predicted / len(rows)),
        curvature=np.zeros((len(metric), len(readings))),
    )
    if curved and readings and without is None:
        return replace(detector, curvature=_curvature(detector))
    return detector


def _curvature(detector: Detector) -> Floats:
    """(J, KPIs): the mean squared change in the predictions when each tag in turn is missing."""
    examples = detector.baseline.examples
    rows, baseline = examples[::4], replace(detector.baseline, examples=examples[1::2])
    predicted = detector.kernel.project(rows @ detector.metric)[0]
    changes = []
    for tag in np.eye(rows.shape[1], dtype=bool):
        missing = np.broadcast_to(tag, rows.shape)
        filled = baseline.bend(np.where(missing, np.nan, rows), rows, missing)
        blind = detector.kernel.project(filled @ detector.metric)[0]
        changes.append(np.mean((blind - predicted) ** 2, axis=0))
    return np.array(changes)
