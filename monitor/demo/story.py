"""What happens in the demo: two units of each kind, and three faults that come round again."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, cycle

import numpy as np

from monitor.batch.fit import BatchOptions, fit_batch
from monitor.continuous.fit import fit_continuous
from monitor.continuous.options import ContinuousOptions
from monitor.demo import plant
from monitor.engine.fitted import Fitted
from monitor.engine.routes import Route, Routes
from monitor.samples import History, Samples
from monitor.settings.models import ModelSettings

TRAINING_SAMPLES = 1000
TRAINING_BATCHES = 30

ROUND = 330  # periods from one fault on a stirred reactor to its next
FAULT_LENGTH = 60

NEWS = {
    "rich_feed": "the feed turns 30 % richer, which will spoil the product",
    "fouling": "the cooler fouls, and the controller keeps the product on target",
    "cooling_loss": "the jacket loses half of its cooling",
    plant.NORMAL: "the fault is mended",
}


@dataclass(frozen=True)
class Moment:
    """One period of the plant."""

    time: int
    samples: list[Samples]  # a single row for each unit that is running
    news: list[tuple[str, str]]  # a unit, and what has just been done to it


def fit_routes() -> Routes:
    """Fit both models on normal running. The story's own seeds are never trained on."""
    normal = History(plant.continuous(TRAINING_SAMPLES), plant.PERIOD, regular=True)
    good = History(plant.batches(TRAINING_BATCHES), plant.PERIOD, regular=True)
    stirred = fit_continuous(normal, ContinuousOptions(kpis=(plant.KPI,)))
    quality = {plant.QUALITY: plant.final_quality(good.samples)}
    polymer = fit_batch(good, BatchOptions(quality=quality))
    return Routes(
        [
            _route("cstr", Fitted.of(stirred, normal)),
            _route("reactor", Fitted.of(polymer, good)),
        ]
    )


def _route(name: str, fitted: Fitted) -> Route:
    settings = ModelSettings.model_validate({"file": name, "units": [f"{name}-*"]})
    return Route(name, fitted, settings)


def moments() -> Iterator[Moment]:
    """The plant, period by period, without end."""
    units = [
        _stirred_unit("cstr-1", seed=1, fault="rich_feed", onset=25),
        _stirred_unit("cstr-2", seed=34, fault="fouling", onset=40),
        _batch_unit("reactor-1", seed=7, faults=["cooling_loss", None, None]),
        _batch_unit("reactor-2", seed=4, faults=[None]),
    ]
    conditions: dict[str, str] = {}
    for time in count(plant.START, plant.PERIOD):
        samples = [sample for sample in map(next, units) if sample is not None]
        now = {row.units[0]: str(row.labels[0]) for row in samples if row.labels}
        news = [
            (unit, NEWS[condition])
            for unit, condition in now.items()
            if condition != conditions.get(unit, plant.NORMAL)
        ]
        conditions |= now
        yield Moment(time, samples, news)


def _stirred_unit(
    unit: str, seed: int, fault: plant.ContinuousFault, onset: int
) -> Iterator[Samples | None]:
    faults = [fault if 0 <= row - onset < FAULT_LENGTH else plant.NORMAL for row in range(ROUND)]
    readings = plant.stirred_reactor(cycle(faults), seed)
    for time, values, label in zip(count(plant.START, plant.PERIOD), readings, cycle(faults)):
        yield Samples(plant.CONTINUOUS_TAGS, [unit], np.array([time]), values[None], labels=[label])


def _batch_unit(
    unit: str, seed: int, faults: list[plant.BatchFault | None]
) -> Iterator[Samples | None]:
    start = plant.START
    for number, fault in enumerate(cycle(faults), 1000 * seed + 1):
        batch = plant.batches(
            1, seed=seed, fault=fault, onset=30, unit=unit, start=start, first_id=number
        )
        yield from map(batch.take, np.arange(len(batch))[:, None])
        yield from [None] * plant.TURNAROUND
        start += plant.PERIOD * (len(batch) + plant.TURNAROUND)
