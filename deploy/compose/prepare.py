"""Record the simulated plant into a folder and fit its models, for the Compose example."""

import subprocess
import sys
from pathlib import Path

import polars as pl

from monitor.demo import plant
from monitor.samples import Samples
from monitor.times import iso


def record(path: Path, *parts: Samples) -> Path:
    pl.concat(_table(part) for part in parts).write_csv(path)
    return path


def _table(samples: Samples) -> pl.DataFrame:
    columns = {"time": [iso(time) for time in samples.times], "unit": samples.units}
    if samples.batches:
        columns |= {"batch": samples.batches, "phase": samples.phases}
    return pl.DataFrame(columns | dict(zip(samples.tags, samples.values.T, strict=True)))


def fit(*arguments: str | Path) -> None:
    subprocess.run(["monitor", "fit", *arguments], check=True)


def main(folder: Path) -> None:
    normal = record(folder / "cstr.csv", plant.continuous(1500))
    fit("continuous", normal, "--kpi", plant.KPI, "-o", folder / "cstr.model")
    fit("batch", record(folder / "reactor.csv", plant.batches(40)), "-o", folder / "reactor.model")

    # At a sample a second, these last about half an hour.
    record(
        folder / "cstr-live.csv",
        plant.continuous(1800, seed=1, unit="cstr-1", fault="rich_feed", onset=120, until=420),
        plant.continuous(1800, seed=2, unit="cstr-2", fault="fouling", onset=60, until=600),
        plant.continuous(1800, seed=3, unit="cstr-3"),
    )
    record(
        folder / "reactor-live.csv",
        plant.batches(16, seed=1, unit="reactor-1"),
        plant.batches(16, seed=2, unit="reactor-2", fault="cooling_loss"),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
