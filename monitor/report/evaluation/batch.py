"""The first alarm of each batch, its cause, and the final verdict."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.events import BatchSummary
from monitor.report.evaluation.cells import ABSENT, mean, number, percent, ratio
from monitor.report.evaluation.traces import Traces, Truth, from_iso, row_of
from monitor.summary import Section


@dataclass(frozen=True)
class FirstAlarm:
    sample: int
    time: str
    statistic: str
    tags: tuple[str, ...]
    message: str


@dataclass(frozen=True)
class Batch:
    """docs/evaluate.md defines each figure."""

    unit: str
    batch: str
    samples: int
    unscored: int
    ended: bool
    verdict: str
    region: str | None
    first_alarm: FirstAlarm | None
    data_alarms: int
    fault_sample: int | None
    delay_samples: int | None  # negative where the alarm came before the fault


@dataclass(frozen=True)
class Overall:
    good_batches: int
    good_alarmed: int
    faulty_batches: int
    faulty_alarmed: int
    delay_samples: float | None


def judge_batches(traces: Traces, truth: Truth) -> list[Batch]:
    """Unit by unit, and each unit's batches in the order in which they ran."""
    units = {unit: place for place, unit in enumerate(dict.fromkeys(u for u, _ in traces.of))}
    summaries = sorted(traces.summaries, key=lambda summary: units[summary.unit])
    return [_judge(summary, traces, truth) for summary in summaries]


def _judge(summary: BatchSummary, traces: Traces, truth: Truth) -> Batch:
    # An id may be used again, so only what lies between this batch's own times belongs to it.
    trace = traces.of[summary.unit, summary.batch]
    start, end = from_iso(summary.start), from_iso(summary.time)
    rows = trace.rows()
    rows = rows[(start <= rows["time"]) & (rows["time"] <= end)]
    raised = [alarm for alarm in trace.raised if start <= from_iso(alarm.time) <= end]

    first = None
    if alarm := next((alarm for alarm in raised if alarm.kind == "batch"), None):
        tags = tuple(contributor.tag for contributor in alarm.contributors)
        first = FirstAlarm(
            row_of(alarm, rows) + 1, alarm.time, alarm.statistic, tags, alarm.message
        )
    faulty = truth.faulty(rows)
    onset = int(np.argmax(faulty)) + 1 if faulty.any() else None
    region = summary.final.get("region")
    return Batch(
        unit=summary.unit,
        batch=summary.batch,
        samples=summary.samples,
        unscored=summary.samples - summary.scored,
        ended=summary.ended_by != "abandoned",
        verdict=summary.verdict,
        region=region if isinstance(region, str) else None,
        first_alarm=first,
        data_alarms=sum(alarm.kind == "data" for alarm in raised),
        fault_sample=onset,
        delay_samples=first.sample - onset if first and onset else None,
    )


def overall_of_batches(batches: Sequence[Batch]) -> Overall:
    faulty = [each for each in batches if each.fault_sample]
    # One that could not be judged says nothing about false alarms, but it is a missed fault.
    good = [each for each in batches if not each.fault_sample and each.verdict != "unscored"]
    delays = [each.delay_samples for each in faulty]
    return Overall(
        good_batches=len(good),
        good_alarmed=sum(each.first_alarm is not None for each in good),
        faulty_batches=len(faulty),
        faulty_alarmed=sum(each.first_alarm is not None for each in faulty),
        delay_samples=mean(delay for delay in delays if delay is not None and delay >= 0),
    )


def batch_sections(batches: Sequence[Batch]) -> tuple[Section, Section]:
    overall = overall_of_batches(batches)
    alarms = [each.first_alarm for each in batches]
    columns = {
        "Unit": [each.unit for each in batches],
        "Batch": [each.batch for each in batches],
        "Samples": [f"{each.samples:,}" for each in batches],
        "Fault from": [number(each.fault_sample) for each in batches],
        "First alarm": [number(first.sample if first else None) for first in alarms],
        "Cause": [_cause(first) for first in alarms],
        "Region": [each.region or ABSENT for each in batches],
        "Verdict": [each.verdict for each in batches],
    }
    totals = [("Batches that alarmed", _share(overall.good_alarmed, overall.good_batches))]
    if overall.faulty_batches:
        totals = [
            ("Good batches that alarmed", totals[0][1]),
            ("Faulty batches that alarmed", _share(overall.faulty_alarmed, overall.faulty_batches)),
            ("Mean delay, in samples", number(overall.delay_samples)),
        ]
    else:
        del columns["Fault from"]
    totals.append(("Unscored batches", str(sum(each.verdict == "unscored" for each in batches))))
    totals.append(("Data alarms", f"{sum(each.data_alarms for each in batches):,}"))
    rows = tuple(zip(*columns.values(), strict=True))
    return Section("Batches", rows, tuple(columns)), Section("Overall", tuple(totals))


def _cause(alarm: FirstAlarm | None) -> str:
    if alarm is None:
        return ABSENT
    return f"{alarm.statistic}: {', '.join(alarm.tags[:2])}" if alarm.tags else alarm.statistic


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({percent(ratio(part, whole))})"
