"""Sort a block's samples into those that will be scored and those that are set aside."""

from dataclasses import astuple, dataclass, field, fields

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.engine.batches import Batch, Vessel
from monitor.engine.clock import NEVER, Clock
from monitor.engine.table import Records
from monitor.events import EndedBy
from monitor.samples import Samples
from monitor.scoring import Reason
from monitor.stats.runs import Runs

_CLOCK = [column.name for column in fields(Clock)]


@dataclass(frozen=True)
class Ending:
    row: int
    run: int
    batch: Batch
    by: EndedBy


@dataclass(frozen=True)
class Admission:
    """Rows are those of the block sorted into one run per unit."""

    reason: Ints  # (n,)
    elapsed: Ints  # (n,) since the sample before; 0 on the first of a unit or of a batch
    starts: dict[int, Batch] = field(default_factory=dict)  # by row
    endings: list[Ending] = field(default_factory=list)


def admit(runs: Runs, times: Ints, units: Records, horizon: int) -> Admission:
    """For continuous units. Advances the clocks in `units`."""
    admission, routine = _routine(runs, times, units, horizon)
    for run in _settle(runs, times, units, routine):
        clock = Clock(*units[_CLOCK][run].item())
        rows = slice(runs.first[run], runs.last[run] + 1)
        outcomes = [clock.admit(time, horizon) for time in times[rows].tolist()]
        admission.reason[rows], admission.elapsed[rows] = zip(*outcomes, strict=True)
        units[_CLOCK][run] = astuple(clock)
    return admission


def admit_batches(
    runs: Runs,
    samples: Samples,
    order: Ints,
    units: Records,
    vessels: list[Vessel],
    horizon: int,
    longest: int,
) -> Admission:
    """For batch units. Advances the clocks, and begins and finishes batches in `vessels`."""
    times = samples.times[order]
    ids = np.array(samples.batches or [None] * len(samples), dtype=object)[order]
    ends = np.zeros(runs.rows, dtype=bool) if samples.ends is None else samples.ends[order]
    running = [vessel.running for vessel in vessels]
    current = np.array([batch and batch.id for batch in running], dtype=object)
    room = np.array([longest - batch.samples if batch else 0 for batch in running])

    admission, routine = _routine(runs, times, units, horizon)
    routine &= (ids == current[runs.run]) & ~ends & (runs.rank < room[runs.run])
    for run in _settle(runs, times, units, routine):
        vessel, clock = vessels[run], Clock(*units[_CLOCK][run].item())
        left = room[run]
        for row in range(runs.first[run], runs.last[run] + 1):
            time, elapsed = int(times[row]), 0
            reason = vessel.place(ids[row], time, clock, horizon)
            belongs = not reason
            if reason is None:
                if vessel.running:
                    admission.endings.append(Ending(row, run, vessel.finish(), "next_batch"))
                vessel.begin(ids[row], time)
                assert vessel.running
                admission.starts[row] = vessel.running
                clock.restart(time)
                reason, left = Reason.none, longest
            elif belongs:
                reason, elapsed = clock.admit(time, horizon)
            if not reason:
                reason, left = Reason.none if left > 0 else Reason.batch_too_long, left - 1
            admission.reason[row], admission.elapsed[row] = reason, elapsed
            # A marker that repeats the last sample's time still ends the batch.
            if belongs and ends[row]:
                admission.endings.append(Ending(row, run, vessel.finish(), "end_marker"))
        units[_CLOCK][run] = astuple(clock)
    return admission


def _routine(runs: Runs, times: Ints, units: Records, horizon: int) -> tuple[Admission, Bools]:
    """Take every sample as following the one before, and mark those of which that is true."""
    elapsed = times - runs.shift(times, units["time"])
    routine = (elapsed > 0) & (elapsed <= horizon)
    routine[runs.first] &= units["pending"] == NEVER
    return Admission(np.zeros(runs.rows, dtype=np.int64), elapsed), routine


def _settle(runs: Runs, times: Ints, units: Records, routine: Bools) -> list[int]:
    """Advance the units that had only routine samples, and return the runs of the others."""
    settled = np.logical_and.reduceat(routine, runs.first)
    np.copyto(units["time"], times[runs.last], where=settled)
    unsettled: list[int] = (~settled).nonzero()[0].tolist()
    return unsettled
