"""Writing and reading records in bulk."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition

from monitor.service.bus import Message
from monitor.service.kafka.clients import Clients

BULK_READING = {"max_partition_fetch_bytes": 16 << 20, "fetch_max_wait_ms": 50}


async def send_all(
    producer: AIOKafkaProducer, topic: str, partition: int, messages: Iterable[Message]
) -> list[asyncio.Future[object]]:
    """Queue the messages in batches, at a quarter of the cost of `send`. Await what it returns."""
    batches = [producer.create_batch()]
    for key, value, headers in messages:
        while not batches[-1].append(timestamp=None, key=key, value=value, headers=list(headers)):
            batches.append(producer.create_batch())
    sends = []
    for batch in batches:
        sends.append(await producer.send_batch(batch, topic, partition=partition))
        sends[-1].add_done_callback(_heard)
    return sends


async def read_up_to(
    clients: Clients, consumer: AIOKafkaConsumer, partition: TopicPartition, end: int, what: str
) -> AsyncIterator[list[ConsumerRecord]]:
    """The deadline is on progress, not on the whole."""
    position = 0
    while position < end:
        async with clients.doing(what):
            before = position
            while position == before:
                found: Mapping[TopicPartition, list[ConsumerRecord]] = await consumer.getmany(
                    partition, timeout_ms=50
                )
                # Transaction markers use up offsets, so the last record's does not tell.
                position = await consumer.position(partition)
        yield found.get(partition, [])


async def read_tail(
    clients: Clients, partitions: int, records: int
) -> AsyncIterator[list[ConsumerRecord]]:
    """About that many of the samples topic's newest records, shared among its partitions."""
    topic = clients.settings.samples_topic
    async with clients.consumer(**BULK_READING) as consumer:
        for partition in (TopicPartition(topic, number) for number in range(partitions)):
            consumer.assign([partition])
            async with clients.doing(f"read {topic}"):
                end = (await consumer.end_offsets([partition]))[partition]
            consumer.seek(partition, max(0, end - 1 - records // partitions))
            async for block in read_up_to(clients, consumer, partition, end, f"read {topic}"):
                yield block


def _heard(send: asyncio.Future[object]) -> None:
    """One failure is reported; asyncio need not log the others of the same transaction."""
    if not send.cancelled():
        send.exception()
