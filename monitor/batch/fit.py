"""Fitting a batch model: choose the batches, align them, try them held out, and set the limits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from monitor.arrays import Floats
from monitor.batch.alignment import Clock
from monitor.batch.calibration import calibrate, sustained_peaks
from monitor.batch.decomposition import autoscaled
from monitor.batch.fit_outlook import fit_courses, fit_qualities, in_control_size, score_covariance
from monitor.batch.fit_warp import Lessons, learn_warp
from monitor.batch.joining import Landmarks
from monitor.batch.model import BatchModel
from monitor.batch.selection import MIN_BATCHES, select
from monitor.batch.training import Batches
from monitor.batch.trial import run_trial
from monitor.errors import InputError
from monitor.samples import History
from monitor.scoring import HeldOut
from monitor.stats.maxima import joint_limits, tail_limit
from monitor.summary import Progress, no_progress

MAX_COMPONENTS = 20


@dataclass(frozen=True)
class BatchOptions:
    components: int | None = None  # None chooses by cross-validation
    forecast: Literal["calibrated", "isotropic"] = "calibrated"
    align: Literal["auto", "warp", "none"] = "auto"
    indicator: str | None = None  # a tag that measures how far a batch has come
    exclude: tuple[str, ...] = ()
    false_alarms: float = 0.05  # the share of good batches that may ever alarm
    # Final results: by quality, by batch id.
    quality: Mapping[str, Mapping[str, float]] = field(default_factory=dict)


def fit_batch(
    history: History, options: BatchOptions, progress: Progress = no_progress
) -> BatchModel:
    selection = select(history, options.exclude)
    batches, tags = selection.batches, selection.tags
    isotropic = options.forecast == "isotropic"
    results = _results(batches, options.quality)
    trial = run_trial(
        batches, _aligner(batches, tags, options), options.components, isotropic, results
    )
    calibration = calibrate(trial)
    limits = joint_limits(calibration.peaks, options.false_alarms)
    severity = (calibration.peaks / limits).max(axis=1)
    covariance, coverage = score_covariance(trial, isotropic)
    quality, check = fit_qualities(trial, tuple(options.quality), results)
    projection, durations = trial.projection, batches.durations
    distances = sustained_peaks(batches.runs, calibration.distance[:, None])[:, 0]
    near = max(float(np.quantile(calibration.distance, 0.99)), 1.0)
    return BatchModel(
        tags=tags,
        alignment=trial.alignment,
        projection=projection,
        spreads=calibration.spreads,
        scatter=calibration.scatter,
        covariance=covariance,
        in_control=in_control_size(projection.components),
        limits=np.append(limits, _time_limit(durations, options.false_alarms)),
        landmarks=Landmarks(
            mean=projection.mean,
            spread=calibration.spreads["level"],
            schedule=calibration.schedule,
            slack=0.0 if isinstance(trial.alignment, Clock) else 3 * float(np.log(durations).std()),
            near=near,
            far=max(float(np.exp(tail_limit(np.log(distances + 1), options.false_alarms))), near),
        ),
        remaining=np.median(durations[:, None] - 1 - batches.age[trial.arrivals], axis=0),
        longest=int(np.ceil(durations.max())),
        quality=quality,
        courses=fit_courses(trial),
        explained=trial.spectrum[:MAX_COMPONENTS] / trial.spectrum.sum(),
        training_ids=batches.ids,
        training_scores=np.tensordot(autoscaled(projection, trial.cells), projection.loadings),
        held_out=HeldOut(batches.ids, severity),
        sections=(),
    )


def _results(batches: Batches, quality: Mapping[str, Mapping[str, float]]) -> Floats:
    """(I, Q), with NaN where a batch has no result."""
    results = np.empty((len(batches), len(quality)))
    for column, (name, by_batch) in zip(results.T, quality.items(), strict=True):
        column[:] = [by_batch.get(batch, np.nan) for batch in batches.ids]
    return results


def _aligner(batches: Batches, tags: tuple[str, ...], options: BatchOptions) -> Clock | Lessons:
    durations = batches.durations
    if options.align == "none" or (options.align == "auto" and np.ptp(durations) == 0):
        return Clock(int(np.median(durations)))
    return learn_warp(batches, None)


def _time_limit(durations: Floats, share: float) -> float:
    """The periods after which a batch has overrun. It takes a tenth of the false alarms at most."""
    logs, count = np.log(durations), len(durations)
    margin = float(stdtrit(count - 1, 1 - share / 10)) * np.sqrt(1 + 1 / count)
    longest = durations.max()
    return float(
        np.ceil(max(np.exp(logs.mean() + margin * logs.std(ddof=1)), 1.05 * longest, longest + 3))
    )
