"""Fitting a batch model: choose the batches, align them, try them held out, and set the limits."""

from collections.abc import Mapping

import numpy as np

from monitor.arrays import Floats
from monitor.batch.alignment import Clock
from monitor.batch.calibration import Calibration, alarm_limits, calibrate, time_limit
from monitor.batch.decomposition import autoscaled
from monitor.batch.fit_outlook import fit_courses, fit_forecast, fit_qualities, in_control_size
from monitor.batch.fit_warp import learn_warp
from monitor.batch.model import BatchModel
from monitor.batch.options import MAX_COMPONENTS, BatchOptions
from monitor.batch.review import Review, describe
from monitor.batch.selection import MIN_BATCHES, Selection, select
from monitor.batch.training import Batches
from monitor.batch.trial import Trial, run_trial
from monitor.errors import InputError
from monitor.samples import History
from monitor.scoring import HeldOut
from monitor.summary import Progress, no_progress

__all__ = ["BatchOptions", "fit_batch"]

_ROUNDS = 3  # leaving out one abnormal batch can unmask another
_MOST_SET_ASIDE = 0.2  # of the batches
_FEWEST_LEFT = 10


def fit_batch(
    history: History, options: BatchOptions, progress: Progress = no_progress
) -> BatchModel:
    selection = select(history, options.exclude)
    isotropic = options.forecast == "isotropic"
    trial, calibration, review = _screen(selection, options, progress)
    progress("Measuring the forecasts", 0.9)
    batches, projection = trial.batches, trial.projection
    gain, covariance, coverage = fit_forecast(trial, isotropic)
    results = _results(batches, options.quality)
    quality, check = fit_qualities(trial, tuple(options.quality), results)
    share = options.false_alarm_rate
    limits = np.append(alarm_limits(review.peaks, share), time_limit(batches.durations, share))
    return BatchModel(
        tags=selection.tags,
        alignment=trial.alignment,
        projection=projection,
        spreads=calibration.spreads,
        scatter=calibration.scatter,
        gain=gain,
        covariance=covariance,
        in_control=in_control_size(projection.components),
        limits=limits,
        landmarks=calibration.landmarks,
        remaining=np.median(batches.durations[:, None] - 1 - batches.age[trial.arrivals], axis=0),
        longest=int(np.ceil(batches.durations.max())),
        quality=quality,
        courses=fit_courses(trial),
        explained=trial.spectrum[:MAX_COMPONENTS] / trial.spectrum.sum(),
        training_ids=batches.ids,
        training_scores=np.tensordot(autoscaled(projection, trial.cells), projection.loadings),
        held_out=HeldOut(selection.batches.ids, review.severity),
        sections=describe(selection, options, trial, review, limits, coverage, check),
    )


def _screen(
    selection: Selection, options: BatchOptions, progress: Progress
) -> tuple[Trial, Calibration, Review]:
    """Try the batches held out, and again without any that are grossly abnormal.

    Those would widen the spreads until the model was deaf. They still count, as batches that
    alarm, when the limits are set: the process may well make such batches again.
    """
    everything, share = selection.batches, options.false_alarm_rate
    # The published formula is of all the batches given.
    isotropic = options.forecast == "isotropic"
    room = (
        0 if isotropic else min(_MOST_SET_ASIDE * len(everything), len(everything) - _FEWEST_LEFT)
    )
    indicator = _indicator(everything, selection.tags, options.indicator)
    uneven = options.align == "auto" and not _in_step(everything)
    warped = uneven or options.align == "warp" or indicator is not None
    used, review, attempt = np.ones(len(everything), dtype=bool), None, 1
    while True:
        batches, done = everything.take(np.flatnonzero(used)), 0.9 * (attempt - 1) / _ROUNDS
        progress("Aligning the batches", done)
        usual = int(np.median(batches.durations))
        leeway = 0 if isotropic or options.align == "none" else max(3, usual // 40)
        aligner = learn_warp(batches, indicator) if warped else Clock(usual, leeway)
        progress("Trying them held out", done + 0.05)
        results = _results(batches, options.quality)
        trial = run_trial(batches, aligner, options.components, isotropic, results)
        progress("Setting the limits", done + 0.2)
        calibration = calibrate(trial, share)
        review = Review.of(calibration, used, share, earlier=review)
        gross = review.gross()[: max(int(room - (~used).sum()), 0)]
        if attempt == _ROUNDS or not len(gross):
            return trial, calibration, review
        used[gross], attempt = False, attempt + 1
        del trial  # so that two are never in memory together


def _in_step(batches: Batches) -> bool:
    """Whether nearly all batches end, and change phase, at the same ages, but for jitter."""
    usual = np.median(batches.durations)
    jitter = max(1.0, 0.01 * usual)
    alike = np.abs(batches.durations - usual) <= jitter
    if batches.phases:
        phases = np.array(batches.phases, dtype=object)
        for phase in set(batches.phases) - {None}:
            ends = np.maximum.reduceat(batches.age * (phases == phase), batches.runs.first)
            alike &= np.abs(ends - np.median(ends)) <= jitter
    return bool(alike.mean() >= 0.9)


def _indicator(batches: Batches, tags: tuple[str, ...], name: str | None) -> int | None:
    if name is None:
        return None
    if name not in tags:
        raise InputError(f"--indicator: the model has no tag {name!r}; name one that it uses")
    tenth = (10 * batches.age / batches.durations[batches.runs.run]).astype(np.int64)
    if batches.explained_by(tenth, 10)[tags.index(name)] < 0.3:
        raise InputError(
            f"--indicator: {name} follows no steady course through a batch; name a tag that "
            "rises or falls as the batch goes on, or leave the option out"
        )
    return tags.index(name)


def _results(batches: Batches, quality: Mapping[str, Mapping[str, float]]) -> Floats:
    """(I, Q), with NaN where a batch has no result."""
    results = np.empty((len(batches), len(quality)))
    for column, (name, by_batch) in zip(results.T, quality.items(), strict=True):
        column[:] = [by_batch.get(batch, np.nan) for batch in batches.ids]
        if (known := int((~np.isnan(column)).sum())) < MIN_BATCHES:
            raise InputError(
                f"--quality: {name} has a result for {known} of the training batches, and needs "
                f"{MIN_BATCHES}; the table's ids must be those of the data, such as "
                f"{batches.ids[0]!r}"
            )
    return results
