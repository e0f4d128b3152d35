"""Write a set of model files and saved state in the current formats.

Run as `python -m tests.released.make VERSION`. A set also holds the messages that follow the
state, and the events that they gave.
"""

import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import orjson

from monitor.batch.fit import BatchOptions, fit_batch
from monitor.continuous.fit import ContinuousOptions, fit_continuous
from monitor.demo import plant
from monitor.engine.engine import Engine
from monitor.engine.fitted import Fitted
from monitor.formats.messages import Decoder, encode_samples
from monitor.formats.model_file import load_routes, save_model
from monitor.settings.messages import MessageSettings
from monitor.settings.models import ModelSettings
from monitor.times import iso
from tests.support.plant import history

HERE = Path(__file__).parent


def started(folder: Path) -> tuple[Decoder, Engine]:
    names = ("cstr", "reactor")
    routes = load_routes(
        [ModelSettings(file=folder / f"{name}.model", units=(f"{name}-*",)) for name in names]
    )
    return Decoder(MessageSettings(shape="telegraf"), routes), Engine(routes)


def events_of(decoder: Decoder, engine: Engine, messages: list[bytes]) -> list[dict]:
    decoded = decoder.decode([SimpleNamespace(key=None, value=value) for value in messages], 0)
    assert not decoded.rejected
    events = [event for block in decoded.blocks for event in engine.process(*block).events]
    return orjson.loads(orjson.dumps(events))


def halves(readings: list) -> tuple[dict, dict]:
    return dict(readings[:6]), dict(readings[6:])


def main(folder: Path) -> None:
    folder.mkdir()
    normal, good = history(plant.continuous(600)), history(plant.batches(20))
    cstr = fit_continuous(normal, ContinuousOptions(kpis=(plant.KPI,)))
    save_model(Fitted.of(cstr, normal), folder / "cstr.model")
    save_model(Fitted.of(fit_batch(good, BatchOptions()), good), folder / "reactor.model")

    # The state is saved with both units in alarm, a batch half done and a sample half assembled.
    unit = plant.continuous(100, seed=1, fault="rich_feed", onset=20, until=40)
    readings = [
        orjson.dumps({"tags": {"unit": "cstr-1"}, "fields": fields, "timestamp": iso(time)})
        for time, row in zip(unit.times, unit.values.round(3).tolist(), strict=True)
        for fields in halves(list(zip(unit.tags, row, strict=True)))
    ]
    batch = encode_samples(plant.batches(1, seed=1, fault="cooling_loss"))
    decoder, engine = started(folder)
    events_of(decoder, engine, readings[:71] + batch[:50])
    with zipfile.ZipFile(folder / "state.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for key, record in (decoder.changes() | engine.changes()).items():
            archive.writestr(key, record)
        rest = readings[71:] + batch[50:]
        archive.writestr("messages", b"\n".join(rest))
        archive.writestr("events", orjson.dumps(events_of(decoder, engine, rest)))


if __name__ == "__main__":
    main(HERE / sys.argv[1])
