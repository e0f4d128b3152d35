"""Scoring and diagnosis."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from monitor.scoring import Inputs, Reason, Verdict
from monitor.stats.runs import Runs
from tests.support.processes import NOISE, changed, fit, flagged, linear, ring, score

FAULT = slice(100, 140)
TAGS = slice(0, 10)


def test_blocks_and_other_units_change_nothing():
    rng = np.random.default_rng(0)
    values = linear(rng, 1100)
    lagged = np.convolve(values[:, -1] - 50, 0.3 * 0.7 ** np.arange(30))[:1100]
    values[:, -1] = np.roll(lagged, 4)
    model = fit(values[:800])
    assert model.detector.kpis.dead_times[0] > 0 and model.detector.kpis.decays[0] > 0
    streams = values[800:].reshape(3, 100, -1)
    streams[rng.random(streams.shape) < 0.1] = np.nan
    streams[0, 40:43], streams[1, 60, 2] = np.nan, 1e308
    steps = rng.choice([1, 2, 0.5, 30, np.inf], (3, 100), p=[0.88, 0.05, 0.03, 0.02, 0.02])
    alone = [score(model, *unit) for unit in zip(streams, steps, strict=True)]

    state, done = np.tile(model.fresh_state(), (3, 1)), np.zeros(3, dtype=int)
    while (done < 100).any():
        units = np.flatnonzero(done < 100)
        lengths = np.minimum(rng.choice([1, 1, 1, 2, 9], len(units)), 100 - done[units])
        runs, carried = Runs(lengths), state[units]
        at = units[runs.run], done[units][runs.run] + runs.rank
        scores = model.score(Inputs(runs, streams[at], steps[at]), carried)
        state[units], done[units] = carried, done[units] + lengths
        assert_array_equal(scores.verdict, np.array([unit.verdict for unit in alone])[at])
        for field in ("values", "outputs"):
            expected = np.array([getattr(unit, field) for unit in alone])[at]
            assert_allclose(getattr(scores, field), expected, rtol=1e-5, atol=1e-6)


def test_the_verdict_follows_from_the_statistics_shown(linear_process):
    model, normal = linear_process
    scores = score(model, changed(normal, slice(1000, 2000), 3, by=1.5 * NOISE))
    over = scores.values > scores.limits
    assert 0.05 < over.any(axis=1).mean() < 0.5
    assert_array_equal(scores.verdict > Verdict.normal, over.any(axis=1))
    assert_array_equal(scores.severity > 1, over.any(axis=1))
    assert_array_equal(over[np.arange(len(over)), scores.cause], over.any(axis=1))


@pytest.mark.parametrize("reading", [1e4, -1e12, 1e308, -1e308])
@pytest.mark.parametrize("columns", [2, TAGS])
def test_a_huge_fault_never_looks_normal_and_is_soon_forgotten(linear_process, reading, columns):
    model, normal = linear_process
    scores = score(model, changed(normal[:240], FAULT, columns, to=reading))
    assert (scores.verdict[FAULT] > Verdict.normal).all()
    assert np.isfinite(scores.outputs).all()
    assert np.isfinite(model.explain(scores.evidence).expected).all()
    assert np.mean(scores.verdict[180:] != Verdict.normal) < 0.05


@pytest.mark.parametrize("tag", range(10))
def test_a_biased_sensor_is_named_with_what_it_should_read(linear_process, tag):
    model, normal = linear_process
    scores = score(model, changed(normal[:140], FAULT, tag, by=8))
    explanation = model.explain(scores.evidence[FAULT])
    assert (explanation.share.argmax(axis=1) == tag).all()
    assert_allclose(explanation.share.sum(axis=1), 1)
    assert np.abs(explanation.expected[:, tag] - normal[FAULT, tag]).mean() < 2 * NOISE


def test_two_biased_sensors_are_both_named_with_what_they_should_read(linear_process):
    model, normal = linear_process
    scores = score(model, changed(normal[:140], FAULT, [1, 4], by=[12, -12]))
    explanation = model.explain(scores.evidence[FAULT])
    assert (explanation.share[:, [1, 4]].sum(axis=1) > 0.95).mean() > 0.9
    assert np.abs(explanation.expected - normal[FAULT])[:, [1, 4]].mean() < 2 * NOISE


def test_a_process_that_has_moved_names_a_tag_that_left_its_range(linear_process):
    model, normal = linear_process
    mean, spread = normal.mean(axis=0), normal.std(axis=0)
    usual_way = np.cov(normal.T)[-1] / spread[-1]
    values = normal[:600] + 4 * usual_way
    scores = score(model, values)
    rows = np.flatnonzero(scores.verdict > Verdict.normal)
    top = model.explain(scores.evidence[rows]).share.argmax(axis=1)
    assert len(rows) > 100
    assert (np.abs((values - mean) / spread)[rows, top] > 2.8).mean() > 0.85


@pytest.mark.parametrize("fault", ["offset", "noise"])
def test_a_fault_too_small_for_one_sample_is_seen_as_it_lasts(linear_process, fault):
    model, normal = linear_process
    given_the_rest = np.linalg.inv(np.cov(normal[:, TAGS].T))[4, 4] ** -0.5
    shape = 1 if fault == "offset" else np.random.default_rng(0).standard_normal(400)
    by = 3 * given_the_rest * shape
    scores = score(model, changed(normal[:500], slice(100, 500), 4, by=by))
    over = (scores.values > scores.limits)[130:]
    assert over[:, model.statistics.index("distance")].mean() < 0.3
    assert over.any(axis=1).mean() > 0.75
    abnormal = scores.evidence[130:][over.any(axis=1)]
    assert np.mean(model.explain(abnormal).share.argmax(axis=1) == 4) > 0.9


def test_the_offsets_said_to_be_seen_are_seen_in_new_data(linear_process):
    model, normal = linear_process
    for tag, offset in enumerate(model.detectable):
        for sign in (1, -1):
            biased = changed(normal[:600], slice(None), tag, by=sign * offset)
            assert flagged(model, biased)[15:].mean() > 0.97
        assert flagged(model, changed(normal[:600], slice(None), tag, by=offset / 4)).mean() < 0.5


@pytest.mark.parametrize("gaps", ["same tags", "at random", "whole rows"])
def test_limits_hold_and_faults_show_with_readings_missing(linear_process, gaps):
    model, normal = linear_process
    values, rng = normal.copy(), np.random.default_rng(0)
    if gaps == "same tags":
        values[:, [0, 1, 7]] = np.nan
    elif gaps == "at random":
        values[rng.random(values.shape) < 0.2] = np.nan
    else:
        values[rng.random(len(values)) < 0.2] = np.nan
    assert flagged(model, values).mean() <= 0.01
    biased = changed(values[:400], slice(100, 400), 4, by=10 * NOISE)
    assert flagged(model, biased)[100:][~np.isnan(biased[100:, 4])].mean() > 0.95


def test_too_few_tags_are_unscored(linear_process):
    model, normal = linear_process
    values = changed(changed(normal[:20], 5, slice(0, 5), to=np.nan), 9, slice(0, 6), to=np.nan)
    scores = score(model, values)
    assert np.flatnonzero(scores.verdict == Verdict.unscored).tolist() == [9]
    assert scores.reason[9] == Reason.too_few_tags
    assert np.isnan(scores.values[9]).all() and np.isnan(scores.outputs[9]).all()


def test_a_long_gap_forgets_a_fault(linear_process):
    model, normal = linear_process
    values = changed(normal[:160], FAULT, 2, by=10)
    assert (score(model, values).verdict[140:150] > Verdict.normal).all()
    steps = np.where(np.arange(160) == 140, 500.0, 1.0)
    assert (score(model, values, steps).verdict[140:] == Verdict.normal).all()


def test_a_fault_that_no_linear_model_can_see(ring_model):
    rng = np.random.default_rng(3)
    normal, faulty = ring(rng, 2000), ring(rng, 500, radii=(0.6, np.sqrt(1.64)))
    assert flagged(ring_model, normal).mean() <= 0.01
    scores = score(ring_model, changed(faulty, slice(None), -1, to=np.nan))
    assert np.mean(scores.verdict > Verdict.normal) > 0.95
    assert np.mean(ring_model.explain(scores.evidence).share.argmax(axis=1) < 2) > 0.9
    assert np.std(score(ring_model, normal).outputs[:, 0] - normal[:, -1]) < 0.04


@pytest.mark.parametrize("tag", range(4))
def test_a_curved_process_stays_quiet_without_a_tag(ring_model, tag):
    values = changed(ring(np.random.default_rng(4), 2000), slice(None), tag, to=np.nan)
    assert flagged(ring_model, values).mean() <= 0.015


def test_scoring_does_not_import_scipy():
    code = "import sys, monitor.continuous.model; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
