"""Samples as gateways would send them, and as a long table."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from monitor.samples import Samples
from monitor.times import SECOND, iso

SHAPES = ("telegraf", "kepware", "single", "opcua")


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None


def record(message: object, key: str | None = None) -> Record:
    return Record(key.encode() if key else None, orjson.dumps(message))


def in_shape(samples: Samples, shape: str) -> list[Record]:
    """Records keyed by unit, which need no setting but `shape`."""
    return [
        record(message, unit)
        for unit, time, values in _rows(samples)
        for message in _messages(shape, unit, time, values)
    ]


def write_long(samples: Samples, path: Path, seed: int = 0) -> Path:
    """A long table, with its rows in random order."""
    rows = [
        (unit, tag, iso(time), value)
        for unit, time, values in _rows(samples)
        for tag, value in values.items()
    ]
    order = np.random.default_rng(seed).permutation(len(rows))
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("unit", "tag", "time", "value"), *(rows[n] for n in order)])
    return path


def _rows(samples: Samples) -> Iterator[tuple[str, int, dict]]:
    for row, (time, values) in enumerate(zip(samples.times, samples.values.tolist(), strict=True)):
        readings = {t: v for t, v in zip(samples.tags, values, strict=True) if not np.isnan(v)}
        for tag, names in ("batch", samples.batches), ("phase", samples.phases):
            if names:
                readings[tag] = names[row]
        yield samples.units[row], int(time), readings


def _messages(shape: str, unit: str, time: int, values: dict) -> list[dict]:
    ms, stamp = time // 1000, iso(time)
    if shape == "telegraf":
        return [{"name": "plc", "tags": {}, "fields": values, "timestamp": time // SECOND}]
    if shape == "kepware":
        items = [{"id": f"{unit}.{tag}", "v": v, "q": True, "t": ms} for tag, v in values.items()]
        return [{"timestamp": ms + 250, "values": items}]
    if shape == "single":
        return [{"tag": tag, "value": value, "timestamp_ms": ms} for tag, value in values.items()]
    payload = {tag: {"Value": value, "SourceTimestamp": stamp} for tag, value in values.items()}
    return [{"MessageType": "ua-data", "Messages": [{"DataSetWriterId": 1, "Payload": payload}]}]
