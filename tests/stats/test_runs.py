import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitor.stats.runs import Runs

layouts = given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(0, 1000))


def each_row(lengths):
    return [(run, rank) for run, length in enumerate(lengths) for rank in range(length)]


@layouts
def test_count_equals_a_plain_loop(lengths, seed):
    rng = np.random.default_rng(seed)
    add, reset = rng.random((2, sum(lengths), 3)) < [[[0.6]], [[0.2]]]
    carried = rng.integers(0, 50, (len(lengths), 3))
    count, expected = carried.copy(), []
    for row, (run, _) in enumerate(each_row(lengths)):
        count[run] = np.where(reset[row], 0, count[run] + add[row])
        expected.append(count[run].copy())
    assert np.array_equal(Runs(np.array(lengths)).count(add, reset, carried), expected)


@layouts
def test_hold_and_shift_never_cross_into_another_run(lengths, seed):
    rng = np.random.default_rng(seed)
    values = rng.choice([np.nan, 1.0, 2.0, 3.0], (sum(lengths), 2))
    carried = rng.choice([np.nan, 7.0, 8.0], (len(lengths), 2))
    last, before, held = carried.copy(), [], []
    for row, (run, _) in enumerate(each_row(lengths)):
        before.append(last[run].copy())
        last[run] = np.where(np.isnan(values[row]), last[run], values[row])
        held.append(last[run].copy())
    runs = Runs(np.array(lengths))
    np.testing.assert_array_equal(runs.hold(values, carried), held)
    np.testing.assert_array_equal(runs.shift(np.array(held), carried), before)


@layouts
def test_waves_visit_every_row_once_and_in_order(lengths, _):
    seen = {
        int(row): (int(run), rank)
        for rank, wave in enumerate(Runs(np.array(lengths)).waves())
        for run, row in zip(*wave, strict=True)
    }
    assert seen == dict(enumerate(each_row(lengths)))
