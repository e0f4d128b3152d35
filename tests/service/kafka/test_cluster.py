"""The promise on three brokers, where leaders and coordinators move."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

from tests.support.kafka import Broker, Site, free_port, trickle, wait_for, wait_until_shared

REPLICATED = {
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": 3,
}


@pytest.fixture
def nodes(kafka_jars, tmp_path):
    controllers = [f"127.0.0.1:{free_port()}" for _ in range(3)]
    voters = ",".join(f"{number}@{address}" for number, address in enumerate(controllers))
    nodes = [Broker(tmp_path / f"kafka-{number}") for number in range(3)]
    for number, node in enumerate(nodes):
        settings = REPLICATED | {
            "node.id": number,
            "listeners": f"PLAINTEXT://{node.address},CONTROLLER://{controllers[number]}",
            "controller.quorum.voters": voters,
        }
        node.options = [f"--set={key}={value}" for key, value in settings.items()]
        node.options.append("--cluster-id=bW9uaXRvci1jbHVzdGVyIQ")
    try:
        with ThreadPoolExecutor(3) as starters:  # none starts until there is a quorum
            list(starters.map(Broker.start, nodes))
        yield nodes
    finally:
        for node in nodes:
            node.kill()


def in_sync(site: Site) -> set[int]:
    """How many replicas are up to date, for the partitions of every topic."""

    async def ask():
        # An admin client would pick a broker at random, perhaps the failed one.
        connection = await create_conn("127.0.0.1", site.broker.port)
        try:
            return (await connection.send(MetadataRequest())).to_object()["topics"]
        finally:
            connection.close()

    return {len(part["isr"]) for topic in asyncio.run(ask()) for part in topic["partitions"]}


def test_work_goes_on_while_each_broker_in_turn_is_dead_or_hung(nodes, traffic, tmp_path):
    with Site(nodes[0], tmp_path) as site:
        servers = ",".join(node.address for node in nodes)
        site.configure(
            traffic.models, 0, bootstrap_servers=servers, session_seconds=6, timeout_seconds=10
        )
        site.broker.create(site.samples, 4, replicas=3)
        workers = [site.start(), site.start()]
        parts = iter(traffic.parts(6))
        for number, failure in enumerate([signal.SIGKILL, signal.SIGSTOP, signal.SIGKILL]):
            victim, site.broker = nodes[number], nodes[number - 1]
            wait_until_shared(workers, 4)
            wait_for(lambda: in_sync(site) == {3}, "every topic to have three replicas")
            trickle(site, next(parts))
            victim.process.send_signal(failure)
            wait_for(lambda: in_sync(site) == {2}, "the leaders to move")
            trickle(site, next(parts))
            site.drain()
            if failure == signal.SIGSTOP:
                victim.process.send_signal(signal.SIGCONT)
            else:
                victim.kill()
                victim.start()

        traffic.assert_published(site)
    for worker in workers:
        assert "Traceback" not in worker.log.read_text()
