from itertools import islice

import pytest

from monitor.demo import plant, show, story
from monitor.engine.engine import Engine
from monitor.events import Alarm
from monitor.samples import Samples
from monitor.times import iso

FAULTS = {("cstr-1", "kpi_related"), ("cstr-2", "kpi_unrelated"), ("reactor-1", "batch")}


@pytest.fixture(scope="module")
def first_round():
    moments = list(islice(story.moments(), story.ROUND))
    routes = story.fit_routes()
    engine, alarms = Engine(routes), []
    for route in routes:
        rows = [row for at in moments for row in at.samples if route.watches(row.units[0])]
        events = engine.process(route, Samples.join(rows)).events
        alarms += [event for event in events if isinstance(event, Alarm)]
    return moments, alarms


def test_only_the_faulty_units_alarm_and_all_recover(first_round):
    _, alarms = first_round
    assert {alarm.unit for alarm in alarms} == {unit for unit, _ in FAULTS}
    assert set({alarm.id: alarm.state for alarm in alarms}.values()) == {"cleared"}


@pytest.mark.parametrize(("unit", "kind"), sorted(FAULTS))
def test_each_alarm_follows_its_fault_soon_and_stays_for_seconds(first_round, unit, kind):
    moments, alarms = first_round
    seconds = {iso(at.time): (at.time - plant.START) / plant.PERIOD * show.PACE for at in moments}
    onset = next(seconds[iso(at.time)] for at in moments if unit in dict(at.news))
    raised, cleared, *_ = (seconds[a.time] for a in alarms if (a.unit, a.kind) == (unit, kind))
    assert onset <= raised < onset + 3
    assert raised - show.HEAD_START * show.PACE < 10
    assert cleared - raised > 8


def test_the_faults_come_round_again():
    moments = islice(story.moments(), story.ROUND, 2 * story.ROUND)
    assert {unit for at in moments for unit, _ in at.news} == {unit for unit, _ in FAULTS}
