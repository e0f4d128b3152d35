"""Put a block's signals, stops and batch endings in order, and turn them into events."""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Bools, Ints
from monitor.engine.admission import Ending
from monitor.engine.batches import Batch
from monitor.engine.block import Block
from monitor.engine.delays import Clear, Raise
from monitor.engine.summaries import final_scores, summarise
from monitor.engine.table import Records
from monitor.engine.units import KINDS, Units
from monitor.events import Event
from monitor.stats.runs import Runs

# The order of what happens on one sample.
_BEFORE, _ON, _AFTER = range(3)


@dataclass(frozen=True)
class _Step:
    row: int
    moment: int
    what: Raise | Clear | Ending | None  # None: the unit stopped
    batch: Batch | None = None


class Timeline:
    """Rows are those of the block sorted into one run per unit."""

    def __init__(self, units: Units, runs: Runs, slots: Ints, facts: Records, times: Ints) -> None:
        self._units, self._runs, self._slots = units, runs, slots
        self._facts, self._times = facts, times
        self._steps: list[_Step] = []

    def add(
        self, block: Block, rows: Ints, signals: list[Raise | Clear], batches: list[Batch]
    ) -> None:
        """`rows` says where each of the block's samples stands."""
        for signal in signals:
            batch = batches[block.runs.run[signal.row]] if batches else None
            self._steps.append(_Step(int(rows[signal.row]), _ON, signal, batch))
        if self._units.route.running:
            stops = block.stopped & ~block.runs.shift(
                block.stopped, np.zeros(len(block.runs), bool)
            )
            self._steps += [_Step(row, _ON, None) for row in rows[stops].tolist()]

    def play(self, endings: list[Ending]) -> tuple[list[Event], Bools]:
        """The events, and whether a process alarm stands on each row."""
        units, runs, facts = self._units, self._runs, self._facts
        for ending in endings:
            moment = _BEFORE if ending.by == "next_batch" else _AFTER
            self._steps.append(_Step(ending.row, moment, ending))
        if not self._steps:
            return [], facts["alarmed"][runs.run] > 0

        events: list[Event] = []
        alarmed = np.full((runs.rows, 1), np.nan)  # after each row on which it may have changed
        to_the_end = []  # last rows of batches that ended in alarm
        for step in sorted(self._steps, key=lambda step: (step.row, step.moment)):
            run, time = runs.run[step.row], int(self._times[step.row])
            unit = units.names[self._slots[run]]
            if step.what is None:
                events += units.alarms.clear_all(unit, time, "the unit stopped")
            elif isinstance(step.what, Ending):
                if step.moment == _AFTER and units.alarms.in_alarm(unit):
                    to_the_end.append(step.row)
                events += units.alarms.clear_all(unit, time, "the batch ended")
                ended, route = step.what.batch, units.route
                final = final_scores(route.model, ended)
                events.append(summarise(unit, route.name, ended, step.what.by, final))
            else:
                batch = step.batch
                for alarm in units.alarms.apply(step.what, unit, time, batch.id if batch else None):
                    events.append(alarm)
                    facts["raised"][run, KINDS.index(alarm.kind)] += alarm.state == "raised"
                    if batch and alarm.kind == "batch":
                        batch.first_alarm = batch.first_alarm or alarm.time
            alarmed[step.row] = units.alarms.in_alarm(unit)

        standing = runs.hold(alarmed, facts["alarmed"][:, None])[:, 0]
        facts["alarmed"] = standing[runs.last]
        standing[to_the_end] = 1
        return events, standing > 0
