"""The data, models and broker that the rows share. Each is made when first needed."""

import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from monitor.arrays import Floats
from monitor.demo import plant
from monitor.times import MINUTE
from scripts.benchmarks.fleet import Fleet, staggered
from scripts.benchmarks.processes import monitor
from tests.support.kafka import Broker
from tests.support.programs import SCRIPTS

TE_TAGS = (*(f"XMEAS_{n}" for n in range(1, 42)), *(f"XMV_{n}" for n in range(1, 12)))
TE_KPI = "XMEAS_35"
TE_PERIOD = 3 * MINUTE
TE_ONSET = 160

LONG_TAGS = tuple(f"SENSOR_{n}" for n in range(1, 53))
STRETCH = 13  # samples of a long batch for each of the simulated reactor's


@dataclass(frozen=True)
class Row:
    what: str
    measured: str
    target: str
    met: bool


def at_most(what: str, value: float, limit: float, unit: str, detail: str = "") -> Row:
    return Row(what, _measured(value, unit, detail), f"≤ {limit:g}{unit}", value <= limit)


def at_least(what: str, value: float, limit: float, unit: str, detail: str = "") -> Row:
    return Row(what, _measured(value, unit, detail), f"≥ {limit:g}{unit}", value >= limit)


def _measured(value: float, unit: str, detail: str) -> str:
    return f"{figure(value)}{unit}" + (f" ({detail})" if detail else "")


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def micro(seconds: float) -> str:
    return f"{figure(seconds * 1e6)} µs"


class Workshop:
    def __init__(self, folder: Path, scale: float, closing: ExitStack) -> None:
        self.folder, self._scale, self._closing = folder, scale, closing

    def scaled(self, size: int) -> int:
        return max(round(size * self._scale), 2)

    @cached_property
    def broker(self) -> Broker:
        return self._closing.enter_context(Broker(self.folder / "kafka"))

    @cached_property
    def recordings(self) -> Path:
        command = [sys.executable, SCRIPTS / "recordings"]
        return Path(subprocess.check_output(command, text=True).strip())

    def te(self, name: str) -> Floats:
        """(samples, 52)"""
        table = np.loadtxt(self.recordings / "te" / f"{name}.dat")
        return table if table.shape[1] == len(TE_TAGS) else table.T

    @cached_property
    def te_model(self) -> Path:
        path, training = self.folder / "te.model", self.recordings / "te" / "d00.dat"
        monitor("fit", "continuous", training, "--kpi", TE_KPI, "-o", path)
        return path

    def te_fleet(self, units: int, table: Floats | None = None, kind: type[Fleet] = Fleet) -> Fleet:
        """Units that replay the normal test run, or the given table."""
        table = self.te("d00_te") if table is None else table
        return kind(units, TE_TAGS, table, staggered(len(table)), TE_PERIOD)

    @cached_property
    def long_batch_model(self) -> Path:
        """With no phase column, so that live batches are aligned by time warping."""
        path, data = self.folder / "long.model", self.folder / "long.parquet"
        frames = [
            pl.DataFrame(batch, list(LONG_TAGS), orient="row").with_columns(batch=pl.lit(number))
            for number, batch in enumerate(long_batches(30, seed=0))
        ]
        pl.concat(frames).write_parquet(data)
        monitor("fit", "batch", data, "-o", path)
        return path

    def batch_fleet(self, units: int) -> Fleet:
        """Units that each run one of twenty good batches that the model has not seen."""
        batches = long_batches(20, seed=1)
        starts = np.cumsum([0, *map(len, batches[:-1])]).tolist()
        table = np.concatenate(batches)
        return Fleet(
            units, LONG_TAGS, table, lambda unit, step: starts[unit % 20] + step, MINUTE, "B1"
        )


def long_batches(count: int, seed: int) -> list[Floats]:
    """The simulated reactor, sampled more often and seen through 52 sensors: 1,300 rows or so."""
    sensors = np.random.default_rng(0).standard_normal((len(plant.BATCH_TAGS), len(LONG_TAGS)))
    spread = plant.batches(1).values.std(axis=0)
    noise = np.random.default_rng([seed, 1])
    batches = []
    for number in range(count):
        coarse = plant.batches(1, seed=seed, first_id=number).values / spread @ sensors
        steps = np.arange(len(coarse))
        places = np.arange(STRETCH * (len(coarse) - 1)) / STRETCH
        fine = np.column_stack([np.interp(places, steps, column) for column in coarse.T])
        batches.append((50 + fine + noise.normal(scale=0.1, size=fine.shape)).round(3))
    return batches
