"""Real Apache Kafka, and `monitor run` as a process on it."""

import asyncio
import contextlib
import itertools
import json
import os
import random
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError
from prometheus_client.parser import text_string_to_metric_families

from tests.support.programs import SCRIPTS, require

PATIENCE = 180  # seconds; only a failing test waits this long
MONITOR = [sys.executable, str(Path(sys.executable).with_name("monitor"))]


# Below the range of outgoing connections, one of which could take a port before its server starts.
_PORTS = itertools.cycle(random.SystemRandom().sample(range(20_000, 30_000), 10_000))


def free_port() -> int:
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", next(_PORTS)))
            return probe.getsockname()[1]


def wait_for(condition: Callable, what: str, patience: float = PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


class Broker:
    """`scripts/kafka` on a free port, with blocking helpers to write and read topics."""

    def __init__(self, folder: Path, *options: str):
        self.folder, self.options, self.port = folder, options, free_port()
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self) -> None:
        log = self.folder / "broker.log"
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [SCRIPTS / "kafka", f"--port={self.port}", f"--dir={self.folder}", *self.options]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [sys.executable, *command], stdout=output, stderr=output
            )

        def started() -> bool:
            assert self.process.poll() is None, log.read_text()
            return "Kafka Server started" in log.read_text()

        try:
            wait_for(started, "the broker to start")
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def admin(self, action: Callable):
        """The result of `await action(admin_client)`."""

        async def act():
            client = AIOKafkaAdminClient(bootstrap_servers=self.address)
            try:
                await client.start()
                return await action(client)
            finally:
                await client.close()

        return asyncio.run(act())

    def topics(self) -> dict[str, int]:
        """Every topic's number of partitions."""
        found = self.admin(lambda client: client.describe_topics())
        return {topic["topic"]: len(topic["partitions"]) for topic in found}

    def create(self, topic: str, partitions=1, config: dict | None = None, replicas=1) -> None:
        new = NewTopic(topic, partitions, replicas, topic_configs=config)
        self.admin(lambda client: client.create_topics([new]))
        wait_for(lambda: topic in self.topics(), f"the topic {topic}")

    def send(self, topic: str, records: Iterable[tuple], partition=None, **options) -> None:
        """Publish (key, value) pairs of bytes. `options` go to the producer."""

        async def send():
            async with AIOKafkaProducer(
                bootstrap_servers=self.address,
                enable_idempotence=True,
                max_batch_size=500_000,
                **options,
            ) as producer:
                sent = [await producer.send(topic, value, key, partition) for key, value in records]
                await asyncio.gather(*sent)

        asyncio.run(send())

    def read(self, topic: str, isolation: str = "read_committed") -> list[ConsumerRecord]:
        """All that a reader of the topic can see now, partition by partition."""
        partitions = [TopicPartition(topic, n) for n in range(self.topics().get(topic, 0))]

        async def read():
            records = []
            async with AIOKafkaConsumer(
                bootstrap_servers=self.address,
                isolation_level=isolation,
                auto_offset_reset="earliest",
                fetch_max_wait_ms=20,
            ) as consumer:
                consumer.assign(partitions)
                for partition, end in (await consumer.end_offsets(partitions)).items():
                    while await consumer.position(partition) < end:
                        found = await consumer.getmany(partition, timeout_ms=50)
                        records += found.get(partition, [])
            return records

        return asyncio.run(read()) if partitions else []

    def messages(self, topic: str) -> list[dict]:
        return [json.loads(record.value) for record in self.read(topic)]

    def backlog(self, group: str, topic: str) -> float:
        """Records of the topic that the group has not committed."""

        async def ends(count: int):
            async with AIOKafkaConsumer(bootstrap_servers=self.address) as consumer:
                return await consumer.end_offsets([TopicPartition(topic, n) for n in range(count)])

        with contextlib.suppress(KafkaError):  # the broker or the group's coordinator is not up yet
            done = self.admin(lambda client: client.list_consumer_group_offsets(group))
            return sum(
                end - (done[partition].offset if partition in done else 0)
                for partition, end in asyncio.run(ends(self.topics()[topic])).items()
            )
        return float("inf")


class Daemon:
    """One `monitor run` process."""

    def __init__(self, config: Path, env: dict[str, str] | None = None):
        self.port = free_port()
        self.log = config.with_name(f"daemon-{self.port}.log")
        env = os.environ | {"MONITOR_HTTP__PORT": str(self.port)} | (env or {})
        with self.log.open("w") as output:
            self.process = subprocess.Popen(
                [*MONITOR, "run", "--config", config], stdout=output, stderr=output, env=env
            )

    def get(self, path: str) -> tuple[int, str]:
        """The status and the body; status 0 while nothing listens."""
        assert self.process.poll() is None, self.log.read_text()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{self.port}{path}", timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def wait_ready(self) -> "Daemon":
        wait_for(lambda: self.get("/readyz")[0] == 200, f"the daemon to be ready (see {self.log})")
        return self

    def series(self, name: str, **labels: str) -> list:
        return [
            sample
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series with that name and those labels."""
        return sum(sample.value for sample in self.series(name, **labels))

    def partitions(self) -> set[str]:
        return {sample.labels["partition"] for sample in self.series("monitor_restore_seconds")}

    def units(self) -> set[str]:
        return {sample.labels["unit"] for sample in self.series("monitor_alarm_active")}

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Site:
    """A group, topics and a settings file that no other test shares, and the daemons on them."""

    def __init__(self, broker: Broker, folder: Path):
        self.broker, self.config = broker, folder / "monitor.toml"
        self.group = f"site-{uuid.uuid4().hex[:8]}"
        self.samples, self.alarms = f"{self.group}.samples", f"{self.group}.alarms"
        self.daemons: list[Daemon] = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for daemon in self.daemons:
            daemon.kill()

    def configure(self, models: dict[str, Path], partitions=1, extra="", **kafka) -> Path:
        """Write the settings and create the samples topic.

        `models` maps unit patterns to files, `kafka` adds to that section, and `extra` is TOML.
        """
        kafka = {
            "bootstrap_servers": self.broker.address,
            "group": self.group,
            "samples_topic": self.samples,
            "alarms_topic": self.alarms,
        } | kafka
        lines = ["[kafka]", *(f"{key} = {json.dumps(value)}" for key, value in kafka.items())]
        for units, file in models.items():
            lines += ["[[models]]", f"file = {json.dumps(str(file))}", f'units = ["{units}"]']
        self.config.write_text("\n".join([*lines, extra]))
        if partitions:
            self.broker.create(self.samples, partitions)
        return self.config

    def start(self, env: dict[str, str] | None = None) -> Daemon:
        """Start a daemon, without waiting for it."""
        self.daemons.append(Daemon(self.config, env))
        return self.daemons[-1]

    def command(self, name: str, *arguments, env=None) -> subprocess.CompletedProcess:
        """Run `monitor NAME ARGUMENTS --config FILE` to its end."""
        return subprocess.run(
            [*MONITOR, name, *map(str, arguments), "--config", self.config],
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            env=os.environ | (env or {}),
        )

    def drain(self) -> None:
        """Wait until every sample so far has been scored and committed."""

        def drained() -> bool:
            running = [daemon for daemon in self.daemons if daemon.process.poll() is None]
            assert running, self.daemons[-1].log.read_text()
            return self.broker.backlog(self.group, self.samples) == 0

        wait_for(drained, f"the backlog to clear (logs are in {self.config.parent})")


def trickle(site: Site, records: list, slices: int = 12) -> None:
    """Spread the records over a second or so, so that a failure finds work under way."""
    size = -(-len(records) // slices)
    for start in range(0, len(records), size):
        site.broker.send(site.samples, records[start : start + size])
        time.sleep(0.05)


def wait_until_shared(workers: list[Daemon], partitions: int) -> None:
    def shared() -> bool:
        owned = [len(worker.partitions()) for worker in workers]
        return all(owned) and sum(owned) == partitions

    wait_for(shared, "the workers to share the partitions")


@pytest.fixture(scope="session")
def kafka_jars() -> None:
    command = [sys.executable, SCRIPTS / "kafka", "--fetch"]
    fetch = subprocess.run(command, capture_output=True, text=True)
    require(fetch.returncode == 0, "Apache Kafka", fetch.stderr.strip().rpartition("\n")[2])


@pytest.fixture(scope="session")
def broker(kafka_jars, tmp_path_factory) -> Iterator[Broker]:
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture
def site(broker, tmp_path) -> Iterator[Site]:
    with Site(broker, tmp_path) as site:
        yield site
