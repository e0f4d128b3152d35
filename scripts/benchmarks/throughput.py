"""What a sample costs the daemon."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from statistics import median

import numpy as np

from scripts.benchmarks.environments import QUIX, cost_of, python_with
from scripts.benchmarks.fleet import Fleet, SingleTagFleet, with_gaps
from scripts.benchmarks.rig import Cost, Rig, running
from scripts.benchmarks.workshop import (
    TE_KPI,
    TE_ONSET,
    TE_TAGS,
    Row,
    Workshop,
    at_least,
    at_most,
    figure,
    micro,
)

UNITS = 500
SAMPLES = 200_000
FLOOR = "`getmany` + `orjson.loads`"


@dataclass(frozen=True)
class Healthy:
    daemon: Cost
    floor: float


def _steps(shop: Workshop, fleet: Fleet, samples: int = SAMPLES) -> int:
    return shop.scaled(samples // fleet.units)


def _topic(rig: Rig) -> tuple[str, str]:
    return rig.site.broker.address, rig.site.samples


@cache
def healthy(shop: Workshop, units: int = UNITS) -> Healthy:
    """Rounds of the daemon and the floor take turns, so that both meet the same machine."""
    fleet = shop.te_fleet(units)
    costs, floors = [], []
    with running(shop, fleet) as rig:
        for _ in range(3 if units == UNITS else 1):
            costs.append(rig.play(_steps(shop, fleet)))
            floors.append(cost_of(sys.executable, "read_only.py", *_topic(rig), costs[-1].samples))
    return Healthy(sorted(costs, key=lambda cost: cost.cpu)[len(costs) // 2], median(floors))


def _over_floor(shop: Workshop, units: int, limit: float) -> Row:
    run = healthy(shop) if units == UNITS else healthy(shop, units)
    what = f"Daemon CPU per sample over {FLOOR}, {units:,} unit{'s' * (units > 1)}"
    detail = f"{micro(run.daemon.cpu)} against {micro(run.floor)}"
    return at_most(what, run.daemon.cpu / run.floor, limit, "×", detail)


def _over_healthy(shop: Workshop, what: str, cost: Cost) -> Row:
    ratio = cost.cpu / healthy(shop).daemon.cpu
    return at_most(f"{what}, over the healthy cost", ratio, 3, "×", micro(cost.cpu))


def daemon(shop: Workshop) -> Iterator[Row]:
    """500 healthy units, against reading and parsing alone"""
    yield _over_floor(shop, UNITS, 2.5)


def units(shop: Workshop) -> Iterator[Row]:
    """the same with 1 unit and with 10,000, and the memory of those"""
    yield _over_floor(shop, 1, 4)
    yield _over_floor(shop, 10_000, 4)
    yield at_most("Peak memory with 10,000 units", healthy(shop, 10_000).daemon.mib, 500, " MiB")


def quix(shop: Workshop) -> Iterator[Row]:
    """the same job on Quix Streams"""
    training, kpi = shop.te("d00"), TE_TAGS.index(TE_KPI)
    file = shop.folder / "quix.npz"
    np.savez(
        file,
        tags=np.delete(TE_TAGS, kpi),
        values=np.delete(training, kpi, axis=1),
        kpi=training[:, kpi],
    )
    fleet = shop.te_fleet(UNITS)
    with running(shop, fleet) as rig:
        samples = rig.play(_steps(shop, fleet, 50_000)).samples
        arguments = (*_topic(rig), samples, file, shop.folder / "quix-state")
        cost = cost_of(python_with(QUIX), "on_quix.py", *arguments)
    ratio = cost / healthy(shop).daemon.cpu
    yield at_least("Quix Streams' CPU over the daemon's", ratio, 5, "×", micro(cost))


def stress(shop: Workshop) -> Iterator[Row]:
    """a fault on every unit; three tags missing on every unit"""
    lacking = shop.te("d00_te")
    lacking[:, [2, 17, 45]] = np.nan
    for what, table in (
        ("A fault on every unit", shop.te("d01_te")[TE_ONSET:]),
        ("Three tags missing on every unit", lacking),
    ):
        fleet = shop.te_fleet(UNITS, table)
        with running(shop, fleet) as rig:
            cost = rig.play(_steps(shop, fleet))
        yield _over_healthy(shop, what, cost)


def batches(shop: Workshop) -> Iterator[Row]:
    """500 interleaved batches with time warping, early and late in the batch"""
    with running(shop, shop.batch_fleet(shop.scaled(UNITS)), shop.long_batch_model) as rig:
        early = rig.play(100)
        middle = rig.play(1000 - rig.step)
        late = rig.play(100)
    yield _over_healthy(shop, f"{rig.fleet.units} interleaved batches of 52 tags", middle)
    detail = f"{micro(late.cpu)} against {micro(early.cpu)}"
    what = "A batch's samples from 1,000 on, over those from 10 on"
    yield at_most(what, late.cpu / early.cpu, 1.25, "×", detail)


def growth(shop: Workshop) -> Iterator[Row]:
    """random gaps, one tag per message and published scores, at two sizes"""
    gappy = shop.te_fleet(UNITS, with_gaps(shop.te("d00_te"), 0.02))
    single = shop.te_fleet(UNITS // 5, kind=SingleTagFleet)
    for what, fleet, samples, settings in (
        ("2 % of readings missing at random", gappy, 20_000, {}),
        ("One tag per message", single, 2000, {"extra": SingleTagFleet.SETTINGS}),
        ("Scores published", shop.te_fleet(UNITS), 20_000, {"scores_topic": "scores"}),
    ):
        with running(shop, fleet, **settings) as rig:
            steps = _steps(shop, fleet, samples)
            small, large = rig.play(steps), rig.play(10 * steps)
        detail = (
            f"{micro(small.cpu)} and {micro(large.cpu)} a sample; "
            f"{figure(small.mib)} and {figure(large.mib)} MiB"
        )
        what += f": CPU for {large.samples:,} samples over {small.samples:,}"
        yield at_most(what, 10 * large.cpu / small.cpu, 11, "×", detail)


def workers(shop: Workshop) -> Iterator[Row]:
    """two workers in one group"""
    fleet = shop.te_fleet(UNITS)
    with running(shop, fleet, workers=2) as rig:
        cost = rig.play(_steps(shop, fleet))
        scored = rig.scored()
    yield at_most("Two workers: the busier one's share", 100 * max(scored) / sum(scored), 55, " %")
    ratio = cost.cpu / healthy(shop).daemon.cpu
    yield at_most("Two workers: their CPU together over one's", ratio, 1.25, "×", micro(cost.cpu))
