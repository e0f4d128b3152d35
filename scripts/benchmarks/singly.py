"""One sample at a time, in one process, beside the open libraries."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from monitor.engine.engine import Engine
from monitor.engine.routes import Route, Routes
from monitor.formats.model_file import load_model
from monitor.formats.recordings import ReadOptions, Recordings
from monitor.samples import Samples
from scripts.benchmarks.environments import BIBMON, PROCESS_IMPROVE, cost_of, python_with
from scripts.benchmarks.processes import monitor
from scripts.benchmarks.workshop import TE_TAGS, Row, Workshop, at_least, micro


def bibmon(shop: Workshop) -> Iterator[Row]:
    """one continuous sample at a time, against BibMon"""
    rows, data = min(shop.scaled(960), 960), shop.folder / "bibmon.npz"
    np.savez(data, tags=TE_TAGS, training=shop.te("d00"), live=shop.te("d00_te")[:rows])
    theirs = cost_of(python_with(BIBMON), "on_bibmon.py", data)
    route = _route(shop.te_model)
    ours = _cost(route, _read(shop.recordings / "te" / "d00_te.dat", route))
    yield _row("BibMon", theirs, ours)


def process_improve(shop: Workshop) -> Iterator[Row]:
    """one batch sample at a time, against process-improve"""
    nylon, model = shop.recordings / "nylon.csv", shop.folder / "nylon.model"
    monitor("fit", "batch", nylon, "--exclude", "57", "-o", model)
    route = _route(model)
    samples = _read(nylon, route)
    ids = np.array(samples.batches)
    batches = [samples.values[ids == batch] for batch in dict.fromkeys(samples.batches)]
    shortest, data = min(map(len, batches)), shop.folder / "nylon.npz"
    np.savez(data, tags=samples.tags, batches=[batch[:shortest] for batch in batches])

    python = python_with(PROCESS_IMPROVE)
    theirs = cost_of(python, "on_process_improve.py", data, route.model.components)
    yield _row("process-improve", theirs, _cost(route, samples.take(np.flatnonzero(ids == "57"))))


def _route(model: Path) -> Route:
    return Route(model.stem, load_model(model))


def _read(path: Path, route: Route) -> Samples:
    blocks = Recordings(
        [path], ReadOptions(), tags=route.tags, period=route.period, batch=route.fitted.is_batch
    )
    return Samples.join(list(blocks))


def _cost(route: Route, samples: Samples) -> float:
    """The whole engine, alarms included, on several units one after another."""
    rows = [
        replace(samples.take(np.array([row])), units=[unit])
        for unit in "abc"
        for row in range(len(samples))
    ]
    engine = Engine(Routes([route]))
    with threadpool_limits(1):
        start = time.thread_time()
        for row in rows:
            engine.process(route, row)
        return (time.thread_time() - start) / len(rows)


def _row(rival: str, theirs: float, ours: float) -> Row:
    what = f"One sample at a time: {rival}'s CPU over the engine's"
    return at_least(what, theirs / ours, 10, "×", f"{micro(theirs)} against {micro(ours)}")
