"""Saved state, as keyed records of which only the changed ones are written again.

    engine/units/<route>/<page>     up to PAGE_UNITS units: their facts, then their memories
    engine/buffer/<chunk>/<unit>    up to CHUNK_ROWS samples of the unit's running batch

A record is one line of JSON, which holds FORMAT, then little-endian 8-byte words.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import orjson

from monitor.engine.batches import Batch, Vessel
from monitor.engine.units import Units
from monitor.errors import MonitorError
from monitor.events import Alarm, Contributor

FORMAT = 1
PAGE_UNITS = 32
PAGE_BYTES = 256 << 10
CHUNK_ROWS = 32

_PAGES = "engine/units/"


@dataclass(frozen=True)
class SavedUnit:
    name: str
    model: str
    fingerprint: str
    tags: tuple[str, ...]
    facts: bytes
    memory: bytes
    alarms: dict[str, Alarm]
    vessel: Vessel | None


class Journal:
    """Knows which records exist for one route's units, and which are out of date."""

    def __init__(self, units: Units, number: int) -> None:
        self._units = units
        self._prefix = f"{_PAGES}{number}/"
        self._page = min(PAGE_UNITS, max(1, PAGE_BYTES // units.memory.saved_bytes))
        self._chunks: dict[str, int] = {}  # how many exist, by unit

    def changes(self) -> dict[str, bytes | None]:
        units, records = self._units, dict[str, bytes | None]()
        changed = units.facts.records["changed"]
        slots = np.flatnonzero(changed)
        changed[slots] = 0
        for page in np.unique(slots // self._page).tolist():
            records[f"{self._prefix}{page}"] = self._pack_page(page)
        if units.vessels:
            for slot in slots.tolist():
                records.update(self._pack_buffer(slot))
        return records

    def adopt(self) -> list[str]:
        """Take note of the restored buffers, which are saved already, and return their keys."""
        for name, vessel in zip(self._units.names, self._units.vessels, strict=False):
            self._chunks[name] = _chunks(vessel.running.saved_rows if vessel.running else 0)
        return [key for name, chunks in self._chunks.items() for key in _chunk_keys(name, chunks)]

    def disown(self, names: Collection[str]) -> list[str]:
        """The keys that may be left over once these units are removed."""
        pages = range(len(self._units.names) // self._page + 1)
        buffers = [key for name in names for key in _chunk_keys(name, self._chunks.pop(name, 0))]
        return [*buffers, *(f"{self._prefix}{page}" for page in pages)]

    def _pack_page(self, page: int) -> bytes:
        units, route = self._units, self._units.route
        start = page * self._page
        names = units.names[start : start + self._page]
        stop = start + len(names)
        header = {
            "model": route.name,
            "fingerprint": route.fitted.fingerprint,
            "tags": route.tags,
            "units": names,
            "bytes": [units.facts.saved_bytes, units.memory.saved_bytes],
            "alarms": {name: alarms for name in names if (alarms := units.alarms.of(name))},
            "vessels": [_pack_vessel(vessel) for vessel in units.vessels[start:stop]],
        }
        return _join(header, units.facts.dump(start, stop), units.memory.dump(start, stop))

    def _pack_buffer(self, slot: int) -> Iterator[tuple[str, bytes | None]]:
        name, batch = self._units.names[slot], self._units.vessels[slot].running
        chunks = _chunks(batch.samples if batch else 0)
        for chunk in range(chunks, self._chunks.get(name, 0)):
            yield _chunk_key(name, chunk), None
        self._chunks[name] = chunks
        if batch and batch.saved_rows < batch.samples:
            width = len(batch.buffer) // batch.samples
            for chunk in range(batch.saved_rows // CHUNK_ROWS, chunks):
                start, stop = chunk * CHUNK_ROWS, (chunk + 1) * CHUNK_ROWS
                rows = batch.buffer[start * width : stop * width]
                yield _chunk_key(name, chunk), _join({"phases": batch.phases[start:stop]}, rows)
            batch.saved_rows = batch.samples


def read_units(records: Mapping[str, bytes]) -> list[SavedUnit]:
    saved: list[SavedUnit] = []
    for key in sorted(key for key in records if key.startswith(_PAGES)):
        try:
            saved += _unpack_page(key, records)
        except (LookupError, TypeError, ValueError) as error:
            raise MonitorError(f"saved state {key} is damaged ({error!r})") from None
    return saved


def _unpack_page(key: str, records: Mapping[str, bytes]) -> Iterator[SavedUnit]:
    header, body = _split(key, records)
    names, (size, memory_size) = header["units"], header["bytes"]
    words = np.frombuffer(body, dtype=np.uint8)
    facts = words[: size * len(names)].reshape(len(names), size)
    memories = words[size * len(names) :].reshape(len(names), memory_size)
    for index, name in enumerate(names):
        alarms = header["alarms"].get(name, {})
        yield SavedUnit(
            name,
            header["model"],
            header["fingerprint"],
            tuple(header["tags"]),
            facts[index].tobytes(),
            memories[index].tobytes(),
            {key: _unpack_alarm(alarm) for key, alarm in alarms.items()},
            _unpack_vessel(name, header["vessels"][index], records) if header["vessels"] else None,
        )


def _unpack_alarm(fields: dict[str, Any]) -> Alarm:
    contributors = tuple(Contributor(**item) for item in fields.pop("contributors"))
    return Alarm(**fields, contributors=contributors)


def _pack_vessel(vessel: Vessel) -> list[object]:
    batch = vessel.running
    running = batch and [
        batch.id,
        batch.start,
        batch.end,
        batch.unannounced,
        batch.first_alarm,
        batch.scored,
    ]
    return [vessel.ended_ids, vessel.idle_seen, running]


def _unpack_vessel(name: str, packed: list[Any], records: Mapping[str, bytes]) -> Vessel:
    ended_ids, idle_seen, running = packed
    batch = Batch(*running) if running else None
    if batch:
        for chunk in count():
            if (key := _chunk_key(name, chunk)) not in records:
                break
            header, rows = _split(key, records)
            batch.buffer += rows
            batch.phases += header["phases"]
        batch.saved_rows = batch.samples
    return Vessel(batch, None, ended_ids, idle_seen)


def _chunks(rows: int) -> int:
    return -(-rows // CHUNK_ROWS)


def _chunk_key(unit: str, chunk: int) -> str:
    return f"engine/buffer/{chunk}/{unit}"


def _chunk_keys(unit: str, chunks: int) -> list[str]:
    return [_chunk_key(unit, chunk) for chunk in range(chunks)]


def _join(header: Mapping[str, object], *words: bytes | bytearray) -> bytes:
    return b"".join([orjson.dumps({"format": FORMAT, **header}), b"\n", *words])


def _split(key: str, records: Mapping[str, bytes]) -> tuple[dict[str, Any], bytes]:
    line, _, body = records[key].partition(b"\n")
    header = orjson.loads(line)
    if header["format"] != FORMAT:
        raise MonitorError(
            f"saved state {key} has format {header['format']!r}, and this version reads "
            f"format {FORMAT}; upgrade monitor"
        )
    return header, body
