"""One partition's transactional producer, and the reading of its saved state."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition

from monitor.service.bus import Commit, Saved
from monitor.service.kafka.clients import Clients
from monitor.service.kafka.records import BULK_READING, read_up_to, send_all


class KafkaLease:
    def __init__(
        self,
        clients: Clients,
        producer: AIOKafkaProducer,
        partition: int,
        group: AIOKafkaConsumer | None,
    ) -> None:
        """`group` is the group's consumer; None for a partition that no longer exists."""
        self._clients, self._producer, self._group = clients, producer, group
        self._topics = asdict(clients.settings.topics)
        self._input = TopicPartition(self._topics["samples"], partition)
        self._state = TopicPartition(self._topics["state"], partition)

    async def load(self) -> Saved:
        clients, what = self._clients, f"restore partition {self._input.partition}"
        first = end = 0
        group_offset = None
        # Uncommitted, so that the end lies past the last owner's last transaction in any case.
        async with (
            clients.consumer(isolation_level="read_uncommitted") as consumer,
            clients.doing(what),
        ):
            state_end = (await consumer.end_offsets([self._state]))[self._state]
            if self._group:
                first = (await consumer.beginning_offsets([self._input]))[self._input]
                end = (await consumer.end_offsets([self._input]))[self._input]
                group_offset = await self._group.committed(self._input)

        state: dict[str, bytes] = {}
        async with clients.consumer(**BULK_READING) as consumer:
            consumer.assign([self._state])
            async for records in read_up_to(clients, consumer, self._state, state_end, what):
                for record in records:
                    if record.value is None:
                        state.pop(record.key.decode(), None)
                    else:
                        state[record.key.decode()] = record.value
        return Saved(state, first, end, group_offset)

    async def commit(self, commit: Commit) -> None:
        producer, number = self._producer, self._input.partition
        async with self._clients.doing(f"commit partition {number}"):
            await producer.begin_transaction()
            sends = []
            for stream, messages in commit.messages.items():
                topic, partition = await self._output(stream)
                sends += await send_all(producer, topic, partition, messages)
            if commit.offset is not None and self._group:
                offsets = {self._input: commit.offset}
                await producer.send_offsets_to_transaction(offsets, self._clients.settings.group)
            # aiokafka would commit a transaction in which a send has failed.
            await asyncio.gather(*sends)
            await producer.commit_transaction()

    async def finish_last_commit(self) -> None:
        """Commit an empty transaction on every output, which ends any that was left open there.

        A broker that crashes just after it has decided a commit may never write the markers.
        Readers of those partitions, the restore among them, would then wait for ever.
        """
        producer = self._producer
        async with self._clients.doing(f"commit partition {self._input.partition}"):
            await producer.begin_transaction()
            for stream, topic in self._topics.items():
                if topic and stream != "samples":
                    producer._txn_manager.maybe_add_partition_to_txn(await self._output(stream))
            await producer.commit_transaction()

    async def _output(self, stream: str) -> TopicPartition:
        """Following the input keeps each unit's messages in order, with no key to hash."""
        topic = self._topics[stream]
        count = len(await self._producer.partitions_for(topic))
        return TopicPartition(topic, self._input.partition % count)


@asynccontextmanager
async def take_lease(
    clients: Clients, partition: int, group: AIOKafkaConsumer | None
) -> AsyncIterator[KafkaLease]:
    """Starting a producer with the partition's id fences the last one, and ends its transaction."""
    async with clients.producer(
        transactional_id=f"{clients.settings.prefix}.{partition}",
        transaction_timeout_ms=round(2000 * clients.settings.timeout_seconds),
        retry_backoff_ms=50,
    ) as producer:
        lease = KafkaLease(clients, producer, partition, group)
        await lease.finish_last_commit()
        yield lease
