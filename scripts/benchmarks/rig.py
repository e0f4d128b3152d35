"""Daemons with default settings on real Kafka, and the CPU time that a load costs them."""

import asyncio
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from aiokafka import AIOKafkaProducer

from scripts.benchmarks.fleet import PARTITIONS, Fleet, send
from scripts.benchmarks.processes import cpu_seconds, peak_mib
from scripts.benchmarks.workshop import Workshop
from tests.support.kafka import Site, wait_for

WARM_UP = 10  # steps, so that making each unit's state is not counted against its samples


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds per sample, all workers together
    mib: float
    samples: int


@dataclass
class Rig:
    site: Site
    fleet: Fleet
    step: int = 0

    def play(self, steps: int) -> Cost:
        """Publish the fleet's next steps, and wait until all are scored and committed."""
        before = asyncio.run(self._publish(range(self.step, self.step + steps)))
        self.step += steps
        self.drain()
        samples = steps * self.fleet.units
        mib = max(peak_mib(daemon.process.pid) for daemon in self.site.daemons)
        return Cost((self.cpu() - before) / samples, mib, samples)

    async def _publish(self, steps: range) -> float:
        # In one transaction: the daemon sees nothing until the commit, and then has the cores.
        site = self.site
        async with AIOKafkaProducer(
            bootstrap_servers=site.broker.address,
            transactional_id=f"{site.group}.load",
            transaction_timeout_ms=600_000,
            max_batch_size=1 << 16,
        ) as producer:
            await producer.begin_transaction()
            await send(producer, site.samples, self.fleet.records(steps))
            before = self.cpu()
            await producer.commit_transaction()
        return before

    def drain(self) -> None:
        def drained() -> bool:
            time.sleep(0.3)
            if any(daemon.process.poll() is not None for daemon in self.site.daemons):
                raise RuntimeError("a daemon has exited")
            # What may be left are the markers that end the load's transaction.
            return self.site.broker.backlog(self.site.group, self.site.samples) <= PARTITIONS

        wait_for(drained, "the daemon to catch up", patience=600)

    def cpu(self) -> float:
        return sum(cpu_seconds(daemon.process.pid) for daemon in self.site.daemons)

    def scored(self) -> list[float]:
        """Samples that each worker has given a verdict."""
        return [
            sum(
                series.value
                for series in daemon.series("monitor_samples_total")
                if series.labels["verdict"] != "unscored"
            )
            for daemon in self.site.daemons
        ]


@contextmanager
def running(
    shop: Workshop, fleet: Fleet, model: Path | None = None, workers: int = 1, **settings: str
) -> Iterator[Rig]:
    """A warmed-up rig. A run in which the daemon skipped its work is an error, not a figure."""
    with Site(shop.broker, Path(tempfile.mkdtemp(dir=shop.folder))) as site:
        site.configure({"*": model or shop.te_model}, PARTITIONS, **settings)
        daemons = [site.start() for _ in range(workers)]
        for daemon in daemons:
            daemon.wait_ready()
        wait_for(
            lambda: all(
                daemon.metric("monitor_partitions_owned") == PARTITIONS // workers
                for daemon in daemons
            ),
            "the workers to share the partitions",
        )
        rig = Rig(site, fleet)
        rig.play(WARM_UP)
        yield rig
        scored, due = sum(rig.scored()), (rig.step - WARM_UP) * fleet.units
        if scored < due:
            raise RuntimeError(f"the daemon scored only {scored:,.0f} of {due:,} samples")
    # The loads come to gigabytes.
    shop.broker.admin(lambda client: client.delete_topics([site.samples]))
