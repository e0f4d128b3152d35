"""Units that change hands: restored under the same model or another, or given up."""

from dataclasses import replace

import numpy as np

from monitor.engine.alarms import cleared
from monitor.engine.clock import NEVER
from monitor.engine.delays import delays
from monitor.engine.snapshot import SavedUnit
from monitor.engine.summaries import summarise
from monitor.engine.units import KINDS, Units, blank_facts
from monitor.engine.watch import watch
from monitor.events import Alarm, Event
from monitor.samples import Samples

RESCORED_TOGETHER = 100  # batches


def restore_units(units: Units, saved_units: list[SavedUnit], now: float) -> list[Event]:
    route = units.route
    units.add([saved.name for saved in saved_units])
    events: list[Event] = []
    buffers: list[Samples] = []
    for slot, saved in enumerate(saved_units):
        units.facts.load(slot, saved.facts)
        same_model = (saved.model, saved.fingerprint) == (route.name, route.fitted.fingerprint)
        if same_model and (saved.vessel is None or saved.tags == route.tags):
            units.memory.load(slot, saved.memory)
            units.alarms.load(saved.name, saved.alarms)
            if saved.vessel:
                units.vessels[slot] = saved.vessel
            continue

        units.facts.records["alarmed"][slot] = 0
        if saved.vessel and route.fitted.is_batch:
            units.vessels[slot] = replace(saved.vessel, running=None)
            if batch := saved.vessel.running:
                buffers.append(batch.buffered(saved.name, saved.tags).select(route.tags))
            saved = replace(saved, vessel=None)
        events += retire_unit(saved, "the model was replaced")

    facts, memory = units.facts.records, units.memory.records
    facts["heard"] = now
    if not route.running:
        facts["stopped"] = 0
    # A delay may have been shortened to below a count, which would then never signal.
    memory["counts"] = np.minimum(memory["counts"], delays(route) - 1)
    for start in range(0, len(buffers), RESCORED_TOGETHER):
        events += _rescore(units, buffers[start : start + RESCORED_TOGETHER], now)
    return events


def retire_unit(saved: SavedUnit, why: str) -> list[Event]:
    """Close all that a model which no longer watches the unit left open."""
    facts = blank_facts()
    facts.grow(1)
    facts.load(0, saved.facts)
    time = int(facts.records["latest_time"][0])
    events: list[Event] = [cleared(alarm, time, why) for alarm in saved.alarms.values()]
    if saved.vessel and saved.vessel.running:
        events.append(summarise(saved.name, saved.model, saved.vessel.running, "abandoned", {}))
    return events


def release_units(units: Units, names: list[str]) -> list[Event]:
    events: list[Event] = []
    for name in names:
        slot = units.slots[name]
        time = units.facts.records["latest_time"][slot]
        events += units.alarms.clear_all(name, time, "the unit moved to another partition")
        if units.vessels and (batch := units.vessels[slot].running):
            events.append(summarise(name, units.route.name, batch, "abandoned", {}))
    return events


def _rescore(units: Units, buffers: list[Samples], now: float) -> list[Alarm]:
    """Run buffers through the new model. Only the alarms that still stand are news."""
    names = [buffer.units[0] for buffer in buffers]
    slots, facts = units.find(names), units.facts.records
    raised = facts["raised"][slots]
    facts["time"][slots] = NEVER  # or a batch whose id was used before would look late
    watch(units, Samples.join(buffers), now)
    facts["raised"][slots] = raised
    standing = [alarm for name in names for alarm in units.alarms.of(name).values()]
    for alarm in standing:
        facts["raised"][units.slots[alarm.unit], KINDS.index(alarm.kind)] += 1
    return standing
