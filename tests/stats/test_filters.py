import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from monitor.stats.filters import accumulate, delay, lagged_mean, windows
from monitor.stats.runs import Runs

LENGTHS = st.lists(st.sampled_from([1, 1, 2, 3, 5, 33, 70, 1100]), min_size=1, max_size=6)


def laid_out(lengths, carried_size):
    rng, runs = np.random.default_rng(0), Runs(np.array(lengths))
    carried = rng.standard_normal((len(lengths), carried_size))
    parts = [slice(first, last + 1) for first, last in zip(runs.first, runs.last, strict=True)]
    return runs, rng.standard_normal((runs.rows, 2)), carried, parts


@given(LENGTHS)
@example([30, 1, 29, 7, 30] * 30)
def test_accumulate_is_a_first_order_filter_on_each_run(lengths):
    runs, values, before, parts = laid_out(lengths, 2)
    carried = before.copy()
    sums = accumulate(runs, values.copy(), 0.9, carried)
    for run, rows in enumerate(parts):
        expected = lfilter([1], [1, -0.9], values[rows], axis=0, zi=0.9 * before[[run]])[0]
        assert_allclose(sums[rows], expected, atol=1e-12)
        assert_allclose(carried[run], expected[-1], atol=1e-12)


@given(LENGTHS)
def test_windows_hold_each_rows_predecessors(lengths):
    runs, values, before, parts = laid_out(lengths, 4)
    carried = before.copy()
    window = windows(runs, values, carried)
    for run, rows in enumerate(parts):
        stream = np.vstack([before[run].reshape(2, 2)[::-1], values[rows]])
        assert_array_equal(window[rows], np.hstack([stream[2:], stream[1:-1], stream[:-2]]))
        assert_array_equal(carried[run], stream[:-3:-1].ravel())


@given(LENGTHS, st.sampled_from([1, 4]))
def test_delay_counts_periods_and_not_rows(lengths, longest_step):
    runs, values, before, parts = laid_out(lengths, 6)
    steps = np.random.default_rng(1).integers(1, longest_step + 1, runs.rows)
    carried = before.copy()
    delayed = delay(runs, values, steps, carried)
    for run, rows in enumerate(parts):
        times = np.cumsum(steps[rows])
        at = dict(
            zip([0, -1, -2, *times], [*before[run].reshape(3, 2), *values[rows]], strict=True)
        )
        assert_array_equal(delayed[rows], [at.get(time - 3, [np.nan] * 2) for time in times])
        kept = [at.get(times[-1] - back, [np.nan] * 2) for back in range(3)]
        assert_array_equal(carried[run], np.ravel(kept))


def test_a_lagged_mean_starts_at_its_first_value_and_skips_what_is_not_given():
    values = np.array([[4.0], [np.nan], [1.0]])
    runs, carried = Runs(np.array([3])), np.zeros((1, 2))
    means, full = lagged_mean(runs, values, ~np.isnan(values[:, 0]), 0.5, carried)
    assert_allclose(means[:, 0], [4, 4, (4 / 4 + 1) / (1 / 4 + 1)])
    assert_allclose(full, [0.5, 0.25, 0.625])
