"""Faults of the data and not of the process. They raise `data` alarms and change no verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from monitor.arrays import Bools, Floats
from monitor.engine.block import Block
from monitor.engine.findings import MOST_CONTRIBUTORS, Finding, reading
from monitor.engine.routes import Route
from monitor.events import Contributor
from monitor.scoring import Reason, Scores
from monitor.times import SECOND, duration

# Samples in a row that raise each alarm. The checks come in this order.
ON_DELAYS = {"too_few_tags": 3, "frozen_tag": 1, "constant_moved": 1, "period": 1}

CONSTANT_TOLERANCE = 1e-6  # relative; a gateway may round to single precision
PERIOD_TOLERANCE = 0.1
OFF_PERIOD_SAMPLES = 8  # jitter and lost samples seldom err the same way this often in a row


@dataclass(frozen=True)
class Check:
    bad: Bools  # (n,)
    describe: Callable[[int], Finding]  # a bad row


def check_memory(route: Route) -> dict[str, ArrayLike]:
    tags = len(route.model.tags)
    return {
        "last_reading": np.full(tags, np.nan),
        "repeats": np.zeros(tags, dtype=np.int64),
        "off_period": np.zeros(2, dtype=np.int64),
    }


def check_data(route: Route, block: Block, scores: Scores) -> list[Check]:
    return [
        _too_few_tags(route, block, scores),
        _frozen_tag(route, block),
        _constant_moved(route, block),
        _period(route, block),
    ]


def _too_few_tags(route: Route, block: Block, scores: Scores) -> Check:
    model = route.model

    def describe(row: int) -> Finding:
        readings = zip(model.tags, block.values[row], strict=False)
        missing = [tag for tag, value in readings if np.isnan(value) and tag not in model.kpis]
        wanted = len(model.tags) - len(model.kpis)
        contributors = _equal_shares([(tag, np.nan, np.nan) for tag in missing])
        message = f"{len(missing)} of {wanted} tags have no reading, too many to score"
        return Finding("too_few_tags", float(len(missing)), None, contributors, message)

    bad = scores.reason == Reason.too_few_tags
    return Check(bad, describe)


def _frozen_tag(route: Route, block: Block) -> Check:
    runs, memory, tags = block.runs, block.memory, route.model.tags
    readings = block.values[:, : len(tags)]
    held = runs.hold(readings, memory["last_reading"])
    repeated = readings == runs.shift(held, memory["last_reading"])
    memory["last_reading"] = held[runs.last]

    # Most tags never repeat a reading, and need no counting.
    limits = route.fitted.profile.hold_limits
    (columns,) = ((repeated.any(0) | memory["repeats"].any(0)) & np.isfinite(limits)).nonzero()
    repeated, readings, limits = repeated[:, columns], readings[:, columns], limits[columns]
    changed = ~(repeated | np.isnan(readings)) | block.stopped[:, None]
    repeats = runs.count(repeated, changed, memory["repeats"][:, columns])
    memory["repeats"][:, columns] = repeats[runs.last]

    def describe(row: int) -> Finding:
        frozen = np.flatnonzero(repeats[row] >= limits)
        contributors = _equal_shares([(tags[i], held[row, i], np.nan) for i in columns[frozen]])
        count, limit = float(repeats[row, frozen[0]]), float(limits[frozen[0]])
        message = f"{contributors[0].tag} has not changed for {count:.0f} samples"
        return Finding("frozen_tag", count, limit, contributors, message)

    bad = np.logical_or.reduce(repeats >= limits, axis=1)
    return Check(bad, describe)


def _constant_moved(route: Route, block: Block) -> Check:
    start, tags = len(route.model.tags), list(route.model.constants)
    usual: Floats = np.array(list(route.model.constants.values()), dtype=float)
    readings = block.values[:, start : start + len(tags)]
    margin = CONSTANT_TOLERANCE * np.abs(usual)
    moved = (readings < usual - margin) | (readings > usual + margin)

    def describe(row: int) -> Finding:
        found = [(tags[i], readings[row, i], usual[i]) for i in np.flatnonzero(moved[row])]
        tag, value, expected = found[0]
        message = f"{tag} was always {expected:.7g} in training, and now reads {value:.7g}"
        contributors = _equal_shares(found)
        return Finding("constant_moved", reading(value), reading(expected), contributors, message)

    bad = np.logical_or.reduce(moved, axis=1)
    return Check(bad, describe)


def _period(route: Route, block: Block) -> Check:
    period = route.period or np.nan
    elapsed = block.elapsed[:, None]
    slow = elapsed > (1 + PERIOD_TOLERANCE) * period
    fast = (elapsed < (1 - PERIOD_TOLERANCE) * period) & (elapsed > 0)
    off = np.concatenate([slow, fast], axis=1)
    in_a_row = block.runs.count(off, ~off | block.stopped[:, None], block.memory["off_period"])
    block.memory["off_period"] = in_a_row[block.runs.last]

    def describe(row: int) -> Finding:
        live = float(block.elapsed[row])
        message = f"samples come every {duration(live)}; the model's period is {duration(period)}"
        return Finding("period", live / SECOND, period / SECOND, (), message)

    bad = in_a_row.max(axis=1) >= OFF_PERIOD_SAMPLES
    return Check(bad, describe)


def _equal_shares(found: list[tuple[str, float, float]]) -> tuple[Contributor, ...]:
    return tuple(
        Contributor(tag, round(1 / len(found), 3), reading(value), reading(expected))
        for tag, value, expected in found[:MOST_CONTRIBUTORS]
    )
