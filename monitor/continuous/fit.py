"""Fitting a continuous model. Every choice is made on contiguous held-out blocks."""

from dataclasses import replace

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.continuous import summary
from monitor.continuous.baseline import Baseline
from monitor.continuous.calibration import calibrate
from monitor.continuous.cleaning import clean
from monitor.continuous.detectability import detectability
from monitor.continuous.folds import Recipe
from monitor.continuous.linear import fit_linear
from monitor.continuous.model import ContinuousModel
from monitor.continuous.options import ContinuousOptions
from monitor.continuous.readings import learn_kpis
from monitor.continuous.selection import choose_design
from monitor.continuous.training import Training, spread_out
from monitor.samples import History
from monitor.scoring import HeldOut
from monitor.stats.gaussian import Gaps
from monitor.summary import Progress, no_progress
from monitor.times import iso

__all__ = ["ContinuousOptions", "fit_continuous"]

MOST_SHOWN = 2000  # held-out samples kept for the report


def fit_continuous(
    history: History, options: ContinuousOptions, progress: Progress = no_progress
) -> ContinuousModel:
    progress("Looking for shutdowns and upsets", 0.0)
    data, stretches = clean(Training.of(history, options.kpis))

    recipe = _choose(data, options, history.period, progress)
    whole = recipe.whole()
    recipe = replace(recipe, design=replace(recipe.design, components=len(whole.kernel.explained)))
    folds = []
    for fold in range(data.fold_count):
        progress("Fitting without each block", 0.5 + 0.15 * fold / data.fold_count)
        folds.append(recipe.without(fold))

    progress("Setting the limits", 0.65)
    calibration = calibrate(data, whole, folds, options.false_alarm_rate)
    progress("Injecting sensor faults", 0.9)
    offsets = detectability(data, calibration.detector, calibration.limits)

    report = [
        summary.settings(data, calibration.detector, options),
        summary.offsets(data, offsets),
        summary.set_aside(data, stretches, history.samples.times, recipe.linear),
        summary.false_alarms(data, calibration, options.false_alarm_rate),
    ]
    if data.kpis:
        report.append(summary.kpis(data, calibration, history.period))
    shown = spread_out(len(data), MOST_SHOWN)
    labels = tuple(iso(time) for time in history.samples.times[data.rows[shown]])
    return ContinuousModel(
        tags=data.tags + data.kpis,
        kpis=data.kpis,
        constants=data.constants,
        detector=calibration.detector,
        limits=calibration.limits,
        on_delay=3 if data.regular else 2,
        held_out=HeldOut(labels, calibration.severity[shown]),
        detectable=offsets.lasting,
        report=tuple(report),
    )


def _choose(
    data: Training, options: ContinuousOptions, period: int | None, progress: Progress
) -> Recipe:
    progress("Choosing the lags", 0.2)
    linear = fit_linear(data)
    precision = Baseline.of(linear.covariance()).precision

    def inputs_of(rows: Ints) -> Floats:
        values = data.standard[rows]
        return Gaps(precision, np.isnan(values)).fill(values)

    progress("Timing the KPIs", 0.3)
    kpis, readings = learn_kpis(data, options, period, inputs_of)
    progress("Choosing the kernel", 0.4)
    design = choose_design(linear.static.rows, linear.static.drift, linear.modes, readings)
    return Recipe(data, linear, kpis, readings, design, options.method)
