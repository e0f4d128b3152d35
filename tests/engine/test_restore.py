"""Stopping, restoring and changing models."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.batch.fit import BatchOptions, fit_batch
from monitor.demo import plant
from monitor.engine.engine import Engine
from monitor.engine.fitted import Fitted
from monitor.engine.routes import Routes
from monitor.errors import MonitorError
from monitor.samples import Samples
from monitor.times import DAY
from tests.support.engine import (
    Store,
    alarms,
    edited,
    interleaved,
    route_of,
    rows,
    run,
    summaries,
)
from tests.support.plant import history

FAULTY = plant.continuous(100, seed=2, fault="rich_feed", onset=30)
BAD_BATCH = edited(plant.batches(1, seed=7), slice(50, None), "PI202_REACTOR_kPa", 900.0)


def roughened(samples: Samples, rng) -> Samples:
    """With holes, a dead stretch, a stop, a wrong date, and lost, repeated and swapped rows."""
    size = len(samples)
    values = np.where(rng.random(samples.values.shape) < 0.02, np.nan, samples.values)
    dead, stop, wrong = rng.integers(size, size=3)
    values[dead : dead + 6], values[stop : stop + 4] = np.nan, -1.0
    times = samples.times.copy()
    times[wrong : wrong + rng.integers(1, 4)] += 999 * DAY
    order = np.repeat(np.arange(size), rng.choice(3, size, p=[0.02, 0.95, 0.03]))
    order = order[np.argsort(np.arange(len(order)) + rng.normal(0, 0.35, len(order)))]
    return replace(samples, values=values, times=times).take(order)


def continuous_streams(seed):
    frozen = edited(plant.continuous(150, seed=seed, unit="c"), slice(40, 90), "FI101_FEED_m3h", 24)
    return "PI102_REACTOR_kPa > 0", [
        plant.continuous(150, seed=seed, fault="rich_feed", onset=30, until=70, unit="a"),
        plant.continuous(150, seed=seed, fault="fouling", onset=60, unit="b"),
        frozen,
    ]


def batch_streams(seed):
    bad = plant.batches(2, seed=seed, fault="cooling_loss", unit="a")
    return "TI202_REACTOR_degC > 0", [bad, replace(plant.batches(2, unit="b"), ends=None)]


@pytest.mark.parametrize("kind", ["continuous", "batch"])
@settings(max_examples=20)
@given(
    seed=st.integers(0, 1000),
    plan=st.lists(st.tuples(st.integers(1, 60), st.sampled_from("-sr")), min_size=1, max_size=12),
)
def test_no_cut_or_restore_changes_an_event(continuous_fitted, batch_fitted, kind, seed, plan):
    fitted = batch_fitted if kind == "batch" else continuous_fitted
    running, streams = (batch_streams if kind == "batch" else continuous_streams)(seed)
    rng = np.random.default_rng(seed)
    samples = interleaved(*(roughened(stream, rng) for stream in streams))
    whole = run(fitted, samples, running=running)
    assert alarms(whole.events)

    route = route_of(fitted, running=running)
    engine, store, results, start = Engine(Routes([route])), Store(), [], 0
    while start < len(samples):
        size, then = plan[len(results) % len(plan)]
        results.append(engine.process(route, rows(samples, slice(start, start + size))))
        start += size
        if then != "-":
            store.save(engine)
        if then == "r":
            engine, events = store.restored(route)
            assert events == []

    events = [event for result in results for event in result.events]
    assert sorted(events, key=lambda e: e.unit) == sorted(whole.events, key=lambda e: e.unit)
    for name in ("verdict", "reason", "alarm"):
        pieces = np.concatenate([getattr(result, name) for result in results])
        assert np.array_equal(pieces, getattr(whole, name))


def saved(fitted, samples) -> tuple[Store, list]:
    route, store = route_of(fitted), Store()
    engine = Engine(Routes([route]))
    events = engine.process(route, samples).events
    store.save(engine)
    return store, events


def standing(events):
    cleared = {event.id for event in alarms(events) if event.state == "cleared"}
    return [event for event in alarms(events) if event.id not in cleared]


def test_only_the_tail_of_a_buffer_is_written_and_it_goes_when_the_batch_ends(batch_fitted):
    store, _ = saved(batch_fitted, rows(BAD_BATCH, slice(70)))
    route = route_of(batch_fitted)
    engine, _ = store.restored(route)
    engine.process(route, rows(BAD_BATCH, [70]))
    assert [key for key in store.save(engine) if "buffer" in key] == ["engine/buffer/2/reactor-1"]
    assert store.save(engine) == {}
    engine.process(route, rows(BAD_BATCH, slice(71, None)))
    store.save(engine)
    assert list(store) == ["engine/units/0/0"]


def test_under_a_new_model_old_alarms_clear_and_a_standing_fault_alarms_again(continuous_fitted):
    store, before = saved(continuous_fitted, rows(FAULTY, slice(60)))
    assert standing(before)
    route = route_of(replace(continuous_fitted, fingerprint="another"))
    engine, events = store.restored(route)
    assert standing(before + events) == []
    after = engine.process(route, rows(FAULTY, slice(55, None)))
    assert after.columns()["reason"][0] == "late"
    assert [alarm.kind for alarm in standing(after.events)] == ["kpi_related"]


def test_a_running_batch_is_rescored_under_a_new_model(batch_fitted):
    fewer_tags = history(plant.batches(25, seed=1).select(plant.BATCH_TAGS[:0:-1]))
    new = Fitted.of(fit_batch(fewer_tags, BatchOptions()), fewer_tags)
    store, before = saved(batch_fitted, rows(BAD_BATCH, slice(70)))
    route = route_of(new)
    engine, events = store.restored(route)
    expected = run(new, BAD_BATCH).events
    assert standing(before + events) == expected[:1]

    store.save(engine)
    engine, _ = store.restored(route)
    assert engine.process(route, rows(BAD_BATCH, slice(70, None))).events == expected[1:]


def test_a_unit_that_no_model_watches_is_closed_and_forgotten(batch_fitted):
    store, before = saved(batch_fitted, rows(BAD_BATCH, slice(70)))
    engine, events = store.restored(route_of(batch_fitted, exclude=("reactor-*",)))
    assert standing(before + events) == []
    assert [(s.ended_by, s.verdict) for s in summaries(events)] == [("abandoned", "abnormal")]
    store.save(engine)
    assert store == {}


def test_a_released_unit_is_closed_and_the_others_are_untouched(batch_fitted):
    names = [f"r{number}" for number in range(33)]  # more than one page
    streams = [replace(BAD_BATCH, units=[name] * len(BAD_BATCH)) for name in names]
    route, store = route_of(batch_fitted), Store()
    engine = Engine(Routes([route]))
    before = engine.process(route, interleaved(*(rows(s, slice(70)) for s in streams))).events
    store.save(engine)
    events = engine.release(["r0", "unknown"])
    assert {alarm.unit for alarm in standing(before + events)} == set(names[1:])
    store.save(engine)
    assert not any(key.endswith("/r0") for key in store)

    engine, _ = store.restored(route)
    assert engine.units() == names[1:]
    rest = engine.process(route, rows(streams[-1], slice(70, None))).events
    assert rest == run(batch_fitted, streams[-1]).events[1:]


def test_a_shorter_delay_takes_effect_on_a_count_already_past_it(continuous_fitted):
    slow, store = route_of(continuous_fitted, on_delay=500), Store()
    engine = Engine(Routes([slow]))
    assert engine.process(slow, rows(FAULTY, slice(60))).events == []
    store.save(engine)
    quick = route_of(continuous_fitted)
    engine, _ = store.restored(quick)
    assert engine.process(quick, rows(FAULTY, [60])).alarm[0]


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda record: record.replace(b'"format":1', b'"format":9'), "upgrade monitor"),
        (lambda record: record[:20], "damaged"),
        (lambda record: record[:-8], "damaged"),
    ],
)
def test_state_that_cannot_be_read_is_refused(continuous_fitted, damage, said):
    store, _ = saved(continuous_fitted, FAULTY)
    damaged = Store({key: damage(record) for key, record in store.items()})
    with pytest.raises(MonitorError, match=said):
        damaged.restored(route_of(continuous_fitted))


def test_views_show_the_latest_samples(continuous_fitted):
    route = route_of(continuous_fitted)
    engine = Engine(Routes([route]))
    samples = plant.continuous(300, seed=2, fault="rich_feed", onset=250)
    earlier = engine.process(route, rows(samples, slice(200)), now=1.0)
    result = engine.process(route, rows(samples, slice(200, None)), now=2.0)
    view = engine.view("cstr-1")
    assert np.array_equal(view.trend.times, samples.times[-120:])
    np.testing.assert_allclose(view.trend.values[-100:, 0], result.columns()["t2_related"], 1e-6)
    assert view.overview.heard.tolist() == [2.0]
    assert list(view.overview.alarms[0]) == standing(result.events)
    raises = [
        e for e in alarms(earlier.events + result.events, "kpi_related") if e.state == "raised"
    ]
    assert view.overview.raised["kpi_related"][0] == len(raises) > 0
