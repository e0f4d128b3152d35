"""The native message: one whole sample. Every sample of a site passes through here."""

import math
import struct
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np
import orjson

from monitor.engine.routes import Route, Routes
from monitor.formats.bus.fields import (
    Record,
    Refusal,
    Rejection,
    a_name,
    a_reading,
    a_time,
    an_object,
    key_text,
    parse,
    shown,
)
from monitor.formats.names import Spellings
from monitor.samples import MAX_NAME, MAX_TAGS, Samples
from monitor.times import iso

Values = dict[str, Any]

_MAX_KNOWN = 10 * MAX_TAGS
_MISSING = repeat(math.nan)


class Packer:
    """Turns a message's `values` into the bytes of one row of a route's tags."""

    def __init__(self, tags: tuple[str, ...]) -> None:
        # orjson hands out one object for each key that it has met, and a lookup by that very
        # object needs no comparison of text.
        self._tags = tuple(orjson.loads(orjson.dumps(dict.fromkeys(tags))))
        self._spellings = Spellings(tags)
        self._plain = set(self._tags)  # keys that need no respelling: ours, and others' tags
        self._aliases: dict[str, str] = {}  # our tags, in another case
        self.pack = struct.Struct(f"{len(tags)}d").pack
        self.pick: Callable[[Values], Sequence[Any]] = (
            itemgetter(*self._tags) if len(tags) > 1 else lambda values: (values[tags[0]],)
        )

    def pack_some(self, values: Values) -> bytes:
        """For values that lack a tag, or spell it otherwise."""
        if not self._plain.issuperset(values):
            values = self._respelled(values)
        cells = tuple(map(values.get, self._tags, _MISSING))
        try:
            return self.pack(*cells)
        except struct.error:
            return self.pack_any(cells)

    def pack_any(self, cells: Sequence[Any]) -> bytes:
        """For cells that are not all numbers."""
        try:
            return self.pack(*[math.nan if cell is None else cell for cell in cells])
        except struct.error:
            return self.pack(*map(a_reading, cells, self._tags))

    def _respelled(self, values: Values) -> Values:
        aliases = self._aliases
        if len(self._plain) + len(aliases) > _MAX_KNOWN:
            self._plain = set(self._tags)
            aliases.clear()
        for key in set(values).difference(self._plain, aliases):
            if len(key) <= MAX_NAME:
                place = self._spellings.find(key)
                if place is None:
                    self._plain.add(key)
                else:
                    aliases[key] = self._tags[place]
        return {aliases[key]: value for key, value in values.items() if key in aliases} | values


class _Block:
    """The samples of one route, as they are gathered."""

    def __init__(self, route: Route, packer: Packer) -> None:
        self.route = route
        self.packer = packer
        self.is_batch = route.fitted.is_batch
        self.units: list[str] = []
        self.times: list[int] = []
        self.rows: list[bytes] = []
        self.marks: list[tuple[str | None, str | None, bool]] = []

    def samples(self) -> Samples:
        values = np.frombuffer(bytearray().join(self.rows)).reshape(len(self.rows), -1)
        times = np.array(self.times, dtype=np.int64)
        if not self.is_batch:
            return Samples(self.route.tags, self.units, times, values)
        batches, phases, ends = zip(*self.marks, strict=True)
        return Samples(
            self.route.tags, self.units, times, values, list(batches), list(phases), np.array(ends)
        )


class NativeReader:
    def __init__(self, routes: Routes, max_bytes: int) -> None:
        self._routes = routes
        self._max_bytes = max_bytes
        self._packers = {route: Packer(route.tags) for route in routes}

    def read(
        self, records: Sequence[Record]
    ) -> tuple[list[tuple[Route, Samples]], list[Rejection]]:
        blocks = {route: _Block(route, packer) for route, packer in self._packers.items()}
        by_unit: dict[str, _Block] = {}
        rejected = []
        last_stamp: object = object()
        time = 0
        # Each step tries the usual case first, and leaves the checks to where that fails.
        for index, record in enumerate(records):
            try:
                message = parse(record.value, self._max_bytes)
                try:
                    unit, stamp, values = message["unit"], message["time"], message["values"]
                    block = by_unit[unit]
                except (KeyError, TypeError):
                    unit, route = self._unit(message, record)
                    stamp, values = message.get("time"), message.get("values")
                    block = by_unit[unit] = blocks[route]
                if type(values) is not dict or len(values) > MAX_TAGS:
                    count = len(an_object(values, "`values`"))
                    raise Refusal("too_many_tags", f"{count} tags, and the limit is {MAX_TAGS}")
                if stamp != last_stamp:
                    time, last_stamp = a_time(stamp), stamp
                packer = block.packer
                try:
                    row = packer.pack(*(cells := packer.pick(values)))
                except KeyError:
                    row = packer.pack_some(values)
                except struct.error:
                    row = packer.pack_any(cells)
                if block.is_batch:
                    block.marks.append(_marks(message))
            except Refusal as refusal:
                rejected.append(refusal.of(index))
            else:
                block.units.append(unit)
                block.times.append(time)
                block.rows.append(row)
        return [(route, block.samples()) for route, block in blocks.items() if block.rows], rejected

    def _unit(self, message: object, record: Record) -> tuple[str, Route]:
        unit = a_name(an_object(message, "the message").get("unit"), "the unit")
        unit = unit or a_name(key_text(record), "the unit")
        if unit is None:
            raise Refusal("wrong_shape", "no `unit` and no key; is messages.shape right?")
        route = self._routes.find(unit)
        if route is None:
            raise Refusal("unknown_unit", f"no model's `units` match {shown(unit)}")
        return unit, route


def _marks(message: Values) -> tuple[str | None, str | None, bool]:
    return (
        a_name(message.get("batch"), "the batch"),
        a_name(message.get("phase"), "the phase"),
        a_reading(message.get("end", False), "end") == 1,
    )


def encode_samples(samples: Samples) -> list[bytes]:
    """One native message for each sample. A missing reading is `null`."""
    messages: list[Values] = [
        {"unit": unit, "time": iso(time), "values": dict(zip(samples.tags, row, strict=True))}
        for unit, time, row in zip(
            samples.units, samples.times.tolist(), samples.values.tolist(), strict=True
        )
    ]
    ends = None if samples.ends is None else samples.ends.tolist()
    for field, column in (("batch", samples.batches), ("phase", samples.phases), ("end", ends)):
        for message, mark in zip(messages, column or (), strict=False):
            if mark:
                message[field] = mark
    return [orjson.dumps(message) for message in messages]
