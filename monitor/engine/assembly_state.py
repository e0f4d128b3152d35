"""An assembler as plain data, and back. Tags go by name, so the model may change in between."""

import math
from typing import Any

from monitor.engine.assembly import Assembler, Grid, Latest

_SCALARS = ("anchor", "newest", "closed", "complete", "before_jump", "since_jump", "stray")


def dump(assembler: Assembler) -> dict[str, Any]:
    """For JSON, in which a bad reading's NaN becomes `null`."""
    return {
        "tags": assembler.grid.tags,
        "period": assembler.grid.period,
        "open": [(time, *map(_dump, halves)) for time, halves in assembler.open.items()],
        "held": _dump(assembler.held),
        "streaks": list(assembler.streaks.items()),
        "lapsed": sorted(assembler.lapsed),
        "strayed": assembler.strayed,
        **{name: getattr(assembler, name) for name in _SCALARS},
    }


def load(saved: dict[str, Any], grid: Grid) -> Assembler:
    """Readings of tags that the grid lacks are left behind."""
    places = {tag: column for column, tag in enumerate(grid.tags)}
    moved = {old: places[tag] for old, tag in enumerate(saved["tags"]) if tag in places}
    if grid.marked:
        moved |= {mark: mark for mark in range(-3, 0)}

    def latest(values: list[Any], times: list[Any], newest: int) -> Latest:
        return Latest(
            {moved[c]: math.nan if v is None and c >= 0 else v for c, v in values if c in moved},
            {moved[column]: time for column, time in times if column in moved},
            newest,
        )

    assembler = Assembler(
        grid,
        open={time: (latest(*before), latest(*after)) for time, before, after in saved["open"]},
        held=latest(*saved["held"]),
        streaks={moved[column]: time for column, time in saved["streaks"] if column in moved},
        lapsed={moved[column] for column in saved["lapsed"] if column in moved},
        strayed=moved.get(saved["strayed"], 0),
        **{name: saved[name] for name in _SCALARS},
    )
    if saved["period"] != grid.period:
        # What waits was sorted onto another grid, so it is sorted again.
        waiting = [half for halves in assembler.open.values() for half in halves]
        assembler.open = {}
        readings = {(t, c): half.values[c] for half in waiting for c, t in half.times.items()}
        for time, column in sorted(readings):
            assembler.add(time, {column: readings[time, column]})
    return assembler


def _dump(latest: Latest) -> tuple[object, ...]:
    return list(latest.values.items()), list(latest.times.items()), latest.newest
