"""The promise: whatever fails, a read_committed reader sees the events of an undisturbed run."""

import random
import signal
import struct
import time
from concurrent.futures import ThreadPoolExecutor

from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from tests.support.kafka import Broker, Site, trickle, wait_for, wait_until_shared

KILLS = 10


def without_last_markers(segment: bytes) -> bytes:
    """A log segment up to its last batch of records."""
    start = end = 0
    while start < len(segment):
        size, attributes = struct.unpack_from(">8xi9xh", segment, start)
        start += 12 + size
        if not attributes & 0x20:
            end = start
    return segment[:end]


def test_two_workers_killed_at_random_lose_nothing_and_repeat_nothing(site, traffic):
    site.configure(traffic.models, partitions=4, session_seconds=3, scores_topic=f"{site.group}.s")
    chance = random.Random(5)
    workers = [site.start(), site.start()]
    with ThreadPoolExecutor(1) as feeder:
        for part in traffic.parts(KILLS):
            wait_until_shared(workers, 4)
            feeding = feeder.submit(trickle, site, part)
            time.sleep(chance.uniform(0.05, 0.9))
            victim = chance.randrange(2)
            workers[victim].kill()
            workers[victim] = site.start()
            feeding.result()
    site.drain()

    traffic.assert_published(site)
    scores = [(row["unit"], row["time"]) for row in site.broker.messages(f"{site.group}.s")]
    assert len(scores) == len(set(scores)) == len(traffic.records)


def test_a_worker_that_wakes_after_its_session_cannot_publish(site, traffic):
    site.configure(traffic.models, partitions=4, session_seconds=3, timeout_seconds=120)
    sleeper, other = workers = [site.start(), site.start()]
    before, during, after = traffic.parts(3)
    wait_until_shared(workers, 4)
    site.broker.send(site.samples, before)
    site.drain()
    assert sleeper.units() and other.units()
    assert not sleeper.units() & other.units()

    # It wakes with samples in its socket that the other worker has scored since.
    sleeper.process.send_signal(signal.SIGSTOP)
    site.broker.send(site.samples, during)
    site.drain()
    assert len(other.partitions()) == 4
    sleeper.process.send_signal(signal.SIGCONT)
    trickle(site, after)
    wait_until_shared(workers, 4)
    site.drain()

    traffic.assert_published(site)
    assert not sleeper.units() & other.units()
    assert "another worker has taken the partition over" in sleeper.log.read_text()
    assert len(sleeper.units() | other.units()) == 12


def test_workers_wait_for_an_absent_broker_and_outlive_its_crash_and_hang(
    kafka_jars, traffic, tmp_path
):
    broker = Broker(tmp_path / "kafka")
    with Site(broker, tmp_path) as site:
        site.configure(traffic.models, partitions=0, session_seconds=3, timeout_seconds=10)
        workers = [site.start(), site.start()]
        for worker in workers:
            wait_for(lambda w=worker: "cannot reach" in w.get("/readyz")[1], "the cause")
            assert (worker.get("/readyz")[0], worker.get("/healthz")[0]) == (503, 200)

        broker.options = ("--set=num.partitions=4",)
        with broker:
            first, second, third = traffic.parts(3)
            wait_until_shared(workers, 4)
            trickle(site, first)
            broker.send(site.samples, second)
            broker.kill()
            for worker in workers:
                wait_for(lambda w=worker: w.get("/readyz")[0] == 503, "the outage to be noticed")
            broker.start()
            wait_until_shared(workers, 4)
            broker.send(site.samples, third)
            broker.process.send_signal(signal.SIGSTOP)  # its sockets stay open, and silent
            for worker in workers:
                wait_for(lambda w=worker: w.get("/readyz")[0] == 503, "the hang to be noticed")
            broker.process.send_signal(signal.SIGCONT)
            site.drain()
            traffic.assert_published(site)

            broker.kill()
            assert [worker.stop() for worker in workers] == [0, 0]
    for worker in workers:
        assert "Traceback" not in worker.log.read_text()


def test_a_commit_whose_markers_the_broker_lost_is_finished(kafka_jars, traffic, tmp_path):
    with Broker(tmp_path / "kafka") as broker, Site(broker, tmp_path) as site:
        site.configure(traffic.models, partitions=2)
        before, after = traffic.parts(2)
        broker.send(site.samples, before)
        daemon = site.start()
        site.drain()
        assert daemon.stop() == 0
        published = broker.messages(site.alarms)
        broker.kill()
        for ending in ("state", "units", "alarms"):
            (log,) = broker.folder.glob(f"data/*.{ending}-0/*.log")
            log.write_bytes(without_last_markers(log.read_bytes()))
        broker.start()
        assert len(broker.messages(site.alarms)) < len(published)

        site.start().wait_ready()
        wait_for(lambda: broker.messages(site.alarms) == published, "the commit to be finished")
        broker.send(site.samples, after)
        site.drain()
        traffic.assert_published(site)


def test_a_failed_send_never_commits(site, traffic):
    site.configure(traffic.models, scores_topic=f"{site.group}.s")
    site.broker.create(site.alarms, config={"max.message.bytes": "100"})
    site.broker.send(site.samples, traffic.records)
    daemon = site.start()
    wait_for(lambda: daemon.metric("monitor_commit_failures_total") >= 2, "commits to fail")

    # The scores of the same transaction reached the broker, but no reader may see them.
    assert site.broker.read(f"{site.group}.s", "read_uncommitted")
    assert site.broker.read(f"{site.group}.s") == site.broker.read(site.alarms) == []
    assert site.broker.backlog(site.group, site.samples) == len(traffic.records)
    assert "MessageSizeTooLarge" in daemon.log.read_text()

    roomy = ConfigResource(ConfigResourceType.TOPIC, site.alarms, {"max.message.bytes": "2000000"})
    site.broker.admin(lambda client: client.alter_configs([roomy]))
    site.drain()
    traffic.assert_published(site)


def test_a_clean_stop_saves_everything(site, traffic):
    site.configure(traffic.models, partitions=2)
    for part in traffic.parts(2):
        site.broker.send(site.samples, part)
        daemon = site.start()
        wait_for(lambda d=daemon, p=part: d.metric("monitor_samples_total") == len(p), "scores")
        assert daemon.stop() == 0
        assert site.broker.backlog(site.group, site.samples) == 0
    traffic.assert_published(site)
