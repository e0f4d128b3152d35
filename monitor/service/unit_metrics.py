"""The metrics of each unit and model.

They are written a column at a time, with each unit's labels escaped once. prometheus-client makes
an object of every sample and escapes every label of it, which at some 40 series a unit would keep
the interpreter from the worker many times as long.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

from monitor.batch.model import BatchModel
from monitor.continuous.model import ContinuousModel
from monitor.events import Kind
from monitor.report.watched import Watched
from monitor.scoring import Reason, Verdict
from monitor.service.snapshot import Snapshot
from monitor.times import SECOND


def _codes(members: Iterable[Verdict | Reason]) -> str:
    return ", ".join(f"{member.value} {member.name}" for member in members)


FAMILIES = {
    "unit_info": "Always 1. The type of a unit, and its name escaped for URLs and for PromQL.",
    "alarm_active": "1 while an alarm is raised.",
    "alarms_raised_total": "Alarms ever raised. The count moves with the unit between workers.",
    "alarm_raised_age_seconds": "Time since this worker last raised an alarm.",
    "alarm_contribution_ratio": "A tag's share in an alarm that is raised.",
    "unit_verdict": f"The latest verdict: {_codes(Verdict)}.",
    "unit_unscored_reason": f"Why the latest sample is unscored: {_codes(Reason)}.",
    "unit_severity_ratio": "The largest statistic over its limit. Above 1 is abnormal.",
    "unit_missing_tags": "Tags with no reading in the latest sample, if scored. KPIs don't count.",
    "unit_last_sample_timestamp_seconds": "The latest sample's own time.",
    "unit_silence_seconds": "Time in which the unit is known to have sent nothing.",
    "unit_silent": "1 while a unit that owes samples has been silent for too long.",
    "statistic": "A statistic of the latest sample.",
    "statistic_limit": "The limit of a statistic for the latest sample.",
    "kpi_predicted": "A KPI's prediction (mean) and its interval (low, high), in its own units.",
    "kpi_reading": "A KPI's reading in the latest sample.",
    "kpi_bound": "The range outside which a KPI's move matters.",
    "batch_running": "1 while a batch runs.",
    "batch_progress_ratio": "How much of the batch is done.",
    "batch_in_control_ratio": "The chance that the batch ends in the in-control region.",
    "batch_quality_predicted": "A final quality's forecast (mean) and its interval (low, high).",
}
_ESTIMATES = {"mean": "", "low": "_low", "high": "_high"}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

Series = tuple[str, str]  # a family, and lines of it


def unit_metrics(snapshot: Snapshot) -> Iterator[bytes]:
    families: dict[str, list[bytes]] = {name: [] for name in FAMILIES}
    series = [_unit_series(watched, snapshot.status.raised_at) for watched in snapshot.watched]
    for source in (*series, _model_series(snapshot.watched)):
        for name, lines in source:
            families[name].append(lines.encode())
    for name, meaning in FAMILIES.items():
        kind = "counter" if name.endswith("_total") else "gauge"
        yield f"# HELP monitor_{name} {meaning}\n# TYPE monitor_{name} {kind}\n".encode()
        yield b"".join(families.pop(name))


def _labels(**labels: str) -> str:
    return ",".join([f'{name}="{value.translate(_ESCAPES)}"' for name, value in labels.items()])


@lru_cache(maxsize=4096)
def _further(**labels: str) -> str:
    """Cached for plants in which each unit has a model, and so columns, of its own."""
    return "," + _labels(**labels) if labels else ""


def _lines(name: str, owners: list[str], values: ArrayLike, **labels: str) -> Series:
    """A line for each owner's value. A value that is not known is left out."""
    shared = _further(**labels)
    numbers: list[float] = np.asarray(values, dtype=float).tolist()
    return name, "".join(
        [
            f"monitor_{name}{{{owner}{shared}}} {number:.15g}\n"
            for owner, number in zip(owners, numbers, strict=True)
            if number == number
        ]
    )


def _unit_series(watched: Watched, raised_at: Mapping[tuple[str, Kind], float]) -> Iterator[Series]:
    overview, model = watched.overview, watched.overview.route.model
    units = [_labels(unit=unit, model=overview.route.name) for unit in overview.units]
    yield _info(watched, units)
    yield from _alarm_series(watched, units, raised_at)

    needed = [tag not in model.kpis for tag in model.tags]
    missing = np.isnan(overview.readings[:, needed]).sum(axis=1)
    yield _lines("unit_verdict", units, overview.verdict)
    yield _lines("unit_unscored_reason", units, overview.reason)
    yield _lines("unit_severity_ratio", units, overview.severity)
    yield _lines("unit_missing_tags", units, np.where(watched.scored, missing, np.nan))
    yield _lines("unit_last_sample_timestamp_seconds", units, overview.times / SECOND)
    yield _lines("unit_silence_seconds", units, watched.silence.round(3))
    yield _lines("unit_silent", units, watched.silent)
    for column, statistic in enumerate(model.statistics):
        yield _lines("statistic", units, overview.values[:, column], statistic=statistic)
        yield _lines("statistic_limit", units, overview.limits[:, column], statistic=statistic)

    for kpi in model.kpis:
        yield _lines("kpi_reading", units, watched.reading(kpi), kpi=kpi)
        for estimate, suffix in _ESTIMATES.items():
            predicted = watched.output(f"predicted_{kpi}{suffix}")
            yield _lines("kpi_predicted", units, predicted, kpi=kpi, estimate=estimate)

    if isinstance(model, BatchModel):
        yield _lines("batch_running", units, ~watched.idle)
        yield _lines("batch_progress_ratio", units, watched.output("progress"))
        yield _lines("batch_in_control_ratio", units, watched.detail("p_in_control"))
        for quality in model.qualities:
            for estimate, suffix in _ESTIMATES.items():
                forecast = watched.detail(f"predicted_{quality}{suffix}")
                yield _lines(
                    "batch_quality_predicted", units, forecast, quality=quality, estimate=estimate
                )


def _info(watched: Watched, units: list[str]) -> Series:
    """Grafana cannot quote every name for PromQL, so dashboards look the quoted name up here."""
    quoted = [quote(unit, safe="") for unit in watched.overview.units]
    owners = [
        f"{unit}," + _labels(url_name=name, promql_name=name.replace("%", r"\x"))
        for unit, name in zip(units, quoted, strict=True)
    ]
    kind = "batch" if watched.overview.route.fitted.is_batch else "continuous"
    return _lines("unit_info", owners, np.ones(len(units)), type=kind)


def _alarm_series(
    watched: Watched, units: list[str], raised_at: Mapping[tuple[str, Kind], float]
) -> Iterator[Series]:
    overview = watched.overview
    active = [{alarm.kind for alarm in alarms} for alarms in overview.alarms]
    for kind, counts in overview.raised.items():
        times = np.array([raised_at.get((unit, kind), np.nan) for unit in overview.units])
        yield _lines("alarm_active", units, [kind in kinds for kinds in active], kind=kind)
        yield _lines("alarms_raised_total", units, counts, kind=kind)
        yield _lines("alarm_raised_age_seconds", units, (watched.now - times).round(3), kind=kind)

    # Keyed by labels, because two data alarms of one unit may name the same tag.
    shares = {
        f"{unit},{_labels(kind=alarm.kind, tag=contributor.tag)}": contributor.share
        for unit, alarms in zip(units, overview.alarms, strict=True)
        for alarm in alarms
        for contributor in alarm.contributors
    }
    yield _lines("alarm_contribution_ratio", list(shares), list(shares.values()))


def _model_series(groups: list[Watched]) -> Iterator[Series]:
    models = {watched.overview.route.name: watched.overview.route.model for watched in groups}
    for name, model in models.items():
        if isinstance(model, ContinuousModel):
            owners = [_labels(model=name, kpi=kpi) for kpi in model.kpis]
            for column, side in enumerate(("low", "high")):
                yield _lines("kpi_bound", owners, model.kpi_bounds[:, column], side=side)
