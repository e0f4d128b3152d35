"""Predictions, readings, and what makes a fault KPI-related."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from monitor.scoring import Verdict
from monitor.times import MINUTE
from tests.support.processes import autoregressive, changed, fit, flagged, linear, score, told

FAULT = slice(100, 200)


@pytest.fixture(scope="module")
def two_causes():
    """x0 and x1 follow the cause that drives the KPI, and x2 and x3 another."""
    rng = np.random.default_rng(0)
    causes = autoregressive(rng, 1400, 2, 0.7)
    return causes[:, [0, 0, 1, 1, 0]] + 0.1 * rng.standard_normal((1400, 5))


def verdicts(model, values, columns, by):
    faulty = changed(values[1000:1200], FAULT, columns, by=by)
    return score(model, faulty).verdict[FAULT][5:]


@pytest.mark.parametrize("method", ["mkcca", "kpi-kcca"])
def test_only_a_fault_that_moves_the_kpi_is_related(two_causes, method):
    model = fit(two_causes[:1000], method=method)
    unread = changed(two_causes, slice(None), -1, to=np.nan)
    assert np.mean(verdicts(model, unread, [0, 1], 8) == Verdict.kpi_related) > 0.95
    assert np.mean(verdicts(model, unread, [2, 3], 8) == Verdict.kpi_unrelated) > 0.95


def test_a_reading_overrules_a_prediction_from_a_bad_sensor(two_causes):
    model = fit(two_causes[:1000])
    assert np.mean(verdicts(model, two_causes, 0, 20) == Verdict.kpi_unrelated) > 0.95


@pytest.mark.parametrize(
    ("options", "up", "down"),
    [
        ({"tolerances": {"x4": 15.0}}, "kpi_unrelated", "kpi_unrelated"),
        ({"tolerances": {"x4": 4.0}}, "kpi_related", "kpi_related"),
        ({"specifications": {"x4": (-np.inf, 4.0)}}, "kpi_related", "kpi_unrelated"),
    ],
)
def test_the_user_says_what_matters(two_causes, options, up, down):
    model = fit(two_causes[:1000], **options)
    assert np.mean(verdicts(model, two_causes, [0, 1, 4], 8) == Verdict[up]) > 0.95
    assert np.mean(verdicts(model, two_causes, [0, 1, 4], -8) == Verdict[down]) > 0.95


@pytest.mark.parametrize("hidden", [[], [0, 1, 2, 3]])
def test_the_interval_holds_95_percent_of_readings(linear_process, hidden):
    model, normal = linear_process
    outputs = score(model, changed(normal, slice(None), hidden, to=np.nan)).outputs
    assert 0.93 < np.mean((outputs[:, 1] < normal[:, -1]) & (normal[:, -1] < outputs[:, 2])) < 0.98


@pytest.mark.parametrize("logging", ["every row", "rare", "held"])
def test_a_step_in_the_reading_alone_is_related_and_stays_so_between_readings(logging):
    values = changed(linear(np.random.default_rng(0), 2600), slice(2400, None), -1, by=1.5)
    read = np.arange(2600) % (1 if logging == "every row" else 20) == 0
    values[~read, -1] = np.nan
    if logging == "held":
        values[:, -1] = np.repeat(values[read, -1], 20)
    model = fit(values[:2000])
    scores = score(model, values[2000:])
    given = ~np.isnan(scores.values[:, model.statistics.index("spe_related")])
    assert_array_equal(given[1:], read[2001:])
    assert np.mean(scores.verdict[:400] != Verdict.normal) < 0.02
    assert np.mean(scores.verdict[405:] == Verdict.kpi_related) > 0.95
    assert np.mean(model.explain(scores.evidence[405:]).share[:, -1] == 1) > 0.95


def test_a_bad_reading_expires(linear_process):
    model, normal = linear_process
    values = changed(changed(normal[:100], 50, -1, by=5), slice(51, None), -1, to=np.nan)
    assert flagged(model, values)[50] and not flagged(model, values)[55:].any()


@pytest.mark.parametrize(("dead_time", "stated"), [(12, False), (150, True)])
def test_late_readings_meet_the_samples_that_made_them(dead_time, stated):
    values = linear(np.random.default_rng(0), 3000)
    on_time, values[:, -1] = values[:, -1].copy(), np.roll(values[:, -1], dead_time)
    values[np.arange(3000) % 5 > 0, -1] = np.nan
    model = fit(values[:2000], dead_times={"x10": dead_time * MINUTE} if stated else {})
    assert model.detector.kpis.dead_times.tolist() == [dead_time]
    scores = score(model, values[2000:])
    assert np.std(scores.outputs[:, 0] - on_time[2000:]) < 0.3
    assert np.nanmean(scores.values[:, 1]) < 1.5


def test_a_sluggish_kpi_is_followed_with_its_lag():
    values = linear(np.random.default_rng(0), 2000, memory=0.5)
    values[:, -1] = lfilter([0.15], [1, -0.85], values[:, -1] - 50)
    model = fit(values[:1200])
    assert_allclose(model.detector.kpis.decays, 0.85, atol=0.04)
    scores = score(model, values[1200:])
    assert np.std(scores.outputs[20:, 0] - values[1220:, -1]) < 0.25 * values[:, -1].std()
    assert (scores.verdict[:20] == Verdict.normal).all()


def test_a_kpi_that_cannot_be_predicted_is_said_to_be(linear_process):
    model, normal = linear_process
    noise = np.random.default_rng(0).standard_normal(600)
    hopeless = fit(changed(normal[:600], slice(None), -1, to=noise))
    assert "x10 cannot be predicted" in told(hopeless)
    assert not hopeless.detector.kpis.dead_times.any()
    assert "cannot be predicted" not in told(model)


def test_kpis_read_on_different_rows_and_a_twin(two_causes):
    values = two_causes[:, [0, 1, 2, 4, 4, 3]].copy()
    values[::2, 3:5], values[1::2, 5] = np.nan, np.nan
    model = fit(values[:1000], kpis=3, method="kpi-kcca")
    predicted = score(model, values[1000:]).outputs[:, ::3]
    assert np.std(predicted - two_causes[1000:, [4, 4, 3]], axis=0).max() < 0.2


def test_with_no_kpi_it_is_a_plain_fault_detector(two_causes):
    model = fit(two_causes[:1000], kpis=0)
    assert model.outputs == () and "kpi_shift" not in model.statistics
    assert (verdicts(model, two_causes, 0, 5) == Verdict.kpi_unrelated).all()
