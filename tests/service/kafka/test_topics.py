"""Topics that change under a running group, and units that turn up on the wrong partition."""

import signal

from aiokafka import TopicPartition
from aiokafka.admin import NewPartitions, RecordsToDelete

from monitor.demo import plant
from tests.support.kafka import wait_for
from tests.support.traffic import keyed


def faulty(count: int, unit: str = "cstr-1") -> list:
    """An alarm is raised near sample 20, and stays."""
    return keyed(plant.continuous(count, seed=1, fault="fouling", onset=20, unit=unit))


def incidents(kind: str, *daemons) -> float:
    return sum(daemon.metric("monitor_incidents_total", kind=kind) for daemon in daemons)


def open_alarms(site) -> list[dict]:
    alarms = {}
    for alarm in site.broker.messages(site.alarms):
        if alarm["state"] == "raised":
            alarms[alarm["id"]] = alarm
        else:
            del alarms[alarm["id"]]
    return list(alarms.values())


def delete(site, topic: str) -> None:
    site.broker.admin(lambda client: client.delete_topics([topic]))
    wait_for(lambda: topic not in site.broker.topics(), f"{topic} to go")


def test_an_offset_that_aged_out_is_reported_and_reading_goes_on(site, continuous_model_file):
    site.configure({"*": continuous_model_file})
    records = faulty(100)
    site.broker.send(site.samples, records[:10])
    daemon = site.start()
    site.drain()
    daemon.stop()

    site.broker.send(site.samples, records[10:])
    expired = {TopicPartition(site.samples, 0): RecordsToDelete(before_offset=40)}
    site.broker.admin(lambda client: client.delete_records(expired))
    daemon = site.start()
    site.drain()
    assert incidents("offset_expired", daemon) == 1
    assert "30 records were deleted" in daemon.log.read_text()
    assert daemon.metric("monitor_samples_total") == 60
    assert open_alarms(site)


def test_a_recreated_topic_is_read_from_its_start_however_long_it_is(site, continuous_model_file):
    site.configure({"*": continuous_model_file})
    records = faulty(100)
    site.broker.send(site.samples, records[:10])
    daemon = site.start()
    site.drain()
    daemon.stop()

    # The saved offset is a valid one in the new topic too, so offsets alone cannot tell.
    delete(site, site.samples)
    site.broker.create(site.samples)
    site.broker.send(site.samples, records[10:50])
    daemon = site.start()
    site.drain()
    assert incidents("topic_recreated", daemon) == 1
    assert daemon.metric("monitor_samples_total") == 40

    daemon.process.send_signal(signal.SIGSTOP)  # or it would make the broker recreate the topic
    delete(site, site.samples)
    site.broker.create(site.samples)
    site.broker.send(site.samples, records[50:60])
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: daemon.metric("monitor_samples_total") == 50, "the new topic to be read")
    assert incidents("topic_recreated", daemon) == 2


def test_alarms_on_a_partition_that_no_longer_exists_are_cleared(site, continuous_model_file):
    site.configure({"*": continuous_model_file}, partitions=2)
    site.broker.send(site.samples, faulty(60), partition=1)
    daemon = site.start()
    site.drain()
    daemon.stop()
    assert open_alarms(site)

    delete(site, site.samples)
    site.broker.create(site.samples, partitions=1)
    site.start()
    wait_for(lambda: not open_alarms(site), "the alarm to be cleared")


def test_added_partitions_are_read_and_a_unit_that_moves_is_let_go(site, continuous_model_file):
    site.configure({"*": continuous_model_file})
    records = faulty(120)
    site.broker.send(site.samples, records[:60])
    daemon = site.start()
    site.drain()
    before = {alarm["id"] for alarm in open_alarms(site)}

    site.broker.admin(lambda client: client.create_partitions({site.samples: NewPartitions(3)}))
    wait_for(lambda: len(daemon.partitions()) == 3, "the new partitions to be taken")
    assert incidents("partitions_added", daemon) == 1
    site.broker.send(site.samples, records[60:], partition=2)
    site.drain()
    wait_for(
        lambda: before.isdisjoint(a["id"] for a in open_alarms(site)), "the old alarm to clear"
    )
    assert before and open_alarms(site)
    assert (incidents("unit_moved", daemon), incidents("unit_split", daemon)) == (1, 0)


def test_a_unit_on_two_workers_is_reported_and_unscored_until_cured(site, continuous_model_file):
    site.configure({"*": continuous_model_file}, partitions=2)
    workers = [site.start(), site.start()]
    wait_for(lambda: [len(w.partitions()) for w in workers] == [1, 1], "a partition each")
    records = keyed(plant.continuous(90, seed=1))

    def send(rows: list, partitions: list[int]) -> float:
        """How many of the rows come out unscored."""
        before = sum(w.metric("monitor_samples_total", verdict="unscored") for w in workers)
        for turn, partition in enumerate(partitions):
            site.broker.send(site.samples, rows[turn :: len(partitions)], partition=partition)
        site.drain()
        return sum(w.metric("monitor_samples_total", verdict="unscored") for w in workers) - before

    send(records[:20], [0, 1])
    wait_for(lambda: all(incidents("unit_split", w) for w in workers), "both to report the unit")
    assert "cstr-1 is also on partition" in workers[0].log.read_text()
    assert send(records[20:40], [0, 1]) == 20

    send(records[40:50], [0])
    wait_for(lambda: sum(len(w.units()) for w in workers) == 1, "one worker to let the unit go")
    wait_for(
        lambda: any("on one partition again" in w.log.read_text() for w in workers), "the cure"
    )
    assert send(records[50:], [0]) <= 5  # the warm-up


def test_lost_state_is_reported_and_old_alarms_are_not_repeated(site, continuous_model_file):
    site.configure({"*": continuous_model_file})
    site.broker.send(site.samples, faulty(60))
    daemon = site.start()
    site.drain()
    daemon.stop()
    published = site.broker.messages(site.alarms)

    state = f"{site.group}.{site.samples}.state"
    delete(site, state)
    site.broker.create(state)  # as a broker would on first use: not compacted
    daemon = site.start().wait_ready()
    site.drain()
    assert incidents("state_lost", daemon) == 1
    assert f"set cleanup.policy=compact on {state}" in daemon.log.read_text()
    assert site.broker.messages(site.alarms) == published != []


def test_a_state_topic_deleted_under_a_worker_is_not_restored_in_part(site, traffic):
    site.configure(traffic.models)
    first, second, third, *_ = traffic.parts(20)
    site.broker.send(site.samples, first)
    daemon = site.start()
    site.drain()

    state = f"{site.group}.{site.samples}.state"
    daemon.process.send_signal(signal.SIGSTOP)
    delete(site, state)
    site.broker.create(state)
    site.broker.send(site.samples, second[:12])
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: incidents("state_lost", daemon), "the loss to be reported")
    site.broker.send(site.samples, third)
    site.drain()
    daemon.stop()
    assert incidents("state_lost", site.start().wait_ready()) == 0


def test_state_from_a_later_version_stops_the_daemon_with_the_cure(site, continuous_model_file):
    site.configure({"*": continuous_model_file})
    site.start().wait_ready().stop()
    later = (b"ledger/checkpoint", b'{"format": 99}')
    site.broker.send(f"{site.group}.{site.samples}.state", [later])
    done = site.command("run", env={"MONITOR_HTTP__PORT": "0"})
    assert done.returncode == 1
    assert "format 99" in done.stderr and "Traceback" not in done.stderr
