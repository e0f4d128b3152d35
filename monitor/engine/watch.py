"""One block of one route's samples, from arrival to scores and events."""

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.batch.model import BatchModel
from monitor.engine.admission import Admission, admit, admit_batches
from monitor.engine.batches import BUFFER_FACTOR, Batch, pack
from monitor.engine.block import Block
from monitor.engine.checks import check_data
from monitor.engine.delays import signals
from monitor.engine.result import Result, spread
from monitor.engine.table import Records
from monitor.engine.timeline import Timeline
from monitor.engine.units import LATEST, Units
from monitor.samples import Samples, periods
from monitor.scoring import Inputs, Reason, Scores, Verdict
from monitor.stats.runs import Runs


def watch(units: Units, samples: Samples, now: float) -> Result:
    route = units.route
    verdict = np.zeros(len(samples), dtype=np.int64)
    reason = np.full(len(samples), Reason.too_many_units, dtype=np.int64)
    alarm = np.zeros(len(samples), dtype=bool)

    # 1. Sort the samples into one run per unit.
    slot_of = units.find(samples.units)
    order = slot_of.argsort(kind="stable")[np.count_nonzero(slot_of < 0) :]
    if not len(order):
        return Result(route, samples, [], verdict, reason, alarm, order, order, units.no_scores)
    runs = Runs.of_equal(slot_of[order])
    slots = slot_of[order[runs.first]]
    facts, times = units.facts.take(slots), samples.times[order]

    # 2. Set aside those that are out of order, or belong to no batch.
    horizon, carried = route.fitted.profile.horizon, []
    if isinstance(route.model, BatchModel):
        vessels = [units.vessels[slot] for slot in slots.tolist()]
        carried = [vessel.running for vessel in vessels]
        longest = BUFFER_FACTOR * route.model.longest
        admission = admit_batches(runs, samples, order, facts, vessels, horizon, longest)
    else:
        admission = admit(runs, times, facts, horizon)
    for ending in admission.endings:
        ending.batch.final = units.memory.take(slots[[ending.run]])
    reason[order] = admission.reason

    # 3. Score and check the rest.
    timeline = Timeline(units, runs, slots, facts, times)
    (admitted,) = (admission.reason == 0).nonzero()
    rows, scores = order[admitted], units.no_scores
    if len(admitted):
        block, owners = _block(units, samples, runs, slots, facts, admission, admitted, rows)
        batches: list[Batch] = []
        if carried:
            firsts = zip(admitted[block.runs.first].tolist(), owners.tolist(), strict=True)
            batches = [b for row, run in firsts if (b := admission.starts.get(row, carried[run]))]
        phases = samples.phases and [samples.phases[row] for row in rows.tolist()]
        scores = _score(units, block, batches, phases)
        verdict[rows], reason[rows] = scores.verdict, scores.reason
        found = signals(route, block, scores, check_data(route, block, scores))
        timeline.add(block, admitted, found, batches)
        _remember(units, block, scores, slots[owners], batches, phases)

    # 4. Raise and clear alarms, and end batches, in the order of each unit's samples.
    events, alarm[order] = timeline.play(admission.endings)

    latest = order[runs.last]
    facts["verdict"], facts["reason"] = verdict[latest], reason[latest]
    facts["latest_time"], facts["heard"], facts["changed"] = times[runs.last], now, 1
    units.facts.put(slots, facts)
    elapsed = admission.elapsed[admitted]
    return Result(route, samples, events, verdict, reason, alarm, rows, elapsed, scores)


def _block(
    units: Units,
    samples: Samples,
    runs: Runs,
    slots: Ints,
    facts: Records,
    admission: Admission,
    admitted: Ints,
    rows: Ints,
) -> tuple[Block, Ints]:
    """The admitted samples, and the unit's run that each of their runs comes from."""
    route = units.route
    values, elapsed = samples.values[rows], admission.elapsed[admitted]
    parts, owners = runs, np.arange(len(runs))
    if len(admitted) < runs.rows:
        parts, owners = runs.subset(admission.reason == 0)

    stopped = np.zeros(len(rows), dtype=bool)
    if route.running:
        before = facts["stopped"][owners]
        state = route.running.stopped(values[:, [route.tags.index(route.running.tag)]])
        state = parts.hold(state, before[:, None])[:, 0]
        stopped, facts["stopped"][owners] = state > 0, state[parts.last]
        if not route.fitted.is_batch:
            elapsed[parts.shift(state, before) > 0] = 0

    if not admission.starts:
        memory = units.memory.take(slots[owners])
    else:
        new_batch = np.isin(admitted, list(admission.starts))
        parts = Runs.starting((parts.rank == 0) | new_batch)
        owners = runs.run[admitted[parts.first]]
        memory = units.memory.take(slots[owners])
        memory[new_batch[parts.first]] = units.memory.blank
    return Block(parts, rows, samples.times[rows], elapsed, values, stopped, memory), owners


def _score(
    units: Units, block: Block, batches: list[Batch], phases: list[str | None] | None
) -> Scores:
    """The model's scores. It never sees the samples of a stopped unit."""
    model, state = units.route.model, block.memory["state"]
    values = block.values[:, : len(model.tags)]
    steps: Floats = np.where(block.elapsed > 0, periods(block.elapsed, units.route.period), np.inf)
    unannounced: Bools = np.array([batch.unannounced for batch in batches], dtype=bool)
    if not block.stopped.any():
        inputs = Inputs(block.runs, values, steps, phases, unannounced if batches else None)
        return model.score(inputs, state)

    live, scores = np.flatnonzero(~block.stopped), units.no_scores
    if len(live):
        runs, kept = block.runs.subset(~block.stopped)
        phases = phases and [phases[row] for row in live.tolist()]
        inputs = Inputs(
            runs, values[live], steps[live], phases, unannounced[kept] if batches else None
        )
        advanced = state[kept]
        scores = model.score(inputs, advanced)
        state[kept] = advanced
    size = block.runs.rows
    codes = np.tile([[Verdict.unscored], [Reason.not_running], [0]], size)
    codes[:, live] = scores.verdict, scores.reason, scores.cause
    numbers = {name: spread(getattr(scores, name), live, size) for name in LATEST}
    return Scores(verdict=codes[0], reason=codes[1], cause=codes[2], **numbers)


def _remember(
    units: Units,
    block: Block,
    scores: Scores,
    slots: Ints,
    batches: list[Batch],
    phases: list[str | None] | None,
) -> None:
    """Keep each run's memory and last scores, and its samples or its trend."""
    runs, memory = block.runs, block.memory
    scored = np.where(scores.verdict != Verdict.unscored, np.arange(runs.rows), -1)
    last = np.maximum.reduceat(scored, runs.first)
    (found,) = (last >= 0).nonzero()
    last = last[found]
    for name in LATEST:
        memory[name][found] = getattr(scores, name)[last]
    memory["readings"][found] = block.values[last, : len(units.route.model.tags)]

    if not batches:
        units.memory.put(slots, memory)
        units.trends.add(slots, block, scores)
        return

    packed = pack(block.times, block.values)
    width, phases = len(packed) // runs.rows, phases or [None] * runs.rows
    counts = np.add.reduceat(scored >= 0, runs.first, dtype=np.int64)
    spans = np.column_stack([runs.first, runs.last + 1, block.times[runs.last], counts]).tolist()
    for run, (batch, (start, stop, time, count)) in enumerate(zip(batches, spans, strict=True)):
        batch.buffer += packed[start * width : stop * width]
        batch.phases += phases[start:stop]
        batch.end = time
        batch.scored += count
        if batch.final is not None:
            batch.final = memory[run : run + 1]
    newest = np.diff(slots, append=-1) != 0
    units.memory.put(slots[newest], memory if newest.all() else memory[newest])
