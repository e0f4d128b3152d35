"""The admitted samples of a block, as the model, the checks and the alarms all see them."""

from dataclasses import dataclass

from monitor.arrays import Bools, Floats, Ints
from monitor.engine.table import Records
from monitor.stats.runs import Runs


@dataclass(frozen=True)
class Block:
    """n samples in U runs: one per continuous unit, or one per batch."""

    runs: Runs
    rows: Ints  # (n,) where each sample stood in the input
    times: Ints  # (n,)
    elapsed: Ints  # (n,) since the sample before; 0 where there was none to go by
    values: Floats  # (n, the route's tags)
    stopped: Bools  # (n,) the running condition does not hold
    memory: Records  # (U,) advanced in place
