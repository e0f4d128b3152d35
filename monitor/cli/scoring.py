"""Recordings through the engine, for `score` and `evaluate`."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from monitor.cli.reading import add_reading_arguments, read_options
from monitor.engine.engine import Engine
from monitor.engine.result import Result
from monitor.engine.routes import Route, Routes
from monitor.formats.model_file import load_model
from monitor.formats.recordings import Recordings
from monitor.report.terminal import progress_bar
from monitor.scoring import Reason
from monitor.settings.models import ModelSettings
from monitor.summary import Section

_CURES = {
    Reason.too_few_tags: "too few of the model's tags have a reading",
    Reason.duplicate: "they repeat the time of the unit's row before; if the file holds several "
    "units, name their column with --unit-column",
    Reason.late: "they are dated before an earlier row of their unit; sort the rows by time, or "
    "name the column that tells units apart with --unit-column",
    Reason.no_batch: "they have no batch id",
}


def add_scoring_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA")
    add = parser.add_argument_group(
        "alarms", "As in the daemon's [[models]] settings."
    ).add_argument
    add("--running", metavar="CONDITION", help="when the unit runs, such as 'FEED > 10'")
    add("--on-delay", type=count, metavar="N", help="abnormal samples in a row that raise")
    add("--off-delay", type=count, metavar="N", help="calm samples in a row that clear")
    add_reading_arguments(parser)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


class Scoring:
    """Iterate it for a result per block; `summary` then tells what could not be used."""

    def __init__(self, args: Namespace) -> None:
        given = {name: getattr(args, name) for name in ("running", "on_delay", "off_delay")}
        settings = ModelSettings(file=args.model, **{k: v for k, v in given.items() if v})
        self.route = Route(args.model.stem, load_model(args.model), settings)
        self.engine = Engine(Routes([self.route]), max_units=sys.maxsize)
        self._args = args
        self._unscored = Counter[int]()
        self._read: tuple[Section, ...] = ()

    def __iter__(self) -> Iterator[Result]:
        route = self.route
        with progress_bar() as progress:
            recordings = Recordings(
                self._args.data,
                read_options(self._args),
                tags=route.tags,
                kpis=route.model.kpis,
                period=route.period,
                batch=route.fitted.is_batch,
                progress=progress,
            )
            for samples in recordings:
                result = self.engine.process(route, samples)
                self._unscored.update(dict(enumerate(np.bincount(result.reason).tolist())))
                yield result
        self._read = tuple(recordings.summary())

    def summary(self) -> tuple[Section, ...]:
        counts = {Reason(code): rows for code, rows in self._unscored.items() if code and rows}
        if not counts:
            return self._read
        rows = tuple((reason.name, f"{rows:,}") for reason, rows in counts.items())
        warnings = tuple(
            f"{rows:,} rows are unscored because {_CURES[reason]}."
            for reason, rows in counts.items()
            if reason in _CURES
        )
        return (*self._read, Section("Unscored rows", rows, warnings=warnings))
