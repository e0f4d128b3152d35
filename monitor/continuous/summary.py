"""What `fit` and `inspect` tell of a continuous model."""

from collections.abc import Iterable

import numpy as np

from monitor.arrays import Ints
from monitor.continuous.calibration import Calibration
from monitor.continuous.cleaning import Stretch
from monitor.continuous.detectability import SETTLING, Detectability
from monitor.continuous.detector import STATISTICS, Detector
from monitor.continuous.habits import ROOM
from monitor.continuous.linear import Linear
from monitor.continuous.options import ContinuousOptions
from monitor.continuous.training import Training
from monitor.summary import Section
from monitor.times import duration, iso

MOST_LISTED = 12
PREDICTABLE = 0.3  # held-out R²
ROWS_PER_TAG = 5
ENOUGH_ROWS = 300
ENOUGH_READINGS = 30


def settings(data: Training, detector: Detector, options: ContinuousOptions) -> Section:
    kernel, dynamics = detector.kernel, detector.dynamics
    shape = "curved" if len(detector.baseline.examples) else "near linear"
    correlations = ", ".join(f"{value:.3f}" for value in kernel.correlations)
    rows = (
        ("Method", options.method if data.kpis else "no KPI, so a plain fault detector"),
        ("Process tags", f"{len(data.tags)}, of which a sample needs {detector.fewest}"),
        ("Kernel", f"{shape}: width {kernel.width:g}, {len(kernel.landmarks)} landmarks"),
        ("Main components", f"{len(kernel.explained)}, with {kernel.explained.sum():.0%}"),
        ("Canonical correlations", correlations),
        ("Lags", str(dynamics.lags) if dynamics else "none: the rows have no regular period"),
    )
    return Section("Model", tuple(row for row in rows if row[1]))


def set_aside(data: Training, stretches: list[Stretch], times: Ints, linear: Linear) -> Section:
    """`times` are those of the history."""
    longest = sorted(stretches, key=lambda stretch: -stretch.rows)[:MOST_LISTED]
    rows = tuple(
        (
            iso(times[stretch.first]),
            iso(times[stretch.last]),
            f"{stretch.rows:,}",
            "a way of running, kept" if stretch.kind == "mode" else f"{stretch.kind}, set aside",
            stretch.tag,
        )
        for stretch in sorted(longest, key=lambda stretch: stretch.first)
    )
    aside = sum(stretch.rows for stretch in stretches if stretch.kind != "mode")
    notes = [f"Learnt from {len(data):,} rows, and set aside {aside:,}."]
    if thin := len(times) - len(data) - aside:
        notes.append(f"{thin:,} more rows had too few readings to use.")
    if len(stretches) > len(rows):
        notes.append(f"These are the {len(rows)} longest of {len(stretches):,} unusual stretches.")
    if any(stretch.kind == "mode" for stretch in stretches):
        notes.append(
            "What was kept counts as normal. If it was not, take its rows out of the data."
        )
    drift, suspects = linear.static.drift, np.unique(np.abs(linear.creep).argmax(axis=0))
    wandering = [tag for tag, room in zip(data.tags, drift, strict=True) if room @ room > ROOM / 2]
    creeping = [data.tags[tag] for tag in suspects if data.tags[tag] not in wandering]
    for tags, fate in (
        (wandering, "Slow to show their range, so judged by their changes and each other"),
        (creeping, "May be drifting, so a small lasting offset counts for less"),
        (data.constants, "Constant, so a move raises only a data alarm"),
        (data.sparse, "Left out for having too few readings"),
    ):
        if tags:
            notes.append(f"{fate}: {_listed(tags)}.")
    header = ("From", "To", "Rows", "Taken as", "Farthest tag") if rows else ()
    return Section("Training history", rows, header, tuple(notes))


def offsets(data: Training, found: Detectability) -> Section:
    rows = tuple(
        (tag, _rounded(at_once), _rounded(lasting), "" if np.isnan(seen) else f"{seen:.0%}")
        for tag, at_once, lasting, seen in zip(
            data.tags, found.at_once, found.lasting, found.seen, strict=True
        )
    )
    note = (
        "In each tag's own units. An offset seen at once is seen in any complete normal sample. "
        f"One that lasts is seen after {SETTLING} samples; the last column is the share of "
        "samples flagged when it was injected into the history."
    )
    header = ("Tag", "Seen at once", "Seen if it lasts", "Injected")
    return Section("Smallest sensor offsets sure to be seen", rows, header, (note,))


def false_alarms(data: Training, calibration: Calibration, rate: float) -> Section:
    over = calibration.flagged
    rows = [
        (name, f"{limit:.4g}", f"{flagged.mean():.2%}")
        for name, limit, flagged in zip(STATISTICS, calibration.limits[0], over.T, strict=True)
        if not np.isnan(limit)
    ]
    measured = over.any(axis=1).mean()
    rows.append(("any", "", f"{measured:.2%}"))
    note = (
        f"Held-out false-alarm rate: {measured:.2%}, for a stated {100 * rate:g}%. Each of "
        f"{data.fold_count} blocks was judged by a model and limits made without it."
    )
    warnings = []
    if len(data) < (wanted := max(ENOUGH_ROWS, ROWS_PER_TAG * len(data.tags))):
        warnings.append(
            f"{len(data)} rows are too few for {len(data.tags)} tags: small faults will be missed "
            f"and the false-alarm rate may not hold. Give at least {wanted:,}."
        )
    elif measured > 2 * rate + 5 / len(data):
        warnings.append(
            "Parts of the history are unlike the rest, so the false-alarm rate may not hold. "
            "Give a longer history, which visits each way of running more than once."
        )
    header = ("Statistic", "Limit", "Held-out samples over it")
    return Section("False alarms", tuple(rows), header, (note,), tuple(warnings))


def kpis(data: Training, calibration: Calibration, period: int | None) -> Section:
    fitted = calibration.detector.kpis
    rows, notes, warnings = [], [], []

    def span(periods: float) -> str:
        if not periods:
            return "none"
        return duration(periods * period) if period else f"{periods:.3g} rows"

    for index, kpi in enumerate(data.kpis):
        count = int(np.sum(~np.isnan(calibration.errors[:, index])))
        error, decay, (low, high) = fitted.error[index], fitted.decays[index], fitted.bounds[index]
        explained = 1 - error**2
        rows.append(
            (
                kpi,
                f"{count:,}",
                f"{explained:.3f}",
                f"±{fitted.coverage[index] * error * fitted.scaling.scale[index]:.3g}",
                span(int(fitted.dead_times[index])),
                span(-1 / np.log(decay) if decay else 0),
                f"{low:.5g} to {high:.5g}",
            )
        )
        if explained < PREDICTABLE:
            warnings.append(
                f"{kpi} cannot be predicted from these tags in normal running (held-out R² "
                f"{explained:.2f}). Only its own readings and large upsets will show it moving."
            )
        if doubted := int(calibration.doubted[index]):
            notes.append(
                f"{doubted:,} readings of {kpi} were far from what the tags suggest, and did not "
                "count towards its interval and limits."
            )
        if count < ENOUGH_READINGS:
            warnings.append(f"{count} readings of {kpi} are too few to trust its prediction.")
        readings = data.readings[:, index]
        outside = np.sum((readings < low) | (readings > high)) / np.sum(~np.isnan(readings))
        if outside > 0.1:
            warnings.append(
                f"{outside:.0%} of the training readings of {kpi} are outside {low:.5g} to "
                f"{high:.5g}, so many faults will be called KPI-related. Check the KPI's units."
            )
    header = ("KPI", "Readings", "Held-out R²", "95% interval", "Dead time", "Lag", "Bounds")
    return Section("KPIs", tuple(rows), header, tuple(notes), tuple(warnings))


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def _listed(tags: Iterable[str]) -> str:
    names = list(tags)
    rest = len(names) - 2 * MOST_LISTED
    return ", ".join(names[: 2 * MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")
