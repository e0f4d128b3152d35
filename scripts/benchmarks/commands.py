"""The commands that need no broker."""

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from monitor.demo.plant import START
from scripts.benchmarks.processes import Usage, monitor
from scripts.benchmarks.workshop import TE_PERIOD, TE_TAGS, Row, Workshop, at_most, figure

Writer = Callable[[pl.DataFrame, Path], object]


def _write_long(table: pl.DataFrame, path: Path) -> None:
    table.unpivot(index="time", variable_name="tag").sort("time").write_csv(path)


# A name, a file name, a usual number of rows, and how to write one.
FORMATS: tuple[tuple[str, str, int, Writer], ...] = (
    ("CSV", "wide.csv", 20_000, pl.DataFrame.write_csv),
    ("TSV", "wide.tsv", 20_000, lambda table, path: table.write_csv(path, separator="\t")),
    ("Spaced text", "wide.txt", 20_000, lambda table, path: table.write_csv(path, separator=" ")),
    ("Parquet", "wide.parquet", 20_000, pl.DataFrame.write_parquet),
    ("JSON Lines", "wide.jsonl", 20_000, pl.DataFrame.write_ndjson),
    ("xlsx", "wide.xlsx", 2000, pl.DataFrame.write_excel),
    ("Long CSV", "long.csv", 5000, _write_long),
)


def _score(shop: Workshop, name: str, rows: int, write: Writer) -> Usage:
    normal, steps = shop.te("d00_te"), np.arange(rows)
    table = pl.DataFrame(normal[steps % len(normal)], list(TE_TAGS), orient="row")
    times = pl.Series("time", (START + TE_PERIOD * steps).astype("datetime64[us]"))
    data, scores = shop.folder / name, shop.folder / "scores.csv"
    write(table.insert_column(0, times.dt.to_string("%Y-%m-%dT%H:%M:%SZ")), data)
    usage = monitor("score", shop.te_model, data, "-o", scores)

    verdicts = pl.scan_csv(scores, infer_schema=False).filter(pl.col("verdict") != "unscored")
    if (scored := verdicts.select(pl.len()).collect().item()) < rows - 10:
        raise RuntimeError(f"{name}: only {scored:,} of {rows:,} rows were scored")
    data.unlink()
    return usage


def score(shop: Workshop) -> Iterator[Row]:
    """`monitor score` on a million rows"""
    rows = shop.scaled(1_000_000)
    small, large = (_score(shop, "big.csv", n, pl.DataFrame.write_csv) for n in (rows // 4, rows))
    what = f"`monitor score`, {rows:,} rows of 52 tags"
    yield at_most(what, large.wall, 20, " s", f"{figure(large.cpu)} s of CPU")
    detail = f"{figure(large.mib)} against {figure(small.mib)} MiB"
    yield at_most("Its memory, over that for a quarter", large.mib / small.mib, 1.25, "×", detail)


def formats(shop: Workshop) -> Iterator[Row]:
    """`monitor score` on each file format, at two sizes"""
    for label, name, usual, write in FORMATS:
        rows = shop.scaled(usual)
        small, large = (_score(shop, name, n, write) for n in (rows, 10 * rows))
        detail = (
            f"{figure(small.cpu)} and {figure(large.cpu)} s; "
            f"{figure(small.mib)} and {figure(large.mib)} MiB"
        )
        what = f"{label}: CPU to score {10 * rows:,} samples over {rows:,}"
        yield at_most(what, large.cpu / small.cpu, 11, "×", detail)


def startup(shop: Workshop) -> Iterator[Row]:
    """`monitor --help`"""
    yield at_most("`monitor --help`", median(monitor("--help").wall for _ in range(9)), 0.3, " s")
