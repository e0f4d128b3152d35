"""Messages from many units, made quickly enough to load a daemon."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import orjson
from aiokafka import AIOKafkaProducer

from monitor.arrays import Floats
from monitor.demo.plant import START
from monitor.times import iso

PARTITIONS = 4

Record = tuple[int, bytes, bytes]  # partition, key, value


def unit_name(unit: int) -> str:
    return f"unit-{unit}"


@dataclass
class Fleet:
    """Units that take their readings from one table. `row_of(unit, step)` picks the row."""

    units: int
    tags: Sequence[str]
    table: Floats
    row_of: Callable[[int, int], int]
    period: int
    batch: str | None = None

    def __post_init__(self) -> None:
        self._keys = [unit_name(unit).encode() for unit in range(self.units)]
        self._bodies = [
            orjson.dumps(dict(zip(self.tags, row, strict=True))) for row in self.table.tolist()
        ]

    def time(self, step: int) -> int:
        return START + step * self.period

    def records(self, steps: Iterable[int]) -> Iterator[Record]:
        """A sample from every unit in turn, step after step."""
        return chain.from_iterable(map(self._step, steps))

    def _step(self, step: int) -> Iterator[Record]:
        stamp = b'"time":"%s"' % iso(self.time(step)).encode()
        if self.batch:
            stamp += b',"batch":"%s"' % self.batch.encode()
        for unit, key in enumerate(self._keys):
            body = self._bodies[self.row_of(unit, step)]
            yield unit % PARTITIONS, key, b'{"unit":"%s",%s,"values":%s}' % (key, stamp, body)


class SingleTagFleet(Fleet):
    """The same readings, each in a message of its own."""

    SETTINGS = '[messages]\nshape = "single"'

    def _step(self, step: int) -> Iterator[Record]:
        time = iso(self.time(step))
        for unit, key in enumerate(self._keys):
            name, row = key.decode(), self.table[self.row_of(unit, step)].tolist()
            for tag, value in zip(self.tags, row, strict=True):
                message = {"unit": name, "tag": tag, "time": time, "value": value}
                yield unit % PARTITIONS, key, orjson.dumps(message)


def staggered(rows: int) -> Callable[[int, int], int]:
    """Every unit loops over the table from a place of its own, so that no two are in step."""
    return lambda unit, step: (37 * unit + step) % rows


def with_gaps(table: Floats, share: float) -> Floats:
    """The table, many times over, with other readings missing in each copy."""
    copies = np.tile(table, (20, 1))
    copies[np.random.default_rng(0).random(copies.shape) < share] = np.nan
    return copies


async def send(producer: AIOKafkaProducer, topic: str, records: Iterable[Record]) -> None:
    """Publish in whole batches, which costs a quarter of `send`."""
    batches = [producer.create_batch() for _ in range(PARTITIONS)]
    sent = []
    for partition, key, value in records:
        while batches[partition].append(key=key, value=value, timestamp=None) is None:
            sent.append(await producer.send_batch(batches[partition], topic, partition=partition))
            batches[partition] = producer.create_batch()
    for partition, batch in enumerate(batches):
        if batch.record_count():
            sent.append(await producer.send_batch(batch, topic, partition=partition))
    await asyncio.gather(*sent)
