"""The units of one partition whose readings are being assembled into samples."""

import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from monitor.engine import assembly_state
from monitor.engine.assembly import Assembler, Grid, Readings, Row, as_samples
from monitor.engine.routes import Route, Routes
from monitor.errors import InputError, MonitorError
from monitor.formats.bus.directory import Directory
from monitor.formats.bus.fields import Refusal, a_name, a_reading, shown
from monitor.formats.bus.shapes import Group
from monitor.samples import MAX_TAGS, Samples
from monitor.settings.messages import MessageSettings
from monitor.times import SECOND, iso

PREFIX = "assembly/"
FORMAT = 1
MAX_READINGS = 5 * MAX_TAGS  # in one message

_ENOUGH = 0.8  # of a model's tags, from a unit whose records all have the same key


@dataclass
class _Unit:
    route: Route
    assembler: Assembler
    heard: float  # the caller's clock
    key: str | None  # that of all its records so far; None if they differ or have none
    partial: bool = False


class Gathering:
    def __init__(self, settings: MessageSettings, routes: Routes, shared: bool) -> None:
        self._routes = routes
        self._shared = shared
        self._max_units = settings.max_units
        self._directory = Directory(settings, routes)
        self._grids = {route: _grid(route, settings) for route in routes}
        self._needed = {
            route: set(range(len(route.model.tags))) - grid.kpis
            for route, grid in self._grids.items()
        }
        self.units: dict[str, _Unit] = {}
        self._changed: set[str] = set()
        self._rows: dict[Route, tuple[list[str], list[Row]]] = {}
        self._partial: list[str] = []

    def add(self, groups: Iterable[Group], key: str | None, now: float) -> None:
        """Take one message. Readings that are late, or one unit too many, do not stop the rest."""
        refusal = None
        for (time, name), readings in sorted(self._placed(groups).items()):
            unit = self.units.get(name)
            if unit is None:
                route = self._routes.find(name)
                if route is None or len(self.units) >= self._max_units:
                    detail = f"{shown(name)} is beyond messages.max_units, {self._max_units}"
                    refusal = Refusal("too_many_units", detail)
                    continue
                unit = self.units[name] = _Unit(route, Assembler(self._grids[route]), now, key)
            unit.heard = now
            unit.key = key if key == unit.key else None
            if not unit.assembler.add(time, readings):
                detail = f"the sample of {shown(name)} for {iso(time)} had already closed"
                refusal = Refusal("late_reading", detail)
            self._changed.add(name)
            if unit.assembler.ready:
                self._collect(name, unit)
        if refusal:
            raise refusal

    def idle(self, now: float) -> None:
        for name, unit in self.units.items():
            if unit.assembler.open:
                unit.assembler.elapse(round((now - unit.heard) * SECOND))
            if unit.assembler.ready:
                self._changed.add(name)
                self._collect(name, unit)

    def take(self) -> tuple[list[tuple[Route, Samples]], list[str]]:
        """The samples finished since the last call, and the units newly found to be partial."""
        blocks = [(route, as_samples(self._grids[route], *of)) for route, of in self._rows.items()]
        partial, self._rows, self._partial = self._partial, {}, []
        return blocks, partial

    def release(self, names: Iterable[str]) -> None:
        self._changed.update(name for name in names if self.units.pop(name, None))

    def changes(self) -> dict[str, bytes | None]:
        changed, self._changed = sorted(self._changed), set()
        return {PREFIX + name: _saved(self.units.get(name)) for name in changed}

    def restore(self, records: Mapping[str, bytes], now: float) -> None:
        for record, raw in records.items():
            name = record.removeprefix(PREFIX)
            route = self._routes.find(name)
            if route is None:
                self._changed.add(name)
                continue
            saved = _opened(record, raw)
            assembler = assembly_state.load(saved, self._grids[route])
            self.units[name] = _Unit(route, assembler, now, saved["key"], saved["partial"])

    def _placed(self, groups: Iterable[Group]) -> dict[tuple[int, str], Readings]:
        """A message's readings by time and unit. Tags that no model uses are passed over."""
        placed: dict[tuple[int, str], Readings] = {}
        find = self._directory.find
        count, watched, example = 0, set(), None
        for offered, time, values in groups:
            count += len(values)
            if count > MAX_READINGS:
                raise Refusal("too_many_tags", f"more than {MAX_READINGS} readings in a message")
            default = self._directory.unit_among(offered)
            for example, value in values.items():
                place = find(example, default)
                if place is None:
                    continue
                unit, column = place
                if column is None:
                    watched.add(unit)
                    continue
                if column < 0:
                    value = a_name(value, "the batch or phase")
                elif type(value) is not float:
                    value = a_reading(value, example)
                placed.setdefault((time, unit), {})[column] = value
        if count and not placed and self.units.keys().isdisjoint(watched):
            if watched:
                detail = f"{shown(example)} is no tag of the model for {shown(min(watched))}"
                raise Refusal("unknown_tag", f"{detail}; see messages.addresses")
            detail = f"no model's `units` match {shown(example)}"
            raise Refusal("unknown_unit", f"{detail}; see messages.addresses and messages.unit")
        return placed

    def _collect(self, name: str, unit: _Unit) -> None:
        rows, unit.assembler.ready = unit.assembler.ready, []
        was_partial, unit.partial = unit.partial, self._shared and self._is_partial(unit)
        if unit.partial:
            rows = [row._replace(values=[math.nan] * len(row.values)) for row in rows]
            if not was_partial:
                self._partial.append(name)
        names, gathered = self._rows.setdefault(unit.route, ([], []))
        names += [name] * len(rows)
        gathered += rows

    def _is_partial(self, unit: _Unit) -> bool:
        """Whether the tags never heard here may be going to another partition."""
        needed = self._needed[unit.route]
        unheard = len(needed.difference(unit.assembler.held.times))
        return unheard > 0 and (unit.key is None or len(needed) - unheard < _ENOUGH * len(needed))


def _grid(route: Route, settings: MessageSettings) -> Grid:
    period = route.period or settings.period
    if period is None:
        raise InputError(
            f"Model {route.name} was fitted on data with no period, and {settings.shape} messages "
            'need one to be made into samples. Set it, as in period = "1min" under [messages].'
        )
    kpis = frozenset(route.tags.index(kpi) for kpi in route.model.kpis)
    return Grid(
        route.tags, kpis, period, settings.max_age, settings.lateness, route.fitted.is_batch
    )


def _saved(unit: _Unit | None) -> bytes | None:
    if unit is None:
        return None
    state = assembly_state.dump(unit.assembler) | {"key": unit.key, "partial": unit.partial}
    return bytes([FORMAT]) + zlib.compress(orjson.dumps(state), 1)


def _opened(record: str, raw: bytes) -> Any:
    if raw[:1] != bytes([FORMAT]):
        raise MonitorError(
            f"The saved state {record!r} is not in format {FORMAT}. Run the version that wrote "
            "it, or start afresh under another kafka.group."
        )
    try:
        return orjson.loads(zlib.decompress(raw[1:]))
    except (zlib.error, orjson.JSONDecodeError):
        raise MonitorError(
            f"The saved state {record!r} is damaged. Start afresh under another kafka.group."
        ) from None
