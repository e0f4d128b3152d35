"""One assignment of partitions: reading them, and watching for what ends it."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from monitor.service.bus import BusError, Fetched, Lease, Source
from monitor.service.claims import Claims
from monitor.service.kafka.cluster import Cluster
from monitor.service.kafka.lease import take_lease
from monitor.service.kafka.metadata import Topic
from monitor.service.kafka.records import read_up_to

log = logging.getLogger(__name__)

BLOCK_RECORDS = 8192
POLL_MS = 250
# Once it has caught up, a worker fetches this often at most, so that a trickle comes in blocks.
LINGER_SECONDS = 0.04
PROBE_SECONDS = 2.0


class KafkaTerm:
    def __init__(
        self,
        cluster: Cluster,
        consumer: AIOKafkaConsumer,
        topics: Mapping[str, Topic],
        owned: Sequence[int],
        revoked: asyncio.Event,
    ) -> None:
        self._cluster, self._clients, self._consumer = cluster, cluster.clients, consumer
        self._names = self._clients.settings.topics
        samples, state = topics[self._names.samples], topics[self._names.state]
        self._shapes = _shapes(topics)
        self._over = revoked
        self.source = Source(samples.id, samples.partitions)
        self.owned = owned
        self.orphans: Sequence[int] = range(
            samples.partitions, state.partitions if 0 in owned else 0
        )
        self.claims = Claims(samples.partitions)
        self.outdated = False  # the topics are no longer as the consumer knows them
        self._claims_reader: AIOKafkaConsumer | None = None
        self._started: dict[TopicPartition, float] = {}
        self._lingering: list[TopicPartition] = []
        self._linger_until = 0.0

    async def load_claims(self, reader: AIOKafkaConsumer) -> None:
        partition, what = TopicPartition(self._names.units, 0), f"read {self._names.units}"
        reader.assign([partition])
        async with self._clients.doing(what):
            end = (await reader.end_offsets([partition]))[partition]
        async for records in read_up_to(self._clients, reader, partition, end, what):
            for record in records:
                self.claims.apply(record.key, record.value)
        self._claims_reader = reader

    def lease(self, partition: int) -> AbstractAsyncContextManager[Lease]:
        group = self._consumer if partition in self.owned else None
        return take_lease(self._clients, partition, group)

    def start(self, partition: int, offset: int) -> None:
        started = TopicPartition(self._names.samples, partition)
        self._consumer.seek(started, offset)
        self._consumer.resume(started)
        self._started[started] = time.time()

    async def poll(self) -> Mapping[int, Fetched]:
        consumer = self._consumer
        if self._lingering:
            await asyncio.sleep(self._linger_until - time.monotonic())
            consumer.resume(*self._lingering)
            self._lingering = []
        fetched = {}
        # The deadline allows for a rebalance, during which `getmany` does not return.
        async with self._clients.doing("read samples", self._clients.settings.timeout_seconds):
            try:
                found = await consumer.getmany(timeout_ms=POLL_MS, max_records=BLOCK_RECORDS)
            except errors.OffsetOutOfRangeError:
                self._outdate()
                return {}
            for partition in self._started:
                if (answered := consumer.last_poll_timestamp(partition)) is not None:
                    self._started[partition] = at = answered / 1000
                    position = await consumer.position(partition)
                    lag = max(0, consumer.last_stable_offset(partition) - position)
                    records = found.get(partition, ())
                    fetched[partition.partition] = Fetched(records, position, lag, at)
        if found and not any(news.lag for news in fetched.values()):
            # Unless it is paused, aiokafka at once fetches the next single record.
            self._lingering = list(self._started)
            consumer.pause(*self._lingering)
            self._linger_until = time.monotonic() + LINGER_SECONDS
        elif not found:
            self._require_answers()
        return fetched

    async def watch(self) -> None:
        while True:
            try:
                async with asyncio.timeout(PROBE_SECONDS):
                    await self._over.wait()
                return
            except TimeoutError:
                await self._probe()

    async def _probe(self) -> None:
        """With the broker away, polls only come back empty. This is what notices."""
        if _shapes(await self._cluster.describe(self._shapes)) != self._shapes:
            self._outdate()
        elif self._claims_reader:
            async with self._clients.doing(f"read {self._names.units}"):
                while found := await self._claims_reader.getmany(timeout_ms=20):
                    for record in next(iter(found.values())):
                        self.claims.apply(record.key, record.value)

    def _require_answers(self) -> None:
        seconds = self._clients.settings.timeout_seconds
        for partition, answered in self._started.items():
            if time.time() - answered > seconds + 1:
                raise BusError(f"no answer from partition {partition.partition} in {seconds:g} s")

    def _outdate(self) -> None:
        """End the term in good order. The next owner's ledger works out what has happened."""
        log.warning("a topic has changed; joining the group again")
        self.outdated = True
        self._over.set()


def _shapes(topics: Mapping[str, Topic]) -> dict[str, tuple[str, int]]:
    return {name: (topic.id, topic.partitions) for name, topic in topics.items()}
