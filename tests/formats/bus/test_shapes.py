import math
from dataclasses import replace

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from monitor.demo import plant
from monitor.engine.routes import Routes
from monitor.errors import InputError, MonitorError
from monitor.formats.messages import REASONS, Decoder, encode_samples
from monitor.samples import Samples
from monitor.settings.messages import MessageSettings
from monitor.times import iso
from tests.support.engine import interleaved, route_of
from tests.support.shapes import SHAPES, Record, in_shape, record

LATER = 1e6  # seconds, by when every unit is quiet
MS, STAMP = plant.START // 1000, iso(plant.START)


@pytest.fixture(scope="module")
def route(continuous_fitted):
    return route_of(continuous_fitted, units=("u?",))


def decoder(route, shape, shared=False, **settings) -> Decoder:
    return Decoder(MessageSettings(shape=shape, **settings), Routes([route]), shared)


def everything(reader: Decoder, records) -> Samples:
    decoded = reader.decode(records, 0.0)
    assert decoded.rejected == []
    return Samples.join([block for _, block in decoded.blocks + reader.idle(LATER).blocks])


def readings(reader: Decoder, *records) -> dict:
    """The one sample that the records make: {(unit, tag): value} for what is not missing."""
    got = everything(reader, records)
    assert set(got.times) == {plant.START}
    return {
        (unit, tag): value
        for unit, row in zip(got.units, got.values.tolist(), strict=True)
        for tag, value in zip(got.tags, row, strict=True)
        if not math.isnan(value)
    }


def assert_same(got: Samples, sent: Samples) -> None:
    got, sent = (s.take(np.lexsort((s.times, s.units))) for s in (got, sent.select(got.tags)))
    assert (got.units, got.batches, got.phases) == (sent.units, sent.batches, sent.phases)
    np.testing.assert_array_equal(got.times, sent.times)
    np.testing.assert_array_equal(got.values, sent.values)


def two_units(rows=12) -> Samples:
    return interleaved(*(plant.continuous(rows, seed=n, unit=f"u{n}") for n in (1, 2)))


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_back_the_samples(route, batch_fitted, shape):
    for each, sent in (route, two_units()), (route_of(batch_fitted), plant.batches(2)):
        assert_same(everything(decoder(each, shape), in_shape(sent, shape)), sent)


def test_native_samples_are_understood_under_any_shape(route):
    records = [Record(None, message) for message in encode_samples(two_units())]
    assert_same(everything(decoder(route, "kepware"), records), two_units())


@given(st.sampled_from(SHAPES), st.lists(st.integers(0, 250), max_size=6))
def test_cuts_and_restores_change_nothing(route, shape, cuts):
    sent = two_units()
    records, saved, blocks = in_shape(sent, shape), {}, []
    cuts = sorted(cut % len(records) for cut in cuts)
    for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
        reader = decoder(route, shape, shared=True)
        reader.restore(saved, 0.0)
        blocks += reader.decode(records[start:stop], 0.0).blocks
        saved |= reader.changes()
    assert_same(Samples.join([block for _, block in blocks + reader.idle(LATER).blocks]), sent)


def test_telegraf_one_tag_a_metric_with_quality(route):
    a, b, c = route.tags[:3]
    good = "The operation succeeded. StatusGood (0x0)"
    metrics = [
        {"fields": {a: 1, "Quality": good}},
        {"fields": {b: 2, "Quality": "The value is uncertain. StatusUncertain (0x40000000)"}},
        {"name": c, "fields": {"value": 3}},
    ]
    message = {"metrics": [m | {"tags": {"line": "u1"}, "timestamp": MS} for m in metrics]}
    got = readings(decoder(route, "telegraf", unit_tag="line"), record(message))
    assert got == {("u1", a): 1, ("u1", c): 3}


def test_kepware_list_of_several_devices(route):
    a, b = route.tags[:2]
    values = [
        {"id": f"Channel1.u1.{a}", "v": 1, "q": True, "t": MS},
        {"id": f"Channel1.u1.{b}", "v": 0, "q": False, "t": MS},
        {"id": f"Channel1.u2.{b}", "v": "2.5", "q": True},
        {"id": "Channel1.u2._System._Error", "v": [1], "q": True},
        {"id": f"Channel1.other.{a}", "v": 9, "q": True},
    ]
    got = readings(decoder(route, "kepware"), record({"timestamp": MS, "values": values}))
    assert got == {("u1", a): 1, ("u2", b): 2.5}


def test_addresses_in_the_key_by_template_and_by_point(route):
    a, b = route.tags[:2]
    reader = decoder(
        route,
        "single",
        addresses=["umh.v1.*.{unit}._historian.{tag}"],
        points={"ns=2;i=7": {"unit": "u2", "tag": b}},
    )
    keys = f"umh.v1.acme.u1._historian.{a}", "ns=2;i=7"
    records = [record({"value": 4, "timestamp_ms": MS}, key) for key in keys]
    assert readings(reader, *records) == {("u1", a): 4, ("u2", b): 4}


def test_opcua_status_codes_variants_and_keep_alives(route):
    a, b, c, d = route.tags[:4]
    payload = {
        a: {"Value": {"Type": 11, "Body": 1.5}, "SourceTimestamp": STAMP},
        b: {"StatusCode": {"Code": 0x80310000}, "SourceTimestamp": "1601-01-01T00:00:00Z"},
        c: {"Value": 2, "StatusCode": 0x40000000},
        d: 3,
    }
    frames = [
        {"DataSetWriterName": "u1", "Timestamp": STAMP, "Payload": payload},
        {"DataSetWriterName": "u1", "MessageType": "ua-keepalive"},
    ]
    got = readings(decoder(route, "opcua"), record({"Messages": frames}))
    assert got == {("u1", a): 1.5, ("u1", d): 3}


def test_readings_that_lead_nowhere_are_rejected_with_the_cure(route):
    def reading(unit, tag, ms=MS):
        return record({"unit": unit, "tag": tag, "value": 1, "timestamp": ms})

    a, b = route.tags[:2]
    records = [
        reading("other", a),
        reading("u1", "misspelt"),
        reading("u1", a),
        reading("u1", "not in the model"),
        reading("u2", a),
        reading("u1", a, MS + 2 * plant.PERIOD // 1000 + 60_000),
        reading("u1", b),
    ]
    rejected = decoder(route, "single", max_units=1).decode(records, 0.0).rejected
    assert {each.index: each.reason for each in rejected} == {
        0: "unknown_unit",
        1: "unknown_tag",
        4: "too_many_units",
        6: "late_reading",
    }


@pytest.mark.parametrize("keyed_by_unit", [False, True])
def test_a_unit_split_over_partitions_is_reported_and_has_no_readings(route, keyed_by_unit):
    sent = plant.continuous(5, unit="u1")
    here = route.tags[: len(route.tags) // 2] if keyed_by_unit else route.tags[1:]
    records = [
        record(orjson.loads(each.value) | {"unit": "u1"}, "u1" if keyed_by_unit else None)
        for each in in_shape(sent.select(here), "single")
    ]
    decoded = decoder(route, "single", shared=True).decode(records, 0.0)
    assert decoded.partial == ["u1"]
    assert np.isnan(decoded.blocks[0][1].values).all()
    assert np.isfinite(everything(decoder(route, "single"), records).values).any()


def test_a_unit_keyed_by_name_is_scored_without_one_dead_tag(route):
    records = in_shape(plant.continuous(5, unit="u1").select(route.tags[1:]), "single")
    got = everything(decoder(route, "single", shared=True), records)
    assert np.isfinite(got.values[:, 1]).all()


def test_state_of_units_no_longer_assembled_is_removed(route):
    reader = decoder(route, "telegraf")
    reader.decode(in_shape(two_units(), "telegraf"), 0.0)
    saved = reader.changes()
    assert set(saved) == {"assembly/u1", "assembly/u2"}
    assert reader.changes() == {}
    reader.release(["u1"])
    assert (reader.units(), reader.changes()) == (["u2"], {"assembly/u1": None})
    for other in decoder(route, "native"), decoder(route_of(route.fitted, units=("x",)), "opcua"):
        other.restore(saved, 0.0)
        assert other.changes() == dict.fromkeys(saved)


@pytest.mark.parametrize("raw", [b"\x02later", b"\x01damaged"])
def test_state_that_cannot_be_read_is_refused(route, raw):
    with pytest.raises(MonitorError, match="assembly/u1"):
        decoder(route, "single").restore({"assembly/u1": raw}, 0.0)


def test_a_model_with_no_period_needs_one_in_the_settings(route):
    timeless = route_of(replace(route.fitted, profile=replace(route.fitted.profile, period=None)))
    with pytest.raises(InputError, match="period"):
        decoder(timeless, "single")
    reader = decoder(timeless, "single", period=f"{plant.PERIOD // 1000}ms")
    assert_same(everything(reader, in_shape(two_units(), "single")), two_units())


@pytest.mark.parametrize("bad", [{"addresses": ["{unit}{tag}"]}, {"max_age": 5}, {"period": "0s"}])
def test_unusable_settings_are_refused(bad):
    with pytest.raises(ValidationError):
        MessageSettings(**bad)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)
EXTRAS = (
    "Quality",
    "quality",
    "status",
    "Status",
    "StatusCode",
    "Timestamp",
    "batch",
    "end",
    "unit",
)


def damaged(value, draw):
    """A copy with one part replaced, removed or added."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 5)) == 0:
        return draw(JSON)
    if isinstance(value, list):
        return [damaged(value[0], draw), *value[1:]]
    key = draw(st.sampled_from([*value] * 3 + [*EXTRAS]))
    if draw(st.integers(0, 5)) == 0:
        return {name: item for name, item in value.items() if name != key}
    return value | {key: damaged(value.get(key), draw)}


@pytest.mark.parametrize("shape", ["native", *SHAPES])
@given(data=st.data())
def test_no_record_can_crash_the_decoder(batch_fitted, shape, data):
    sent = plant.batches(1).take(np.arange(1))
    good = encode_samples(sent)[0] if shape == "native" else in_shape(sent, shape)[0].value
    cut = data.draw(st.integers(0, len(good)))
    values = [
        data.draw(st.binary()),
        good[:cut] + data.draw(st.binary(max_size=3)) + good[cut + 1 :],
        *(orjson.dumps(damaged(orjson.loads(good), data.draw)) for _ in range(6)),
    ]
    keys = st.just(b"u1") | st.none() | st.binary()
    reader = decoder(route_of(batch_fitted), shape)
    decoded = reader.decode([Record(data.draw(keys), value) for value in values], 0.0)
    assert {each.reason for each in decoded.rejected} <= set(REASONS)
    assert all(each.detail.encode() for each in decoded.rejected)
    decoder(route_of(batch_fitted), shape).restore(reader.changes(), 0.0)
    for _, block in decoded.blocks + reader.idle(LATER).blocks:
        assert not np.isinf(block.values).any()
        assert all(map(iso, block.times))
