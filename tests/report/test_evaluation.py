"""The figures of a recording, on verdicts that are written out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from monitor.events import Alarm
from monitor.report.evaluation.continuous import judge_units, overall_of_units, unit_sections
from monitor.report.evaluation.traces import Mark, Traces, Truth
from monitor.samples import Samples
from monitor.scoring import Reason, Verdict
from monitor.times import MINUTE, iso

VERDICTS = {
    "?": Verdict.unscored,
    ".": Verdict.normal,
    "u": Verdict.kpi_unrelated,
    "r": Verdict.kpi_related,
}
LABELLED = Truth()


def judge(verdicts, alarms, labels=None, truth=LABELLED, minutes=None, **options):
    """In `alarms`, R raises a process alarm, = holds it, and D raises a data alarm."""
    count = len(verdicts)
    times = MINUTE * np.array(minutes or range(count))
    kinds = {"R": "kpi_unrelated", "D": "data"}
    result = SimpleNamespace(
        route=SimpleNamespace(fitted=SimpleNamespace(is_batch=False)),
        samples=Samples((), ["u"] * count, times, np.empty((count, 0)), labels=labels),
        verdict=np.array([VERDICTS[verdict] for verdict in verdicts]),
        reason=np.where(np.diff(times, prepend=-1) > 0, Reason.none, Reason.duplicate),
        alarm=np.array([mark in "R=" for mark in alarms]),
        events=[
            Alarm("", "u", "m", kinds[mark], "raised", iso(time), "spe", 2.0, 1.0, (), "")
            for mark, time in zip(alarms, times, strict=True)
            if mark in kinds
        ],
    )
    traces = Traces(**options)
    traces.add(result)
    (recording,) = judge_units("file", traces, truth)
    return recording


def test_rates_delay_and_alarms():
    found = judge(
        "?.uu..?urrr.",
        "   R D  R===",
        truth=Truth(Mark(7, is_time=False)),
    )
    assert (found.detection_rate, found.false_alarm_rate) == (4 / 6, 2 / 5)
    assert (found.kpi_related_share, found.delay_samples) == (3 / 4, 2)
    assert (found.alarms, found.false_alarms, found.data_alarms) == (2, 1, 1)
    assert (found.alarms_per_hour, found.false_alarms_per_hour) == pytest.approx((12, 12))


def test_the_tail_of_a_false_alarm_catches_no_fault():
    found = judge("uu....", " R==  ", list("001111"))
    assert (found.faults, found.faults_caught, found.delay_samples) == (1, 0, None)
    assert "missed" in unit_sections([found])[0].rows[0]


def test_labels_may_mark_several_faults():
    found = judge(".uu....uuu....", "  R      R    ", list("01100011110110"))
    assert (found.faults, found.faults_caught, found.delay_samples) == (3, 2, 2)


def test_a_fault_may_end():
    truth = Truth(Mark(2, is_time=False), Mark(3 * MINUTE, is_time=True))
    found = judge(".uuu.", "     ", truth=truth)
    assert (found.detection_rate, found.false_alarm_rate) == (1, 1 / 3)


def test_normal_labels_as_people_write_them():
    labels = [None, "", "0", "0.0", "0,0", " Normal", "FALSE", "OK", "1", "leak"]
    assert judge("." * 10, " " * 10, labels).faulty_samples == 2
    assert judge("...", "   ", ["0", "1.0", None], normal_labels=["1"]).faulty_samples == 1


def test_gaps_and_duplicates_add_no_hours():
    found = judge("..?..u", "     R", minutes=[0, 1, 1, 2, 600, 601])
    assert (found.samples, found.alarms_per_hour) == (5, pytest.approx(12))


def test_nothing_scored_gives_no_rate():
    found = judge("?", " ")
    assert (found.false_alarm_rate, found.alarms_per_hour, found.detection_rate) == (None,) * 3


def test_false_alarms_are_pooled_and_detection_is_averaged():
    overall = overall_of_units(
        [judge("uu", "  ", list("01")), judge("......", " " * 6, list("000111"))]
    )
    assert (overall.false_alarm_rate, overall.detection_rate) == (1 / 4, 1 / 2)
