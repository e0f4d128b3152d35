"""Membership of the consumer group, as a series of terms."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition

from monitor.service.bus import BusError
from monitor.service.kafka.clients import Clients
from monitor.service.kafka.cluster import Cluster, connect
from monitor.service.kafka.term import KafkaTerm
from monitor.service.kafka.topics import find_samples, provide

# These bound the memory that a backlog takes.
FETCH_BYTES = 16 << 20
PARTITION_FETCH_BYTES = 4 << 20


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """aiokafka calls the listener with heartbeats stopped and errors ignored, so it does little."""

    def __init__(self, cluster: Cluster, consumer: AIOKafkaConsumer) -> None:
        self.cluster, self.consumer = cluster, consumer
        self.owned: list[int] | None = None
        self.revoked = asyncio.Event()
        self.handed_over = asyncio.Event()
        self.handed_over.set()

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self.owned = None
        self.revoked.set()
        await self.handed_over.wait()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        for partition in assigned:
            self.consumer.pause(partition)
            self.consumer.seek(partition, 0)  # or it would look for an offset of the group's
        self.owned = sorted(partition.partition for partition in assigned)
        self.revoked = asyncio.Event()

    async def assignment(self) -> list[int]:
        settings = self.cluster.clients.settings
        patience = settings.session_seconds + settings.timeout_seconds
        async with self.cluster.clients.doing(f"join the group {settings.group}", patience):
            while self.owned is None:
                self.consumer._coordinator.check_errors()  # `getmany` would, but it blocks
                await asyncio.sleep(0.02)
        return self.owned


class KafkaBus:
    def __init__(self, clients: Clients) -> None:
        self.clients = clients
        self._connections = AsyncExitStack()
        self._membership: Membership | None = None
        self._first_join = True

    @asynccontextmanager
    async def term(self) -> AsyncIterator[KafkaTerm]:
        try:
            membership = self._membership = self._membership or await self._join()
            owned = await membership.assignment()
            membership.handed_over.clear()
            try:
                async with self._open(membership, owned) as term:
                    yield term
            finally:
                membership.handed_over.set()
        except BusError:
            # An old owner that took its partitions back unasked would fence the new one.
            await self.aclose()
            raise
        if term.outdated:
            await self.aclose()

    async def aclose(self) -> None:
        self._membership = None
        await self._connections.aclose()

    async def _join(self) -> Membership:
        settings, keep = self.clients.settings, self._connections.enter_async_context
        cluster = await keep(connect(self.clients))
        await provide(cluster, await find_samples(cluster, auto_create=self._first_join))
        self._first_join = False
        session, timeout = (
            round(1000 * s) for s in (settings.session_seconds, settings.timeout_seconds)
        )
        consumer = await keep(
            self.clients.consumer(
                group_id=settings.group,
                auto_offset_reset="none",
                session_timeout_ms=session,
                heartbeat_interval_ms=min(session // 4, 1000),
                rebalance_timeout_ms=timeout,
                request_timeout_ms=timeout + session,  # a join may wait for the slowest member
                fetch_max_bytes=FETCH_BYTES,
                max_partition_fetch_bytes=PARTITION_FETCH_BYTES,
                consumer_timeout_ms=1000,
            )
        )
        membership = Membership(cluster, consumer)
        consumer.subscribe([settings.samples_topic], listener=membership)
        return membership

    @asynccontextmanager
    async def _open(self, membership: Membership, owned: list[int]) -> AsyncIterator[KafkaTerm]:
        cluster, name = membership.cluster, self.clients.settings.samples_topic
        samples = await find_samples(cluster, auto_create=False)
        if len(membership.consumer.partitions_for_topic(name) or ()) != samples.partitions:
            raise BusError(f"the partitions of {name} changed while they were being assigned")
        topics = {name: samples} | await provide(cluster, samples)
        term = KafkaTerm(cluster, membership.consumer, topics, owned, membership.revoked)
        async with AsyncExitStack() as stack:
            if samples.partitions > 1 and owned:
                reader = self.clients.consumer(fetch_max_wait_ms=5000, consumer_timeout_ms=5000)
                await term.load_claims(await stack.enter_async_context(reader))
            yield term
