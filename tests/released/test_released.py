"""What a release wrote must open, whole, in every later one."""

import zipfile

import orjson
import pytest

from tests.released.make import HERE, events_of, started

FACTS = ("id", "unit", "kind", "state", "time", "verdict", "samples", "first_alarm")


@pytest.mark.parametrize(
    "folder", sorted(path.parent for path in HERE.glob("*/state.zip")), ids=lambda path: path.name
)
def test_work_goes_on_from_released_models_and_state(folder):
    with zipfile.ZipFile(folder / "state.zip") as archive:
        records = {name: archive.read(name) for name in archive.namelist()}
    messages, expected = records.pop("messages").splitlines(), orjson.loads(records.pop("events"))
    assert {event.get("kind") for event in expected} >= {"kpi_related", "batch", None}

    decoder, engine = started(folder)
    decoder.restore(records, 0)
    assert engine.restore(records) == []
    events = events_of(decoder, engine, messages)
    for event, then in zip(events, expected, strict=True):
        assert [event.get(fact) for fact in FACTS] == [then.get(fact) for fact in FACTS]
        assert event.get("scores", []) == pytest.approx(then.get("scores", []), rel=1e-6)
