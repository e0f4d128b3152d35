import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitor.stats.runs import Runs
from monitor.stats.scans import running_peak


@given(st.lists(st.integers(1, 20), min_size=1, max_size=5))
def test_running_peak_is_that_of_each_run_alone(lengths):
    runs, rng = Runs(np.array(lengths)), np.random.default_rng(lengths)
    values, carried = rng.normal(size=(runs.rows, 2)), rng.normal(size=(len(runs), 2))
    parts = zip(np.split(values, runs.first[1:]), carried, strict=True)
    wanted = np.vstack([np.maximum(np.maximum.accumulate(part), start) for part, start in parts])
    np.testing.assert_array_equal(running_peak(runs, values, carried), wanted)
    np.testing.assert_array_equal(carried, wanted[runs.last])
