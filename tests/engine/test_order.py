"""Duplicates, late samples and wrong dates: none of them blocks a unit."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.demo import plant
from monitor.engine.engine import Engine
from monitor.engine.routes import Routes
from monitor.scoring import Reason, Verdict
from monitor.times import DAY
from tests.support.engine import interleaved, route_of, rows, run

GOOD = plant.continuous(80, seed=3)


def misdated(where, by):
    times = GOOD.times.copy()
    times[where] += by
    return replace(GOOD, times=times)


def test_repeated_and_late_samples_are_set_aside_and_change_nothing(continuous_fitted):
    clean = run(continuous_fitted, GOOD).columns()
    result = run(continuous_fitted, rows(GOOD, slice(50), [49], slice(40), slice(50, None)))
    assert result.reason[50:91].tolist() == [Reason.duplicate] + [Reason.late] * 40
    kept = np.r_[0:50, 91:121]
    np.testing.assert_allclose(result.columns()["severity"][kept], clean["severity"], rtol=1e-9)


def test_lateness_is_judged_for_each_unit(continuous_fitted):
    behind = plant.continuous(80, seed=4, unit="behind", start=plant.START - 400 * DAY)
    result = run(continuous_fitted, interleaved(GOOD, behind))
    assert (result.verdict[10:] != Verdict.unscored).all()


def test_one_sample_dated_years_ahead_costs_only_itself(continuous_fitted):
    result = run(continuous_fitted, misdated(30, 3000 * DAY))
    assert result.reason[30] == Reason.time_jump
    assert Reason.late not in result.reason
    assert (result.verdict[36:] != Verdict.unscored).all()


@pytest.mark.parametrize("wrong", [slice(0, 1), slice(20, 22), slice(10, 40)])
def test_a_unit_recovers_once_its_clock_is_mended(continuous_fitted, wrong):
    result = run(continuous_fitted, misdated(wrong, 3000 * DAY))
    assert result.reason[wrong.stop] == Reason.time_jump
    assert (result.verdict[wrong.stop + 6 :] != Verdict.unscored).all()


def test_scoring_resumes_after_a_long_outage_and_old_repeats_stay_late(continuous_fitted):
    samples = rows(misdated(slice(40, None), 30 * DAY), slice(None), slice(79))
    result = run(continuous_fitted, samples)
    assert (result.verdict[46:80] != Verdict.unscored).all()
    assert (result.verdict[80:] == Verdict.unscored).all()


def test_units_past_the_limit_are_refused_and_the_rest_go_on(continuous_fitted):
    route = route_of(continuous_fitted)
    engine = Engine(Routes([route]), max_units=1)
    extra = plant.continuous(80, unit="extra")
    result = engine.process(route, interleaved(GOOD, extra))
    assert (result.reason[1::2] == Reason.too_many_units).all()
    assert (result.verdict[10::2] != Verdict.unscored).all()
    assert set(engine.process(route, extra).columns()["reason"]) == {"too_many_units"}
    assert engine.units() == ["cstr-1"]
