"""`monitor replay`."""

import asyncio
import math
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from monitor.cli.reading import add_reading_arguments, parse_time, read_options
from monitor.engine.routes import Route, Routes
from monitor.errors import InputError
from monitor.formats.model_file import load_routes
from monitor.formats.recordings import ReadOptions, Recordings
from monitor.report.terminal import progress_bar, say, show
from monitor.samples import Samples
from monitor.service.kafka.clients import Clients
from monitor.service.kafka.publisher import Publisher, open_publisher
from monitor.settings.daemon import Settings, load_settings
from monitor.summary import Progress, Section, no_progress
from monitor.times import MINUTE, SECOND, iso

WARNED_UNITS = 5


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", type=Path, metavar="DATA")
    add("--config", type=Path, required=True, metavar="FILE", help="the daemon's settings")
    add(
        "--speed",
        type=_speed,
        default=math.inf,
        metavar="X|max",
        help="times faster than it was recorded (default: max)",
    )
    add("--unit", dest="unit_name", metavar="NAME", help="publish everything as this unit")
    add("--start", metavar="TIME|now", help="shift the times to begin here (default: keep them)")
    add_reading_arguments(parser)


def run(args: Namespace) -> None:
    settings = load_settings(args.config)
    with progress_bar() as progress:
        replay = Replay(args, settings, progress)
        asyncio.run(replay.run())
    show(replay.summary(), stderr=True)


class Replay:
    def __init__(self, args: Namespace, settings: Settings, progress: Progress) -> None:
        self._args, self._settings, self._progress = args, settings, progress
        self._options = options = read_options(args)
        self._start = None if args.start in (None, "now") else parse_time(args.start, options)
        self._routes = _routes(settings)
        reading = progress if args.speed == math.inf else no_progress
        self._recordings = _recordings(args.data, options, self._routes, reading)
        self._units: set[str] = set()
        self._warnings = self._sent = 0

    async def run(self) -> None:
        blocks = (block for recordings in self._recordings for block in recordings if len(block))
        shift = None
        async with open_publisher(Clients(self._settings.kafka)) as publisher:
            async for due in _paced(blocks, self._args.speed, self._progress):
                shift = self._shift(due, publisher) if shift is None else shift
                samples = replace(due, times=due.times + shift)
                self._warn(samples, publisher)
                await publisher.publish(samples)
                self._sent += len(samples)

    def summary(self) -> list[Section]:
        read = [section for recordings in self._recordings for section in recordings.summary()]
        names = sorted(self._units)
        units = ", ".join(names) if len(names) <= WARNED_UNITS else f"{len(names):,}"
        published = Section(
            f"Published {self._sent:,} samples to {self._settings.kafka.samples_topic}",
            (("units", units),),
            notes=("A unit's time never goes back: to replay this again, use --unit or --start.",),
        )
        return [*read, published]

    def _shift(self, samples: Samples, publisher: Publisher) -> int:
        start = self._start
        if self._args.start == "now":
            start = round(time.time()) * SECOND
            # A fast replay that began now has run into the future.
            ahead = max(publisher.latest(unit) or start - 1 for unit in set(samples.units))
            if ahead >= start:
                route = self._routes and self._routes.find(samples.units[0])
                start = ahead + ((route and route.period) or MINUTE)
                say(f"The topic has samples up to {iso(ahead)}, so these start at {iso(start)}.")
        return 0 if start is None else start - int(samples.times.min())

    def _warn(self, samples: Samples, publisher: Publisher) -> None:
        for unit, first in zip(samples.units, samples.times.tolist(), strict=True):
            if unit in self._units:
                continue
            self._units.add(unit)
            latest = publisher.latest(unit)
            if self._routes and not self._routes.find(unit):
                problem = "matches no model's `units`, so it will be rejected. Use --unit NAME."
            elif latest is not None and first <= latest:
                problem = (
                    f"already has samples up to {iso(latest)}. Earlier ones count as late or "
                    "duplicate, and raise no alarm. To get the alarms again, use a fresh "
                    "--unit NAME or --start now."
                )
            else:
                continue
            self._warnings += 1
            if self._warnings <= WARNED_UNITS:
                say(f"Warning: the unit {unit} {problem}")


def _routes(settings: Settings) -> Routes | None:
    """Models only help to read the files as `score` would, so replaying can do without them."""
    try:
        return load_routes(settings.models) if settings.models else None
    except InputError as error:
        say(f"Warning: reading the recordings without their models' periods. {error}")
        return None


def _recordings(
    paths: Sequence[Path], options: ReadOptions, routes: Routes | None, progress: Progress
) -> list[Recordings]:
    """Each file is read for the model of its first unit. A bad one stops us before we publish."""
    groups: dict[Route | None, list[Path]] = {}
    for path in paths:
        units = (unit for block in Recordings([path], options) for unit in block.units)
        unit = next(units, None)
        groups.setdefault(routes.find(unit) if routes and unit else None, []).append(path)
    return [
        Recordings(
            group,
            options,
            kpis=route.model.kpis if route else (),
            period=route.period if route else None,
            batch=route.fitted.is_batch if route else False,
            progress=progress,
        )
        for route, group in groups.items()
    ]


async def _paced(
    blocks: Iterable[Samples], speed: float, progress: Progress
) -> AsyncIterator[Samples]:
    """Parts of the blocks, each when it is due. Paced, all files run side by side in time."""
    if speed == math.inf:
        for block in blocks:
            yield block
        return
    moments = sorted(_moments(blocks), key=lambda moment: moment[0])
    began = time.monotonic()
    for done, (due, block, rows) in enumerate(moments):
        await asyncio.sleep(began + (due - moments[0][0]) / SECOND / speed - time.monotonic())
        progress("Publishing", done / len(moments))
        yield block.take(np.array(rows))


def _moments(blocks: Iterable[Samples]) -> Iterator[tuple[int, Samples, list[int]]]:
    """Rows by when they are due. A row that is out of order stays behind its unit's last."""
    latest: dict[str, int] = {}
    for block in blocks:
        rows: dict[int, list[int]] = {}
        for row, (unit, due) in enumerate(zip(block.units, block.times.tolist(), strict=True)):
            latest[unit] = max(due, latest.get(unit, due))
            rows.setdefault(latest[unit], []).append(row)
        yield from ((due, block, members) for due, members in rows.items())


def _speed(text: str) -> float:
    try:
        speed = math.inf if text == "max" else float(text.removesuffix("x"))
    except ValueError:
        speed = math.nan
    if not speed > 0:
        raise ArgumentTypeError(f"{text!r} is no speed: give max, or a number above 0 such as 600")
    return speed
