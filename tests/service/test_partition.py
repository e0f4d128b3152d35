"""Crashes between any two commits, with no broker and so at every point that a seed can find."""

import json
import random
from collections import Counter

import pytest

from monitor.engine.routes import Routes
from monitor.formats.model_file import load_routes
from monitor.service.bus import Fetched, Saved, Source
from monitor.service.claims import Claims
from monitor.service.memory import MemoryRecord
from monitor.service.partition import Partition
from monitor.service.status import Status
from monitor.settings.daemon import LimitSettings, Settings
from monitor.settings.kafka import KafkaSettings
from monitor.settings.models import ModelSettings
from tests.support.traffic import assert_same


def routes_of(traffic, **settings) -> Routes:
    entries = traffic.models.items()
    return load_routes([ModelSettings(file=f, units=(u,), **settings) for u, f in entries])


class Log:
    """The records of one partition, and all that has been committed for it."""

    def __init__(self, records: list[tuple[bytes, bytes]]):
        self.records = [MemoryRecord(*record, offset) for offset, record in enumerate(records)]
        self.state, self.checkpoints = {}, 0
        self.out = {"alarms": [], "summaries": [], "scores": [], "dead_letters": []}

    def take_over(self, routes: Routes, **sections) -> None:
        settings = Settings(kafka=KafkaSettings(scores_topic="scores"), **sections)
        self.status = Status()
        self.partition = Partition(0, settings, routes, Source("id", 1), self.status)
        self.partition.restore(Saved(self.state, 0, len(self.records)), now=0)
        self.partition.begin(Claims(1))

    def read(self, count: int) -> None:
        start = self.partition.position
        end = min(start + count, len(self.records))
        self.partition.consume(Fetched(self.records[start:end], end, len(self.records) - end, 0), 0)

    def commit(self, clock: float = 0, last: bool = False) -> None:
        if not (last or self.partition.due(clock)):
            return
        commit, _ = self.partition.take(clock, last=last)
        self.checkpoints += commit.offset is not None
        for stream, messages in commit.messages.items():
            for key, value, _ in messages:
                if stream != "state":
                    self.out[stream].append(json.loads(value))
                elif value is None:
                    self.state.pop(key.decode(), None)
                else:
                    self.state[key.decode()] = value


@pytest.mark.parametrize("seed", range(3))
def test_crashes_change_nothing_that_is_published(traffic, seed):
    records = list(traffic.records)
    for number in range(20):
        records.insert(400 * number, (b"cstr-1", b"[%d]" % number))
    log, routes, chance = Log(records), routes_of(traffic), random.Random(seed)
    log.take_over(routes)
    clock, replays = 0.0, 0
    while log.partition.position < len(records):
        log.read(chance.randint(1, 300))
        clock += chance.uniform(0, 0.4)
        if chance.random() < 0.7:
            log.commit(clock)
        if chance.random() < 0.2:
            log.take_over(routes)
            replays += log.partition.replaying
    log.commit(last=True)

    assert replays >= 3
    assert_same(log.out["alarms"], traffic.alarms)
    assert_same(log.out["summaries"], traffic.summaries)
    assert log.out["dead_letters"] == [[number] for number in range(20)]
    scores = Counter((score["unit"], score["time"]) for score in log.out["scores"])
    assert len(scores) == scores.total() == len(traffic.records)
    assert not [key for key in log.state if "journal" in key]


@pytest.mark.parametrize("change", [{"off_delay": 200}, {"on_delay": 40}, {"exclude": ("*",)}])
def test_after_a_crash_and_new_settings_every_raise_is_cleared_once(traffic, change):
    log = Log(traffic.records)
    log.take_over(routes_of(traffic))
    log.read(450)
    log.commit()
    before = len(log.out["alarms"])
    log.read(1200)
    log.commit()
    journalled = Counter(alarm["state"] for alarm in log.out["alarms"][before:])
    assert log.checkpoints == 1 and journalled["raised"] and journalled["cleared"]

    log.take_over(routes_of(traffic, **change))
    log.read(len(traffic.records))
    log.commit(last=True)
    log.take_over(Routes([]))  # clears whatever the engine still holds
    log.commit(last=True)

    states = {}
    for alarm in log.out["alarms"]:
        states.setdefault(alarm["id"], []).append(alarm["state"])
    assert {tuple(each) for each in states.values()} == {("raised", "cleared")}
    summaries = Counter((each["unit"], each["batch"]) for each in log.out["summaries"])
    assert set(summaries.values()) == {1}


def test_alarms_go_out_at_once_without_the_state(traffic):
    log = Log(traffic.records)
    log.take_over(routes_of(traffic))
    log.commit()
    while log.partition.position < len(traffic.records):
        log.read(200)
        log.commit()
    assert_same(log.out["alarms"], traffic.alarms)
    assert log.checkpoints == 1
    assert not [key for key in log.state if key.startswith("engine/")]


def test_state_with_a_record_missing_is_thrown_away_whole(traffic):
    log = Log(traffic.records)
    log.take_over(routes_of(traffic))
    log.read(600)
    log.commit(last=True)
    del log.state[next(key for key in log.state if "buffer" in key)]

    log.take_over(routes_of(traffic))
    assert log.status.incidents == {"state_lost": 1}
    assert log.partition.engine.units() == []
    log.commit()
    assert list(log.state) == ["ledger/checkpoint"]


def test_units_past_the_limit_are_counted_and_logged(traffic, caplog):
    log = Log(traffic.records)
    log.take_over(routes_of(traffic), limits=LimitSettings(units_per_partition=6))
    log.read(120)
    assert log.status.unscored["too_many_units"] == 20
    assert "raise units_per_partition" in caplog.text
