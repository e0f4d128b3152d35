from dataclasses import replace

import numpy as np
import pytest

from monitor.continuous.fit import ContinuousOptions, fit_continuous
from monitor.demo import plant
from monitor.engine.fitted import Fitted
from monitor.engine.running import Running
from monitor.errors import InputError
from monitor.samples import Samples
from monitor.scoring import Reason, Verdict
from monitor.times import iso
from tests.support.engine import alarms, edited, rows, run
from tests.support.plant import history

GOOD = plant.continuous(200, seed=3)
SENSOR, FEED = "JI103_AGITATOR_kW", "FI101_FEED_m3h"


def biased(where, by=3.0, samples=GOOD):
    return edited(samples, where, SENSOR, samples.select((SENSOR,)).values[where, 0] + by)


def test_normal_running_raises_nothing(continuous_fitted):
    result = run(continuous_fitted, GOOD)
    assert result.events == []
    assert not result.alarm.any()


@pytest.mark.parametrize("on_delay", [1, 3, 7])
def test_an_alarm_waits_for_the_on_delay_and_names_its_cause(continuous_fitted, on_delay):
    result = run(continuous_fitted, biased(slice(50, None)), on_delay=on_delay)
    row = 49 + on_delay
    raised = alarms(result.events)[0]
    assert (raised.state, raised.time) == ("raised", iso(GOOD.times[row]))
    assert result.alarm.tolist() == [index >= row for index in range(200)]
    assert raised.value > raised.limit
    top = raised.contributors[0]
    assert top.tag == SENSOR == result.columns()["top_tag"][row]
    assert top.value - top.expected == pytest.approx(3.0, abs=0.5)


def test_an_alarm_shows_a_small_step_in_a_large_reading():
    def raised_up(samples):
        return replace(samples, values=samples.values + 1e7)

    normal = history(raised_up(plant.continuous(600)))
    fitted = Fitted.of(fit_continuous(normal, ContinuousOptions()), normal)
    raised = alarms(run(fitted, raised_up(biased(slice(50, None)))).events)[0]
    top = raised.contributors[0]
    assert top.value - top.expected == pytest.approx(3.0, abs=0.5)
    _, _, value, _, expected, *_ = raised.message.split()
    assert float(value) - float(expected) == pytest.approx(3.0, abs=0.5)


def test_an_alarm_clears_after_the_off_delay_under_the_same_id(continuous_fitted):
    result = run(continuous_fitted, biased(slice(50, 70)), off_delay=15)
    events = alarms(result.events)
    assert sorted(e.id for e in events if e.state == "raised") == sorted(
        e.id for e in events if e.state == "cleared"
    )
    cleared = np.flatnonzero(result.alarm)[-1] + 1
    assert events[-1].time == iso(GOOD.times[cleared])
    last_abnormal = np.flatnonzero(result.verdict[:cleared] > Verdict.normal)[-1]
    since = result.columns()["severity"][last_abnormal + 1 : cleared + 1]
    assert np.count_nonzero(since < 0.9) == 15


def test_a_fault_that_comes_and_goes_is_one_alarm(continuous_fitted):
    flickering = biased(np.flatnonzero((np.arange(200) >= 50) & (np.arange(200) % 10 < 5)))
    assert run(continuous_fitted, flickering).alarm[52:].all()


def test_the_alarm_turns_kpi_related_when_the_kpi_is_hit(continuous_fitted):
    later = plant.continuous(200, seed=3, fault="rich_feed", onset=100)
    events = alarms(run(continuous_fitted, biased(slice(50, None), 1.0, later)).events)
    assert [(event.kind, event.state) for event in events] == [
        ("kpi_unrelated", "raised"),
        ("kpi_related", "raised"),
        ("kpi_unrelated", "cleared"),
    ]
    assert events[1].time == events[2].time >= iso(GOOD.times[100])


def test_the_alarm_turns_back_only_well_after_the_kpi_has_recovered(continuous_fitted):
    passing = plant.continuous(200, seed=3, fault="rich_feed", onset=50, until=80)
    assert alarms(run(continuous_fitted, passing).events)[-1].kind == "kpi_related"
    result = run(continuous_fitted, biased(slice(60, None), 1.0, passing))
    raised, cleared = result.events[-2:]
    assert (raised.kind, cleared.kind) == ("kpi_unrelated", "kpi_related")
    last_related = np.flatnonzero(result.verdict == Verdict.kpi_related)[-1]
    assert raised.time == iso(GOOD.times[last_related + 30])


def test_lost_readings_raise_a_data_alarm_and_clear_no_process_alarm(continuous_fitted):
    samples = edited(biased(slice(50, None)), slice(80, 120), None, np.nan)
    result = run(continuous_fitted, samples)
    assert (result.reason[80:120] == Reason.too_few_tags).all()
    assert result.alarm[52:].all()
    raised, cleared = alarms(result.events, "data")
    assert (raised.statistic, raised.time) == ("too_few_tags", iso(GOOD.times[82]))
    assert (cleared.id, cleared.time) == (raised.id, iso(GOOD.times[129]))


def test_a_frozen_tag_raises_a_data_alarm_and_is_still_scored(continuous_fitted):
    result = run(continuous_fitted, edited(GOOD, slice(50, 120), FEED, 24.0))
    raised, cleared = alarms(result.events, "data")
    assert (raised.statistic, raised.contributors[0].tag) == ("frozen_tag", FEED)
    assert iso(GOOD.times[50]) < raised.time < iso(GOOD.times[120]) < cleared.time
    assert (result.verdict[5:] != Verdict.unscored).all()


def with_extras(samples: Samples) -> Samples:
    """Adds an analyser that reports every 15 rows, a set point and a constant."""
    rows = np.arange(len(samples))
    analyser = np.random.default_rng(0).normal(size=len(rows))[rows // 15]
    extras = np.column_stack([analyser, rows // 100 % 2, np.full(len(rows), 7.0)])
    tags = (*samples.tags, "analyser", "set point", "constant")
    return replace(samples, tags=tags, values=np.hstack([samples.values, extras]))


@pytest.fixture(scope="module")
def extras_fitted():
    normal = history(with_extras(plant.continuous(1000)))
    return Fitted.of(fit_continuous(normal, ContinuousOptions()), normal)


def test_tags_that_hold_by_design_are_not_frozen(extras_fitted):
    samples = edited(with_extras(plant.continuous(900, seed=5)), slice(None), "set point", 1.0)
    assert alarms(run(extras_fitted, samples).events, "data") == []


def test_a_constant_that_moves_raises_a_data_alarm_and_changes_no_verdict(extras_fitted):
    samples = with_extras(GOOD)
    result = run(extras_fitted, edited(samples, slice(60, None), "constant", 9.0))
    (raised,) = alarms(result.events, "data")
    top = raised.contributors[0]
    assert (raised.statistic, top.tag, top.value, top.expected) == (
        "constant_moved",
        "constant",
        9,
        7,
    )
    assert np.array_equal(result.verdict, run(extras_fitted, samples).verdict)


@pytest.mark.parametrize(("factor", "said"), [(0.5, "30 s"), (1.25, "1.25 min"), (5, "5 min")])
def test_another_period_raises_a_data_alarm_that_says_so(continuous_fitted, factor, said):
    times = plant.START + (np.arange(200) * plant.PERIOD * factor).astype(np.int64)
    (raised,) = alarms(run(continuous_fitted, replace(GOOD, times=times)).events, "data")
    assert raised.message == f"samples come every {said}; the model's period is 1 min"


def test_jitter_and_lost_samples_are_no_other_period(continuous_fitted):
    rng = np.random.default_rng(0)
    jitter = (rng.uniform(-0.2, 0.2, 200) * plant.PERIOD).astype(np.int64)
    samples = rows(replace(GOOD, times=GOOD.times + jitter), rng.random(200) > 0.1)
    assert alarms(run(continuous_fitted, samples).events, "data") == []


def test_a_planned_stop_is_unscored_and_clears_the_alarm(continuous_fitted):
    samples = edited(biased(slice(40, 60)), slice(60, 140), None, 0.0)
    samples = edited(samples, slice(90, 100), FEED, np.nan)
    result = run(continuous_fitted, samples, running=f"{FEED} > 5")
    assert (result.reason[60:140] == Reason.not_running).all()
    assert (result.verdict[145:] != Verdict.unscored).all()
    assert result.events[-1].message == "the unit stopped"
    assert result.events[-1].time == iso(GOOD.times[60])
    assert not result.alarm[60:].any()


def test_a_unit_that_never_runs_has_all_its_columns(continuous_fitted):
    columns = run(continuous_fitted, GOOD, running=f"{FEED} < 0").columns()
    assert columns.keys() == run(continuous_fitted, GOOD).columns().keys()
    assert set(columns["reason"]) == {"not_running"}


def test_running_conditions_as_people_type_them():
    assert Running.parse(" FI 101.PV>=-1.5e1 ") == Running("FI 101.PV", ">=", -15)
    for text in ("FEED", "> 3", "FEED > high", "FEED > 1,5"):
        with pytest.raises(InputError, match="FEED > 10"):
            Running.parse(text)
