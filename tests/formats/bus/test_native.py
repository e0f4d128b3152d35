import math
import subprocess
import sys

import numpy as np
import orjson
import pytest

from monitor.demo import plant
from monitor.engine.routes import Routes
from monitor.formats.messages import Decoder, encode_samples
from monitor.settings.messages import MessageSettings
from monitor.times import iso
from tests.support.engine import route_of
from tests.support.shapes import Record, record

TIME = "2026-01-05T08:00:00Z"


@pytest.fixture
def route(continuous_fitted):
    return route_of(continuous_fitted, units=("u*", "7", "cstr*"))


def decode(route, *records):
    return Decoder(MessageSettings(), Routes([route])).decode(records, 0.0)


def sample(route, **changes) -> dict:
    return {"unit": "u1", "time": TIME, "values": dict.fromkeys(route.tags, 1.5)} | changes


def test_samples_survive_encoding_and_decoding(batch_fitted):
    route = route_of(batch_fitted)
    sent = plant.batches(2).select(route.tags)
    sent.values[3, 1] = np.nan
    ((_, got),) = decode(route, *(Record(None, m) for m in encode_samples(sent))).blocks
    assert (got.units, got.batches, got.phases) == (sent.units, sent.batches, sent.phases)
    for name in ("times", "values", "ends"):
        np.testing.assert_array_equal(getattr(got, name), getattr(sent, name))


@pytest.mark.parametrize(
    ("written", "reading"),
    [
        ("null", math.nan),
        ('"Bad"', math.nan),
        ('"inf"', math.nan),
        ('""', math.nan),
        ("NaN", math.nan),
        ("-Infinity", math.nan),
        ("1e999", math.nan),
        ('" 2.5"', 2.5),
        ("true", 1),
        ('"OFF"', 0),
        ("18446744073709551615", 2.0**64),
    ],
)
def test_an_odd_reading_leaves_the_others_alone(route, written, reading):
    message = sample(route, unit="u NaN")
    message["values"][route.tags[0]] = "here"
    raw = orjson.dumps(message).replace(b'"here"', written.encode())
    ((_, got),) = decode(route, Record(None, raw)).blocks
    assert got.units == ["u NaN"]
    np.testing.assert_array_equal(got.values[0], [reading] + [1.5] * (len(route.tags) - 1))


def test_tags_may_be_absent_unknown_or_in_another_case(route):
    values = {route.tags[1].swapcase(): 2, route.tags[2]: None, "other": [1]}
    ((_, got),) = decode(route, *[record(sample(route, values=values))] * 2).blocks
    np.testing.assert_array_equal(got.values[:, :3], [[np.nan, 2, np.nan]] * 2)


@pytest.mark.parametrize(
    "time",
    ["2026-01-05T09:00:00+01:00", "2026-01-05 08:00", "1767600000", 1767600000.0]
    + [1767600000 * 1000**power for power in range(4)],
)
def test_times(route, time):
    ((_, got),) = decode(route, record(sample(route, time=time))).blocks
    assert iso(got.times[0]) == TIME


def test_the_unit_may_be_a_number_or_come_from_the_key(route):
    messages = record(sample(route, unit=7)), record(sample(route, unit=None), "u2")
    assert decode(route, *messages).blocks[0][1].units == ["7", "u2"]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (None, "tombstone"),
        (b"", "not_json"),
        (b"\xff\xfe", "not_json"),
        (b'{"unit": "u1", "ti', "not_json"),
        (b"[" * 5000 + b"]" * 5000, "too_deep"),
        (b" " * 600_000, "too_large"),
        (b"[1]", "wrong_shape"),
        ({"values": [1]}, "wrong_shape"),
        ({"values": {plant.KPI: {"v": 1}}}, "wrong_shape"),
        ({"unit": ["u1"]}, "wrong_shape"),
        ({"unit": None}, "wrong_shape"),
        ({"unit": "u" * 257}, "bad_name"),
        ({"unit": "elsewhere"}, "unknown_unit"),
        ({"values": {str(n): 1 for n in range(2001)}}, "too_many_tags"),
        *(({"time": t}, "bad_time") for t in (None, "now", 0, -5, True, 1e300, "9999-01-01", [])),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_message_is_rejected_alone(route, bad, reason):
    bad = record(sample(route, **bad)) if isinstance(bad, dict) else Record(None, bad)
    good = record(sample(route))
    decoded = decode(route, good, bad, good)
    assert [(each.index, each.reason) for each in decoded.rejected] == [(1, reason)]
    assert len(decoded.rejected[0].detail) < 200
    assert decoded.blocks[0][1].values.shape == (2, len(route.tags))


def test_the_daemon_does_not_load_the_table_library():
    code = "import sys, monitor.cli.run; print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
