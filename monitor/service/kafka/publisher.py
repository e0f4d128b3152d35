"""Publishes samples as a plant would: native messages, keyed by unit."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import orjson
from aiokafka import AIOKafkaProducer, ConsumerRecord
from aiokafka.partitioner import DefaultPartitioner

from monitor.formats.bus.fields import Refusal, a_time
from monitor.formats.messages import encode_samples
from monitor.samples import Samples
from monitor.service.bus import Message
from monitor.service.kafka.clients import Clients
from monitor.service.kafka.cluster import connect
from monitor.service.kafka.records import read_tail, send_all
from monitor.service.kafka.topics import find_samples

LOOK_BACK = 100_000  # records, in which to find each unit's latest


class Publisher:
    def __init__(
        self,
        clients: Clients,
        producer: AIOKafkaProducer,
        partitions: int,
        newest: dict[bytes, ConsumerRecord],
    ) -> None:
        self._clients, self._producer, self._newest = clients, producer, newest
        self._topic = clients.settings.samples_topic
        self._partitions = list(range(partitions))
        # Clients differ in how they hash a key, so a unit stays where it has been seen.
        self._homes: dict[bytes, int] = {key: record.partition for key, record in newest.items()}

    def latest(self, unit: str) -> int | None:
        """The time of the unit's last sample before we began, if that was near the topic's end."""
        record = self._newest.get(unit.encode())
        try:
            return a_time(orjson.loads(record.value)["time"]) if record else None
        except (Refusal, ValueError, LookupError, TypeError):
            return None

    async def publish(self, samples: Samples) -> None:
        by_partition: defaultdict[int, list[Message]] = defaultdict(list)
        for unit, message in zip(samples.units, encode_samples(samples), strict=True):
            key = unit.encode()
            if key not in self._homes:
                self._homes[key] = DefaultPartitioner()(key, self._partitions, self._partitions)
            by_partition[self._homes[key]].append((key, message, ()))
        async with self._clients.doing(f"publish to {self._topic}"):
            sends = []
            for partition, messages in by_partition.items():
                sends += await send_all(self._producer, self._topic, partition, messages)
            await asyncio.gather(*sends)


@asynccontextmanager
async def open_publisher(clients: Clients) -> AsyncIterator[Publisher]:
    async with connect(clients) as cluster:
        topic = await find_samples(cluster, auto_create=True)
    newest: dict[bytes, ConsumerRecord] = {}
    if "Read" in topic.rights:
        async for records in read_tail(clients, topic.partitions, LOOK_BACK):
            newest |= {record.key: record for record in records}
    async with clients.producer() as producer:
        yield Publisher(clients, producer, topic.partitions, newest)
