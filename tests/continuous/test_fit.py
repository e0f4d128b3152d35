"""The false-alarm rate on unseen data, whatever the history is like, and without going deaf."""

import numpy as np
import pytest

from monitor.continuous.fit import ContinuousOptions, fit_continuous
from monitor.errors import InputError
from monitor.times import MINUTE
from tests.support.processes import (
    NOISE,
    autoregressive,
    changed,
    fit,
    flagged,
    history_of,
    linear,
    told,
)

ROWS, UNSEEN = 1000, 2000
ALL = slice(None)


def walks(rng, rows):
    steps = 0.2 * rng.standard_normal((rows, 3))
    return changed(linear(rng, rows), ALL, slice(1, 4), by=np.cumsum(steps, axis=0))


def modes(rng, rows, stay):
    return linear(rng, rows) + 6 * rng.standard_normal((3, 11))[np.arange(rows) // stay % 3]


def awkward(rng, rows):
    """Rounded, duplicated, calculated, held, set-point and switch tags."""
    values = linear(rng, rows, tags=12)
    values[:, 1] = np.round(values[:, 1] / 4)
    values[:, 2], values[:, 4] = values[:, 3], values[:, 5] + values[:, 6]
    values[:, 7] = np.repeat(values[::10, 7], 10)
    values[:, 8] = np.repeat(rng.integers(0, 4, rows), 100)[:rows]
    values[:, 9] = rng.random(rows) < 0.01
    return values


def patchy(rng, rows):
    values = linear(rng, rows)
    values[rng.random(values.shape) < np.where(np.arange(11) == 3, 0.7, 0.1)] = np.nan
    values[:, 0] = np.where(np.isnan(values[:, 0]), np.roll(values[:, 0], 1), values[:, 0])
    return values


def curved(rng, rows):
    a, b = autoregressive(rng, rows, 2, 0.7).T
    tags = [a, a, np.tanh(2 * a), b, np.sin(a + b), np.exp(b / 2), np.tanh(a) * b]
    return np.column_stack(tags) + 0.05 * rng.standard_normal((rows, 7))


PROCESSES = {
    "independent rows": lambda rng, rows: linear(rng, rows, memory=0),
    "heavy tails": lambda rng, rows: linear(rng, rows, noise=lambda s: rng.standard_t(4, s) / 1.4),
    "random walks": walks,
    "a trend": lambda rng, rows: changed(linear(rng, rows), ALL, 1, by=0.005 * np.arange(rows)),
    "three long modes": lambda rng, rows: modes(rng, rows, 334),
    "frequent modes": lambda rng, rows: modes(rng, rows, 70),
    "awkward tags": awkward,
    "missing readings": patchy,
    "curved": curved,
}


def detection(model, normal):
    """Of an offset of 8 times the noise, in the first tag."""
    during = (np.arange(len(normal)) % 200 >= 150) & ~np.isnan(normal[:, 0])
    return flagged(model, changed(normal, during, 0, by=8 * NOISE))[during].mean()


@pytest.mark.parametrize("kind", PROCESSES)
def test_the_rate_holds_and_faults_are_seen(kind):
    rates = []
    for seed in range(2):
        values = PROCESSES[kind](np.random.default_rng(seed), ROWS + UNSEEN)
        model = fit(values[:ROWS])
        rates.append(flagged(model, values[ROWS:]).mean())
        assert detection(model, values[ROWS:]) > 0.9
    assert np.mean(rates) <= 0.01


@pytest.mark.parametrize("rate", [0.001, 0.05])
def test_the_stated_rate_sets_the_limits(rate):
    values = linear(np.random.default_rng(0), 33_000, memory=0.5)
    model = fit(values[:3000], false_alarm_rate=rate)
    assert rate / 10 < flagged(model, values[3000:]).mean() <= rate


@pytest.mark.parametrize(
    ("rows", "columns", "change", "said"),
    [
        (slice(200, 600), ALL, {"to": 0.0}, "shutdown, set aside"),
        (slice(200, 240), ALL, {"to": 0.0}, "shutdown, set aside"),
        (slice(200, 400), slice(0, 4), {"to": 0.0}, "shutdown, set aside"),
        (np.arange(ROWS) % 300 >= 265, 4, {"by": 16.0}, "upset, set aside x4"),
        (slice(500, 560), [0, 4], {"by": 4.0}, "upset, set aside x"),
        (slice(500, 540), -1, {"by": 8.0}, "upset, set aside x10"),
        ([17, 333, 800, 801], 0, {"to": -9999.0}, "wild reading, set aside x0"),
    ],
)
def test_a_dirty_history_is_as_good_as_a_clean_one(linear_process, rows, columns, change, said):
    _, normal = linear_process
    clean, dirty = fit(normal[:ROWS]), fit(changed(normal[:ROWS], rows, columns, **change))
    assert said in told(dirty) and "set aside 0." in told(clean)
    assert (dirty.detectable < 1.6 * clean.detectable).all()
    assert np.ptp(dirty.kpi_bounds) < 1.2 * np.ptp(clean.kpi_bounds)
    assert flagged(dirty, normal[ROWS:]).mean() <= 0.015


def test_an_upset_within_a_mode_is_set_aside_and_the_mode_is_kept():
    values = modes(np.random.default_rng(0), 3000, 500)
    model = fit(changed(values[:1500], slice(1200, 1250), [0, 4], by=5))
    assert "upset, set aside" in told(model)
    assert flagged(model, values[1500:]).mean() <= 0.01


@pytest.mark.parametrize("seed", range(2))
def test_a_fault_between_two_modes_or_beyond_them_is_seen(seed):
    rng = np.random.default_rng(seed)
    normal, apart = linear(rng, 2500), 8 * rng.standard_normal(11)
    values = normal + np.arange(2500)[:, None] // 250 % 2 * apart
    model = fit(values[:ROWS])
    assert flagged(model, values[ROWS:]).mean() <= 0.015
    for way in (0.5, 2):
        assert flagged(model, normal[ROWS : ROWS + 200] + way * apart).mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_drift_that_was_still_small_in_training_is_no_fault_later(seed):
    normal = linear(np.random.default_rng(seed), ROWS + UNSEEN)
    values = changed(normal, ALL, 1, by=4e-4 * np.arange(len(normal)))
    model = fit(values[:ROWS], kpis=0)
    assert flagged(model, values[ROWS:]).mean() <= 0.02
    assert detection(model, values[ROWS:]) > 0.9


def test_several_faint_walks_are_no_fault_later():
    rates = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        steps = NOISE / 20 * rng.standard_normal((ROWS + UNSEEN, 4))
        values = changed(linear(rng, len(steps), tags=15), ALL, slice(1, 5), by=steps.cumsum(0))
        model = fit(values[:ROWS], kpis=0)
        rates.append(flagged(model, values[ROWS:]).mean())
        assert detection(model, values[ROWS:]) > 0.9 and "May be drifting" in told(model)
    assert np.mean(rates) <= 0.015


def test_tags_that_wander_together_are_still_held_to_each_other():
    rng = np.random.default_rng(0)
    walk = np.cumsum(rng.standard_normal((2000, 1)), axis=0) * 0.3
    values = changed(linear(rng, 2000), ALL, slice(0, 3), by=walk)
    model = fit(values[:ROWS])
    assert "Slow to show their range" in told(model)
    assert flagged(model, values[ROWS:]).mean() <= 0.01
    assert detection(model, values[ROWS:]) > 0.9


def test_several_units_with_gaps_in_one_history(linear_process):
    _, normal = linear_process
    rows = np.flatnonzero(np.random.default_rng(0).random(1200) > 0.1)
    units = [f"unit-{row // 300}" for row in rows]
    history = history_of(normal[rows], units=units, times=rows % 300 * MINUTE)
    model = fit_continuous(history, ContinuousOptions(kpis=("x10",)))
    assert model.detector.dynamics.lags > 0
    assert flagged(model, normal[1200:]).mean() <= 0.01
    assert detection(model, normal[1200:]) > 0.9


def test_an_irregular_table_is_judged_row_by_row(linear_process):
    _, normal = linear_process
    model = fit(normal[:ROWS], regular=False)
    assert not {"innovation", "shift", "unrest"} & set(model.statistics)
    assert flagged(model, normal[ROWS:]).mean() <= 0.01
    assert detection(model, normal[ROWS:]) > 0.75


def test_more_tags_than_rows_fit_with_a_warning():
    values = linear(np.random.default_rng(0), 1100, tags=150, memory=0.3)
    model = fit(values[:100])
    assert "100 rows are too few for 150 tags" in told(model)
    assert flagged(model, values[100:]).mean() <= 0.02
    assert flagged(model, changed(values[100:], ALL, 0, by=30 * NOISE)).mean() > 0.95


def test_too_many_tags_are_refused_with_the_cure():
    with pytest.raises(InputError, match=r"1,001 moving tags .* --tags"):
        fit(np.random.default_rng(0).standard_normal((30, 1002)))


def test_constant_and_nearly_empty_tags_are_left_out(linear_process):
    _, normal = linear_process
    model = fit(changed(changed(normal[:400], ALL, 1, to=7.5), slice(20, None), 2, to=np.nan))
    assert model.constants == {"x1": 7.5} and not {"x1", "x2"} & set(model.tags)
    assert "too few readings: x2" in told(model)


@pytest.mark.parametrize(
    ("rows", "columns", "value", "message"),
    [
        (slice(10, None), ALL, np.nan, "10 usable rows are too few"),
        (ALL, slice(0, 10), 1.0, "nothing to monitor"),
        (ALL, -1, 1.0, "KPI x10 never moves"),
        (slice(3, None), -1, np.nan, "KPI x10 has 3 readings"),
    ],
)
def test_hopeless_data_get_a_clear_error(linear_process, rows, columns, value, message):
    with pytest.raises(InputError, match=message):
        fit(changed(linear_process[1][:200], rows, columns, to=value))
