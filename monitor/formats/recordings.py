"""Recordings in any format and spelling, as blocks of samples or as training data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from monitor.arrays import Floats
from monitor.errors import InputError
from monitor.formats.files.clock import order_in_doubt
from monitor.formats.files.history import in_order, regular_period
from monitor.formats.files.long import LongTables
from monitor.formats.files.numbers import Numbers
from monitor.formats.files.opening import expand, open_table
from monitor.formats.files.options import ReadOptions
from monitor.formats.files.roles import find_roles
from monitor.formats.files.source import Source, as_names
from monitor.formats.files.tally import Tally
from monitor.formats.files.wide import read_wide, tag_names
from monitor.formats.names import Spellings, fold, listed
from monitor.samples import MAX_TAGS, History, Samples
from monitor.summary import Progress, Section, no_progress
from monitor.times import ORIGIN, SECOND, duration

__all__ = ["ReadOptions", "Recordings", "load_history", "read_keyed"]

BLOCK_ROWS = 8192


class Recordings:
    """Iterate for blocks of samples, each unit's oldest first. Every block has the same tags."""

    def __init__(
        self,
        paths: Sequence[Path],
        options: ReadOptions,
        *,
        tags: Sequence[str] | None = None,
        kpis: Sequence[str] = (),
        period: int | None = None,
        batch: bool = False,
        progress: Progress = no_progress,
    ) -> None:
        """`period` spaces rows that have no time, and is the grid for long tables."""
        self._options = options
        self._kpis = tuple(kpis)
        self._batch = batch
        self._progress = progress
        self.tally = Tally()
        sources = _open(paths, options, (*(tags or ()), *kpis), batch)
        self.tally.files = len(sources)
        self._wide = _in_time_order([source for source in sources if not source.roles.is_long])
        long = [source for source in sources if source.roles.is_long]
        self._long = LongTables(long, batch, self.tally, progress) if long else None

        # Every tag in the files, under the first spelling met.
        self.available = _merged(
            [*map(tag_names, self._wide), self._long.tags if self._long else []]
        )
        self.tags = tuple(_respelled(self.available, kpis) if tags is None else tags)
        self.headings = {fold(name) for source in sources for name in source.table.names}
        self.has_clock = any(source.roles.time for source in sources)
        stated = (source.table.period for source in sources if source.table.period)
        self.period = options.period or next(stated, period)
        if self._long and self.period is None:
            self.period = self._long.period()

    def __iter__(self) -> Iterator[Samples]:
        if len(self.tags) > MAX_TAGS:
            raise InputError(
                f"The files hold {len(self.tags):,} tags, and the limit is {MAX_TAGS:,}. "
                "Choose some with --tags."
            )
        for samples in self._blocks():
            self.tally.samples += len(samples)
            if len(samples) <= BLOCK_ROWS:
                yield samples
                continue
            for rows in np.array_split(np.arange(len(samples)), -(-len(samples) // BLOCK_ROWS)):
                yield samples.take(rows)

    def summary(self) -> tuple[Section, ...]:
        """What was read, passed over and found missing."""
        return self.tally.sections()

    def _blocks(self) -> Iterator[Samples]:
        counted: Counter[str] = Counter()  # rows with no time so far, by unit
        seam = _Seam()
        for number, source in enumerate(self._wide):
            for samples, done in read_wide(source, self.tags, self._kpis, self.tally):
                if self._batch and samples.batches is None:
                    samples = replace(samples, batches=[source.batch] * len(samples))
                if self._batch:
                    samples = seam.mend(source, samples)
                if not source.roles.time:
                    samples = self._consecutive(samples, counted)
                yield samples
                self._progress("Reading", (number + done) / len(self._wide))
        if self._long and self.period:
            yield from self._long.samples(self.tags, self._kpis, self.period)

    def _consecutive(self, samples: Samples, counted: Counter[str]) -> Samples:
        ranks = []
        for unit in samples.units:
            ranks.append(counted[unit])
            counted[unit] += 1
        return replace(samples, times=ORIGIN + np.array(ranks) * (self.period or SECOND))


class _Seam:
    """Keeps a batch on one unit when an export, with no unit column, is cut in the middle of it."""

    def __init__(self) -> None:
        self._source: Source | None = None
        self._last: Samples | None = None
        self._carried: tuple[str | None, str] | None = None  # a batch, and the unit it began on

    def mend(self, source: Source, samples: Samples) -> Samples:
        if "unit" in source.roles.named or samples.batches is None:
            return samples
        last = self._last
        if source is not self._source:
            self._source, self._carried = source, None
            if last and last.batches and last.batches[-1] == samples.batches[0]:
                # With no clock, files of one batch each may simply all call it 1.
                several = len({*last.batches, *samples.batches}) > 1
                if samples.times[0] > last.times[-1] if source.roles.time else several:
                    self._carried = last.batches[-1], last.units[-1]
        if self._carried:
            batch, unit = self._carried
            pairs = zip(samples.batches, samples.units, strict=True)
            samples = replace(samples, units=[unit if b == batch else own for b, own in pairs])
        self._last = samples
        return samples


def load_history(
    paths: Sequence[Path],
    options: ReadOptions,
    *,
    tags: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    kpis: Sequence[str] = (),
    batch: bool = False,
    progress: Progress = no_progress,
) -> tuple[History, tuple[Section, ...]]:
    """All the rows, and an account of them. Tags named here keep the spelling given."""
    asked = tuple(dict.fromkeys([*_respelled(tags or (), kpis), *kpis]))
    recordings = Recordings(
        paths, options, tags=asked if tags else None, kpis=kpis, batch=batch, progress=progress
    )
    tally = recordings.tally
    known = set(map(fold, recordings.available))
    columns = known | recordings.headings
    unknown = [name for name in asked if fold(name) not in known]
    if unknown := unknown + [name for name in ignore if fold(name) not in columns]:
        raise InputError(
            f"{listed(map(str, paths), 3)}: no tag is called {listed(unknown)}. "
            f"The tags are {listed(recordings.available, 60)}."
        )
    ignored = set(_respelled(ignore, recordings.tags)) - set(kpis)
    recordings.tags = tuple(tag for tag in recordings.tags if tag not in ignored)
    if not recordings.tags:
        raise InputError(f"{listed(map(str, paths), 3)}: no tags are left to read.")
    samples, steps = in_order(Samples.join(list(recordings)), batch, tally)

    silent = np.isnan(samples.values).all(axis=0)
    empty = [samples.tags[column] for column in np.flatnonzero(silent)]
    if needed := empty if silent.all() else [tag for tag in empty if tag in asked]:
        causes = listed(tally.missing[needed[0]], 3)
        raise InputError(
            f"{listed(map(str, paths), 3)}: no number is given for {listed(needed)} "
            f"(found: {causes or 'nothing'}). Check the export, or leave it out."
        )
    if empty:
        tally.note(None, f"Left out, since they hold no numbers: {listed(empty, 30)}.")
        samples = samples.select(tuple(tag for tag in samples.tags if tag not in empty))
        for tag in empty:
            tally.missing.pop(tag, None)

    period = recordings.period
    if recordings.has_clock:
        period = options.period or regular_period(steps)
    regular = period is not None or not recordings.has_clock
    spacing = duration(period) if period else "rows are consecutive" if regular else "irregular"
    tally.samples = len(samples)
    facts = ("Tags", f"{len(samples.tags):,}"), ("Period", spacing)
    return History(samples, period, regular), tally.sections(*facts)


def read_keyed(path: Path, options: ReadOptions) -> tuple[list[str], tuple[str, ...], Floats]:
    """A table with one row for each batch: the ids, the other columns' names and their numbers."""
    plain = ReadOptions(decimal=options.decimal, encoding=options.encoding, time_column="none")
    table = open_table(path, plain)
    roles = find_roles(table, replace(plain, tag_column="none"), (), batch=False)
    key = Spellings(table.names).find(options.batch_column or "") if options.batch_column else None
    key = roles.named.get("batch", 0) if key is None else key
    columns = [place for place in roles.tags if place != key]
    if not columns:
        raise InputError(f"{path}: needs a column of batch ids, and one for each result.")
    chunks = Source(table, roles, plain).chunks(Tally())
    frame = pl.concat([frame for frame, _ in chunks], how="vertical_relaxed")
    frame = frame.with_columns(key=as_names(pl.col(str(key))))
    if frame["key"].has_nulls():
        row = frame.filter(pl.col("key").is_null())["row"][0]
        raise table.error(row, "the batch is missing. Fill it in, or remove the row.")
    values = Numbers(table, options.decimal).read(frame, [str(place) for place in columns])
    kept = np.flatnonzero(~np.isnan(values).all(axis=0))
    return frame["key"].to_list(), tuple(table.names[columns[n]] for n in kept), values[:, kept]


def _open(
    paths: Sequence[Path], options: ReadOptions, tags: tuple[str, ...], batch: bool
) -> list[Source]:
    tables = [open_table(path, options) for path in expand(paths)]
    sources = [Source(table, find_roles(table, options, tags, batch), options) for table in tables]
    stems = Counter(path.stem for path in {table.path.resolve() for table in tables})
    for source in sources:
        source.namesake = stems[source.table.path.stem] > 1
    if options.day_first is not None or options.time_format:
        return [replace(source, day_first=bool(options.day_first)) for source in sources]
    orders = [source.day_order() for source in sources]
    # Files given together come from one system, so any of them may settle it for the rest.
    shown = {day_first for day_first, _ in orders if day_first is not None}
    for source, (day_first, doubt) in zip(sources, orders, strict=True):
        if doubt and len(shown) != 1:
            raise source.table.error(doubt[0], order_in_doubt(doubt[1]))
        source.day_first = True in shown if day_first is None else day_first
    return sources


def _in_time_order(sources: list[Source]) -> list[Source]:
    """Files that share a unit, oldest first: a shell puts `day10` before `day2`."""
    if len(sources) < 2 or not all(source.roles.time for source in sources):
        return sources
    heads = [source.first_rows for source in sources]
    series: Counter[object] = Counter()
    for source, head in zip(sources, heads, strict=True):
        if "unit" in head.columns and not source.options.unit_name:
            series.update(set(head["unit"]))
        else:
            series[source.unit] += 1
    if max(series.values(), default=0) < 2:
        return sources
    starts = [head["time"].drop_nulls().sort().first() for head in heads]
    order = np.argsort([start if isinstance(start, int) else 0 for start in starts], kind="stable")
    return [sources[place] for place in order]


def _merged(groups: Sequence[Sequence[str]]) -> list[str]:
    merged: dict[str, None] = {}
    for names in dict.fromkeys(map(tuple, groups)):
        earlier = Spellings(merged)
        merged |= dict.fromkeys(name for name in names if earlier.find(name) is None)
    return list(merged)


def _respelled(names: Sequence[str], spellings: Sequence[str]) -> list[str]:
    """The names, with those that `spellings` mean spelled as they are there."""
    respelled, finder = list(dict.fromkeys(names)), Spellings(dict.fromkeys(names))
    exact = set(spellings)
    for spelling in spellings:
        place = finder.find(spelling)
        if place is not None and respelled[place] not in exact:
            respelled[place] = spelling
    return respelled
