"""What `fit` and `inspect` say about a batch model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.batch.alignment import Clock
from monitor.batch.calibration import Calibration, alarm_limits
from monitor.batch.fit_outlook import QUARTERS, QualityCheck
from monitor.batch.model import statistic_names
from monitor.batch.options import BatchOptions
from monitor.batch.selection import Selection
from monitor.batch.trial import Trial
from monitor.summary import Section

_ENOUGH = 20  # batches
_GROSS = 3.0  # times a limit


@dataclass(frozen=True)
class Review:
    """How each of the I selected batches fared when it was held out."""

    used: Bools  # (I,) false for those that were then left out of the model
    peaks: Floats  # (I, S)
    share: float  # of good batches that may alarm
    culprits: Ints  # (I,) the tag that strayed most

    @classmethod
    def of(
        cls, calibration: Calibration, used: Bools, share: float, earlier: "Review | None"
    ) -> "Review":
        """A batch that is no longer used keeps its figures from the earlier review."""
        peaks, culprits = calibration.peaks, calibration.tag_peaks.argmax(axis=1)
        if earlier:
            latest = peaks, culprits
            peaks, culprits = earlier.peaks.copy(), earlier.culprits.copy()
            peaks[used], culprits[used] = latest
        return cls(used.copy(), peaks, share, culprits)

    def gross(self) -> Ints:
        """The batches in use that are far beyond the limits, worst first."""
        # The bar is that of the default share, so that a laxer one does not cast out more.
        bar = _GROSS * alarm_limits(self.peaks, BatchOptions().false_alarm_rate)
        excess = self.used * (self.peaks / bar).max(axis=1)
        return np.argsort(-excess)[: int((excess > 1).sum())]

    @cached_property
    def ratios(self) -> Floats:
        """Each batch's peaks over limits that were set without it, (I, S)."""
        others = (np.delete(self.peaks, number, axis=0) for number in range(len(self.peaks)))
        ratios: Floats = self.peaks / [alarm_limits(peaks, self.share) for peaks in others]
        return ratios

    @property
    def severity(self) -> Floats:
        severity: Floats = self.ratios.max(axis=1)
        return severity


def describe(
    selection: Selection,
    options: BatchOptions,
    trial: Trial,
    review: Review,
    limits: Floats,
    coverage: Floats,
    check: QualityCheck,
) -> tuple[Section, ...]:
    sections = [
        _model(selection, options, trial, limits),
        _held_out(options, review, coverage),
        _odd_batches(selection, trial, review),
        _qualities(options, check),
    ]
    return tuple(section for section in sections if section.rows)


def _model(selection: Selection, options: BatchOptions, trial: Trial, limits: Floats) -> Section:
    durations, components = trial.batches.durations, trial.projection.components
    shortest, longest = int(durations.min()), int(durations.max())
    length = f"{shortest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
    explained = trial.spectrum[:components].sum() / trial.spectrum.sum()
    chosen = "as asked" if options.components else "by cross-validation"
    names = statistic_names(trial.alignment)
    rows = (
        ("Batches", f"{len(durations)}, of {length} samples"),
        ("Tags", ", ".join(selection.tags)),
        ("Alignment", _alignment(trial, options)),
        ("Components", f"{components}, {chosen}; {_percent(explained)} of the variance"),
        ("Forecast", options.forecast),
        ("Limits", ", ".join(f"{n} {limit:.4g}" for n, limit in zip(names, limits, strict=True))),
    )
    return Section("Model", rows, warnings=selection.warnings)


def _alignment(trial: Trial, options: BatchOptions) -> str:
    if isinstance(trial.alignment, Clock):
        return "none" if options.align == "none" else "none needed: the batches keep the same time"
    guide = f"by the indicator {options.indicator}" if options.indicator else "by time warping"
    phases = trial.alignment.phases
    return f"by phase ({', '.join(phases)}), and within each {guide}" if phases else guide


def _held_out(options: BatchOptions, review: Review, coverage: Floats) -> Section:
    count, share = len(review.peaks), options.false_alarm_rate
    alarms = int((review.severity > 1).sum())
    points = ", ".join(
        f"{_percent(held)} at {_percent(done)} done"
        for held, done in zip(coverage, QUARTERS, strict=True)
    )
    rows = (
        ("Batches that ever alarm", f"{alarms} of {count} ({_percent(alarms / count)})"),
        ("Share that may alarm", f"{100 * share:g} %"),
        ("95 % forecast region holds the end", points),
    )
    warnings = []
    if count < max(_ENOUGH, 0.5 / share):
        warnings.append(
            f"{count} batches are few for a false-alarm share of {100 * share:g} %, so the limits "
            f"are rough and may miss small faults. Fit on {max(30, round(1 / share))} or more."
        )
    if alarms > count * share + 1.5 * (count * share) ** 0.5:
        warnings.append(
            "More batches alarm than the share allows, since some are far from the rest. If "
            "those are good, expect about as many false alarms as are shown here."
        )
    if options.forecast == "isotropic" and coverage.mean() < 0.85:
        warnings.append(
            "The published formula is too sure of itself here: use the default forecast."
        )
    return Section("Held-out batches", rows, warnings=tuple(warnings))


def _odd_batches(selection: Selection, trial: Trial, review: Review) -> Section:
    names, rows = statistic_names(trial.alignment), []
    for number in np.argsort(-review.severity)[: int((review.severity > 1).sum())]:
        statistic = names[review.ratios[number].argmax()]
        severity = review.severity[number]
        excess = f"{severity:.3g} times" if severity >= 1.05 else "just over"
        finding = f"looks abnormal: {statistic} is {excess} its limit"
        if statistic not in ("pace", "stall"):
            finding += f", and {selection.tags[review.culprits[number]]} strays most"
        fate = "kept" if review.used[number] else "left out"
        rows.append((selection.batches.ids[number], finding, fate))
    advice = "If a batch was in fact bad, fit again with --exclude: the limits will be tighter."
    notes = (advice,) if rows else ()
    rows += [(batch, why, "left out") for batch, why in selection.set_aside.items()]
    return Section("Batches to look at", tuple(rows), ("Batch", "Finding", "In the model"), notes)


def _qualities(options: BatchOptions, check: QualityCheck) -> Section:
    rows, warnings = [], []
    for index, name in enumerate(options.quality):
        errors, spread = check.error[:, index], check.spread[index]
        figures = (f"{number:.3g}" for number in (spread, *errors))
        rows.append((name, f"{check.known[index]:g}", *figures, _percent(check.coverage[index])))
        if errors[-1] > 0.9 * spread:
            warnings.append(f"{name} cannot be forecast from these tags: its mean does as well.")
    points = (f"Error at {_percent(done)}" for done in QUARTERS)
    header = ("Quality", "Batches", "Spread", *points, "At the end", "95 % interval holds")
    notes = ("Errors are root mean squares over held-out batches, in the quality's own units.",)
    return Section("Final quality", tuple(rows), header, notes, tuple(warnings))


def _percent(share: float) -> str:
    return f"{100 * share:.0f} %"
