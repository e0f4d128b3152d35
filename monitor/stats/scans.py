"""The running maximum along runs, in log2(longest run) passes and with no loop over rows."""

import numpy as np

from monitor.arrays import Floats
from monitor.stats.runs import Runs


def running_peak(runs: Runs, values: Floats, carried: Floats) -> Floats:
    """The largest value so far, (n, c). `values` are overwritten, and `carried` is updated."""
    if runs.rows == len(runs):
        carried[:] = np.maximum(values, carried, out=values)
        return values
    values[runs.first] = np.maximum(values[runs.first], carried)
    for power in range(int(runs.lengths.max() - 1).bit_length()):
        reach = 1 << power
        earlier = np.where(runs.rank[reach:, None] >= reach, values[:-reach], -np.inf)
        np.maximum(values[reach:], earlier, out=values[reach:])
    carried[:] = values[runs.last]
    return values
