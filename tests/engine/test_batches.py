"""The life of a batch."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.demo import plant
from monitor.engine.batches import BUFFER_FACTOR
from monitor.engine.engine import Engine
from monitor.engine.routes import Routes
from monitor.samples import Samples
from monitor.scoring import Reason, Verdict
from monitor.times import DAY, iso
from tests.support.engine import alarms, edited, interleaved, route_of, rows, run, summaries

GOOD = plant.batches(1, seed=7)
BAD = plant.batches(1, seed=7, fault="cooling_loss")
NEXT = plant.batches(1, seed=7, first_id=2, start=plant.START + DAY)


def unmarked(samples):
    return replace(samples, ends=None)


def test_an_end_marker_publishes_the_last_scores(batch_fitted):
    result = run(batch_fitted, GOOD)
    (summary,) = result.events
    columns = result.columns()
    assert (summary.batch, summary.ended_by, summary.verdict) == ("B0001", "end_marker", "normal")
    assert (summary.start, summary.time) == (iso(GOOD.times[0]), iso(GOOD.times[-1]))
    assert summary.samples == len(GOOD)
    assert summary.scores[0] == pytest.approx(columns["score_mean_1"][-1], rel=1e-6)
    assert summary.final["t2"] == pytest.approx(columns["t2"][-1], rel=1e-6)


def test_the_expected_end_is_near_the_true_one(batch_fitted):
    expected = run(batch_fitted, GOOD).columns()["expected_end"][len(GOOD) // 2].astype(np.int64)
    assert abs(expected - GOOD.times[-1]) < 10 * plant.PERIOD


def test_the_end_of_the_data_ends_nothing(batch_fitted):
    result = run(batch_fitted, rows(BAD, slice(70)))
    assert [event.state for event in result.events] == ["raised"]


@pytest.mark.parametrize("marked", [True, False])
def test_an_alarm_ends_with_its_batch(batch_fitted, marked):
    bad = edited(GOOD, slice(60, None), "PI202_REACTOR_kPa", 900.0)
    result = run(batch_fitted, Samples.join([bad if marked else unmarked(bad), NEXT]))
    raised, cleared = alarms(result.events, "batch")
    first, second = summaries(result.events)
    assert (raised.batch, cleared.id) == ("B0001", raised.id)
    assert raised.contributors[0].tag == "PI202_REACTOR_kPa"
    assert cleared.time == iso(bad.times[-1] if marked else NEXT.times[0])
    assert first.ended_by == ("end_marker" if marked else "next_batch")
    assert (first.verdict, first.first_alarm, second.verdict) == ("abnormal", raised.time, "normal")
    assert result.alarm[len(bad) - 1]
    assert not result.alarm[len(bad) :].any()


def test_a_marker_may_come_as_a_repeat_of_the_last_sample(batch_fitted):
    result = run(batch_fitted, Samples.join([unmarked(GOOD), rows(GOOD, [-1])]))
    assert result.events == run(batch_fitted, GOOD).events


def test_a_batch_cut_short_is_not_called_normal(batch_fitted):
    result = run(batch_fitted, Samples.join([rows(GOOD, slice(20)), NEXT]))
    assert [summary.verdict for summary in summaries(result.events)] == ["unscored", "normal"]


def test_samples_after_the_end_or_with_no_id_start_nothing(batch_fitted):
    after = replace(
        rows(GOOD, slice(-6, -1)), times=GOOD.times[-1] + plant.PERIOD * np.arange(1, 6)
    )
    result = run(batch_fitted, Samples.join([GOOD, after, replace(after, batches=None)]))
    assert result.reason[-10:].tolist() == [Reason.batch_ended] * 5 + [Reason.no_batch] * 5
    assert len(result.events) == 1


def test_a_straggler_does_not_end_the_next_batch(batch_fitted):
    parts = [GOOD, rows(NEXT, slice(30)), rows(GOOD, slice(-5, None)), rows(NEXT, slice(30, None))]
    expected = run(batch_fitted, Samples.join([GOOD, NEXT])).events
    assert run(batch_fitted, Samples.join(parts)).events == expected


def test_batches_may_be_listed_in_any_order_and_an_id_may_return(batch_fitted):
    again = replace(NEXT, times=NEXT.times + DAY)
    result = run(batch_fitted, Samples.join([NEXT, GOOD, again]))
    assert [summary.batch for summary in summaries(result.events)] == ["B0002", "B0001", "B0002"]
    assert len({summary.id for summary in summaries(result.events)}) == 3


def test_a_batch_that_goes_silent_carries_on_where_it_is(batch_fitted):
    result = run(batch_fitted, rows(GOOD, slice(45), slice(52, None)))
    (summary,) = result.events
    assert (summary.verdict, summary.samples) == ("normal", len(GOOD) - 7)


def test_interleaved_units_score_as_they_do_alone(batch_fitted):
    other = plant.batches(2, seed=8, unit="reactor-2")
    together = run(batch_fitted, interleaved(BAD, other))
    for alone in (BAD, other):
        expected = run(batch_fitted, alone)
        own = np.array(together.samples.units) == alone.units[0]
        np.testing.assert_allclose(together.columns()["t2"][own], expected.columns()["t2"], 1e-7)
        assert [e for e in together.events if e.unit == alone.units[0]] == expected.events


def test_a_batch_that_never_ends_alarms_and_its_buffer_is_bounded(batch_fitted):
    most = BUFFER_FACTOR * batch_fitted.model.longest
    endless = rows(unmarked(GOOD), slice(None), [-1] * most)
    endless = replace(endless, times=plant.START + plant.PERIOD * np.arange(len(endless)))
    route = route_of(batch_fitted)
    engine = Engine(Routes([route]))
    result = engine.process(route, endless)
    assert result.alarm[-1]
    assert (result.reason[most:] == Reason.batch_too_long).all()
    assert (result.verdict[:most] != Verdict.unscored).any()
    assert len(engine.view("reactor-1").buffer) == most
