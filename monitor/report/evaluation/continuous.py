"""Detection, false alarms and delay on continuous units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Bools
from monitor.report.evaluation.cells import ABSENT, mean, number, percent, ratio, span
from monitor.report.evaluation.traces import Rows, Trace, Traces, Truth, row_of
from monitor.scoring import Verdict
from monitor.stats.runs import Runs
from monitor.summary import Section
from monitor.times import HOUR, SECOND


@dataclass(frozen=True)
class Recording:
    """One unit in one file. docs/evaluate.md defines each figure."""

    file: str
    unit: str
    samples: int
    unscored: int
    faulty_samples: int
    normal_samples: int
    detection_rate: float | None
    false_alarm_rate: float | None
    kpi_related_share: float | None
    faults: int
    faults_caught: int
    delay_samples: float | None
    delay_seconds: float | None
    alarms: int
    false_alarms: int
    data_alarms: int
    alarms_per_hour: float | None
    false_alarms_per_hour: float | None
    top_tag: str | None


@dataclass(frozen=True)
class Overall:
    detection_rate: float | None
    false_alarm_rate: float | None
    faults: int
    faults_caught: int
    false_alarms: int


def judge_units(file: str, traces: Traces, truth: Truth) -> list[Recording]:
    return [_judge(file, unit, trace, truth) for (unit, _), trace in traces.of.items()]


def _judge(file: str, unit: str, trace: Trace, truth: Truth) -> Recording:
    rows = trace.rows()
    faulty = truth.faulty(rows)
    scored, flagged = rows["verdict"] != Verdict.unscored, rows["verdict"] > Verdict.normal
    normal = scored & ~faulty
    in_question = flagged & faulty if faulty.any() else flagged

    alarms = [alarm for alarm in trace.raised if alarm.kind != "data"]
    true = [alarm for alarm in alarms if faulty[row_of(alarm, rows)]]
    first = next(iter(true if faulty.any() else alarms), None)
    faults = list(_faults(faulty, flagged & rows["alarm"]))
    caught = [(start, found) for start, found in faults if found is not None]
    hours = _hours(rows)
    return Recording(
        file=file,
        unit=unit,
        samples=len(rows),
        unscored=int((~scored).sum()),
        faulty_samples=int(faulty.sum()),
        normal_samples=int(normal.sum()),
        # A faulty sample that went unscored was not detected, so it stays in the count.
        detection_rate=ratio(flagged[faulty].sum(), faulty.sum()),
        false_alarm_rate=ratio(flagged[normal].sum(), normal.sum()),
        kpi_related_share=ratio(
            (rows["verdict"][in_question] == Verdict.kpi_related).sum(), in_question.sum()
        ),
        faults=len(faults),
        faults_caught=len(caught),
        delay_samples=mean(found - start for start, found in caught),
        delay_seconds=mean(
            (rows["time"][found] - rows["time"][start]) / SECOND for start, found in caught
        ),
        alarms=len(alarms),
        false_alarms=len(alarms) - len(true),
        data_alarms=len(trace.raised) - len(alarms),
        alarms_per_hour=ratio(len(alarms), hours * scored.sum()),
        false_alarms_per_hour=ratio(len(alarms) - len(true), hours * normal.sum()),
        top_tag=first.contributors[0].tag if first and first.contributors else None,
    )


def _faults(faulty: Bools, alarmed: Bools) -> Iterator[tuple[int, int | None]]:
    """The first row of each stretch of faulty rows, and the first in it that is alarmed."""
    stretches = Runs.starting(np.r_[True, faulty[1:] != faulty[:-1]])
    for first, last in zip(stretches.first.tolist(), stretches.last.tolist(), strict=True):
        if faulty[first]:
            found = np.flatnonzero(alarmed[first : last + 1])
            yield first, first + int(found[0]) if len(found) else None


def _hours(rows: Rows) -> float:
    """What one sample stands for. The median leaves out gaps, in which nothing could alarm."""
    return float(np.median(np.diff(rows["time"]))) / HOUR if len(rows) > 1 else 0.0


def overall_of_units(recordings: Sequence[Recording]) -> Overall:
    normal = sum(each.normal_samples for each in recordings)
    flagged = sum((each.false_alarm_rate or 0) * each.normal_samples for each in recordings)
    return Overall(
        detection_rate=mean(each.detection_rate for each in recordings),
        false_alarm_rate=ratio(flagged, normal),
        faults=sum(each.faults for each in recordings),
        faults_caught=sum(each.faults_caught for each in recordings),
        false_alarms=sum(each.false_alarms for each in recordings),
    )


def unit_sections(recordings: Sequence[Recording]) -> tuple[Section, Section]:
    header = (
        "Recording",
        "Samples",
        "Detected",
        "Delay",
        "Normal flagged",
        "False alarms",
        "Alarms/h",
        "KPI-related",
        "Top tag",
    )
    units = [each.unit for each in recordings]
    distinct = len(set(units)) == len(units)
    rows = tuple(
        (
            each.unit if distinct else f"{each.unit} in {each.file}",
            f"{each.samples:,}",
            percent(each.detection_rate),
            _delay(each),
            percent(each.false_alarm_rate),
            f"{each.false_alarms:,}",
            number(each.alarms_per_hour),
            percent(each.kpi_related_share),
            each.top_tag or ABSENT,
        )
        for each in recordings
    )
    overall = overall_of_units(recordings)
    totals = (
        ("Faults that alarmed", f"{overall.faults_caught} of {overall.faults}"),
        ("Mean detection rate", percent(overall.detection_rate)),
        ("Normal samples flagged", percent(overall.false_alarm_rate)),
        ("False alarms", f"{overall.false_alarms:,}"),
        ("Data alarms", f"{sum(each.data_alarms for each in recordings):,}"),
    )
    return Section("Recordings", rows, header), Section("Overall", totals)


def _delay(recording: Recording) -> str:
    if not recording.faults_caught:
        return "missed" if recording.faults else ABSENT
    share = f" ({recording.faults_caught} of {recording.faults})" if recording.faults > 1 else ""
    return span(recording.delay_seconds) + share
