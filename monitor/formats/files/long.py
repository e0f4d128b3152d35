"""Long tables: a row is one reading. Rows may come in any order, so all are read before any use."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from monitor.engine.assembly import BATCH, LABEL, PHASE, Assembler, Grid, Readings, Row, as_samples
from monitor.errors import InputError
from monitor.formats.addresses import Addresses
from monitor.formats.files.history import round_period
from monitor.formats.files.numbers import Numbers
from monitor.formats.files.quality import Qualities
from monitor.formats.files.roles import USUAL_NAMES
from monitor.formats.files.source import Source, as_names
from monitor.formats.files.tally import Tally
from monitor.formats.names import Spellings, bare, fold, listed
from monitor.samples import Samples
from monitor.summary import Progress
from monitor.times import duration

_MARKS = {"batch": BATCH, "phase": PHASE, "label": LABEL}
_SLICE = 200_000  # readings turned into Python objects at a time
_BLOCK_CELLS = 200_000


class LongTables:
    """All the long files together, since a unit's tags may be spread over several."""

    def __init__(self, sources: Sequence[Source], batch: bool, tally: Tally, progress: Progress):
        self._options = sources[0].options
        self._files = listed((str(source.table.path) for source in sources), 3)
        self._tally = tally
        self._progress = progress
        self._addresses = Addresses(self._options.addresses)
        self._batch = batch
        self._readings: list[pl.DataFrame] = []  # unit, tag, time, value, and any batch column
        self._marks: list[pl.DataFrame] = []  # unit, column, time, text, and any batch column
        self._causes: dict[str, Counter[str]] = {}
        for number, source in enumerate(sources):
            for done in self._read(source):
                progress("Reading", (number + done) / len(sources) / 2)
        self._refuse_scattered_tags(sources)
        names = pl.concat(frame["tag"].unique() for frame in self._readings).unique()
        # In the order of a wide export: tag2 before tag10.
        natural = names.cast(pl.String).str.replace_all(r"\d+", "0000000000$0")
        natural = natural.str.replace_all(r"0+(\d{10})", "$1")
        self.tags: list[str] = names.gather(natural.arg_sort()).to_list()

    def period(self) -> int:
        """The usual step of the median tag. Gaps and quiet spells lengthen steps, so look low."""
        series = ["unit", "tag", "batch"]
        steps = (
            pl.concat(self._readings)
            .group_by(series)
            .agg(step=pl.col("time").unique().sort().diff().drop_nulls())
            .explode("step")
            .drop_nulls("step")
        )
        if not steps.height:
            raise InputError(f"{self._files}: no tag has readings at two times. Export more.")
        usual = steps.group_by("tag").agg(pl.col("step").quantile(0.25, "lower"))["step"]
        typical = usual.quantile(0.5, "lower") or 1
        near = steps["step"].filter(steps["step"].is_between(0.7 * typical, 1.4 * typical))
        return round_period(near.to_numpy())

    def samples(
        self, tags: tuple[str, ...], kpis: tuple[str, ...], period: int
    ) -> Iterator[Samples]:
        never_held = frozenset(tags.index(kpi) for kpi in kpis if kpi in tags)
        grid = Grid(tags, never_held, period, self._options.max_age, 0, bool(self._marks))
        self._tally.note(None, f"Readings were put on a period of {duration(period)}.")
        units: list[str] = []
        rows: list[Row] = []
        expired: Counter[int] = Counter()
        for unit, assembler in self._assembled(grid, expired):
            units += [unit] * len(assembler.ready)
            rows += assembler.ready
            assembler.ready = []
            if len(rows) * len(tags) >= _BLOCK_CELLS:
                yield as_samples(grid, units, rows)
                units, rows = [], []
        if rows:
            yield as_samples(grid, units, rows)
        if expired:
            names = listed(tags[column] for column, _ in expired.most_common())
            self._tally.note(
                None,
                f"{names} stopped for a time, and count as missing there. If they are logged "
                "only on change, say how long a value holds, as in --max-age 8h.",
                warn=True,
            )

    def _read(self, source: Source) -> Iterator[float]:
        table, named = source.table, source.roles.named
        numbers = Numbers(table, self._options.decimal)
        qualities = None
        if "quality" in named:
            qualities = Qualities(table, named["quality"], self._options.good_quality)
        batch = self._file_batch(source)
        for frame, done in source.chunks(self._tally):
            frame = self._addressed(frame, source, batch)
            frame = frame.with_columns(cell=pl.col(str(named["value"])))
            good = qualities.good(frame[str(named["quality"])]) if qualities else True
            frame = frame.with_columns(good=good, batch=pl.col("batch").cast(pl.Categorical))
            for role in _MARKS.keys() & {*named, *(["batch"] if batch else [])}:
                self._keep_marks(frame.unique(["unit", "time", role]), _MARKS[role], pl.col(role))
            for column, names in self._mark_tags(frame["tag"].unique().to_list()).items():
                is_mark = pl.col("tag").is_in(names)
                self._keep_marks(frame.filter(is_mark, "good"), column, as_names(pl.col("cell")))
                frame = frame.filter(~is_mark)
            frame = frame.with_columns(value=numbers.read(frame, [str(named["value"])])[:, 0])
            self._count_missing(frame)
            value = pl.when("good").then("value").otherwise(np.nan)
            series = pl.col("unit", "tag").cast(pl.Categorical)
            self._readings.append(frame.select(series, "batch", "time", value))
            yield done

    def _refuse_scattered_tags(self, sources: Sequence[Source]) -> None:
        """Files that each hold other tags, and name no unit, are most likely one unit."""
        pairs = pl.concat(frame.select("unit", "tag").unique() for frame in self._readings).unique()
        units = set(pairs["unit"])
        if len(units) > 1 and units <= {s.unit for s in sources} and pairs["tag"].is_unique().all():
            raise InputError(
                f"{self._files}: each file is taken as a unit, but no two share a tag. "
                "If they are all of one unit, name it with --unit-name."
            )

    def _addressed(self, frame: pl.DataFrame, source: Source, batch: str | None) -> pl.DataFrame:
        """With a unit, a tag and a batch column, whichever the file has."""
        if self._options.unit_name or "unit" not in frame.columns:
            frame = frame.with_columns(unit=pl.lit(source.unit))
        if "batch" not in frame.columns:
            frame = frame.with_columns(batch=pl.lit(batch, pl.String))
        parts = {
            name: split for name in frame["tag"].unique() if (split := self._addresses.split(name))
        }
        units = {name: unit for name, (unit, _) in parts.items() if unit}
        tag = pl.col("tag")
        if units and not self._options.unit_name:
            frame = frame.with_columns(unit=tag.replace_strict(units, default=pl.col("unit")))
        return frame.with_columns(tag.replace({name: each for name, (_, each) in parts.items()}))

    def _file_batch(self, source: Source) -> str | None:
        """The file's name, unless a tag gives the batch."""
        if not self._batch or "batch" in source.roles.named:
            return None
        column = str(source.roles.named["tag"])
        names = {name for frame, _ in source.table.chunks(()) for name in frame[column].unique()}
        tags = [(self._addresses.split(name) or (None, name))[1] for name in map(str, names)]
        return None if BATCH in self._mark_tags(tags) else source.batch

    def _mark_tags(self, tags: Collection[str]) -> dict[int, list[str]]:
        """The tags that hold the batch id and the phase."""
        found = {}
        for role, given in (
            ("batch", self._options.batch_column),
            ("phase", self._options.phase_column),
        ):
            if given:
                names = [tag for tag in tags if fold(tag) == fold(given)]
            else:
                usual = [name for name in USUAL_NAMES[role] if self._batch or name.startswith(role)]
                names = [tag for tag in tags if bare(tag) in usual]
            if names:
                found[_MARKS[role]] = names
        return found

    def _keep_marks(self, frame: pl.DataFrame, column: int, text: pl.Expr) -> None:
        unit = pl.col("unit").cast(pl.Categorical)
        self._marks.append(
            frame.select(unit, "batch", "time", column=pl.lit(column), text=text.cast(pl.String))
        )

    def _count_missing(self, frame: pl.DataFrame) -> None:
        word = pl.col("cell").cast(pl.String).str.strip_chars().str.head(40)
        word = word.fill_null("").replace("", "empty")
        cause = pl.when("good").then(word).otherwise(pl.lit("bad quality"))
        missing = frame.filter(pl.col("value").is_nan() | ~pl.col("good"))
        counts = missing.group_by("tag", cause=cause).len()
        for tag, cause_text, count in counts.sort("tag", "cause").iter_rows():
            self._causes.setdefault(tag, Counter())[cause_text] += count

    def _in_order(self, grid: Grid) -> pl.DataFrame:
        """The readings of the grid's tags, and the marks: by unit, then batch, then time."""
        wanted = Spellings(grid.tags)
        columns = {tag: column for tag in self.tags if (column := wanted.find(tag)) is not None}
        if not columns:
            raise InputError(
                f"{self._files}: has none of the tags {listed(grid.tags)}. Its tags are "
                f"{listed(self.tags)}. If those also name the unit, split them with --address."
            )
        for tag, column in columns.items():
            self._tally.miss(grid.tags[column], self._causes.get(tag, Counter()))
        absent = set(range(len(grid.tags))) - set(columns.values()) - grid.kpis
        if absent:
            names = listed(grid.tags[column] for column in sorted(absent))
            self._tally.note(None, f"No readings of {names}.", warn=True)
        # Rows such as WinCC's $RT_OFF$ hold no number, and must not make samples.
        good = (
            frame.filter(pl.col("value").is_not_nan())["tag"].unique() for frame in self._readings
        )
        if numeric := columns.keys() & set(pl.concat(good)):
            columns = {tag: columns[tag] for tag in numeric}
        placed = (
            pl.col("tag")
            .cast(pl.String)
            .replace_strict(columns, default=None, return_dtype=pl.Int32)
        )
        frames = [
            frame.select(pl.exclude("tag"), column=placed).drop_nulls("column")
            for frame in self._readings
        ]
        every = pl.concat(frames + self._marks, how="diagonal_relaxed")
        # Of two readings at one time the last is kept, so a good one goes after a bad one.
        start = pl.col("time").min().over("unit", "batch")
        return every.sort("unit", start, "batch", "time", pl.col("value").fill_nan(None))

    def _assembled(self, grid: Grid, expired: Counter[int]) -> Iterator[tuple[str, Assembler]]:
        """A unit's assembler, each time that it has samples ready."""
        current, last, assembler = "", 0, Assembler(grid)
        for unit, time, readings in self._instants(self._in_order(grid)):
            if unit != current or time < last:  # batches may overlap in time
                assembler.finish()
                yield current, assembler
                current, assembler = unit, Assembler(grid, expired=expired)
            assembler.add(time, readings)
            last = time
            if assembler.ready:
                yield unit, assembler
        assembler.finish()
        yield current, assembler

    def _instants(self, every: pl.DataFrame) -> Iterator[tuple[str, int, Readings]]:
        """The readings of each unit at each of its times."""
        new = pl.any_horizontal(
            pl.col(name).ne_missing(pl.col(name).shift()) for name in ("unit", "batch", "time")
        )
        bounds = np.r_[every.select(new).to_series().arg_true().to_numpy(), every.height]
        cuts = np.unique(
            np.r_[np.searchsorted(bounds, np.arange(0, every.height, _SLICE)), len(bounds) - 1]
        )
        for first, end in pairwise(cuts):
            part = every[int(bounds[first]) : int(bounds[end])]
            starts = bounds[first : end + 1] - bounds[first]
            columns, values = part["column"].to_list(), part["value"].to_list()
            if self._marks:
                marks = (part["column"] < 0).arg_true()
                for row, text in zip(marks, part["text"].gather(marks), strict=True):
                    values[row] = text
            heads = part[starts[:-1]].select("unit", "time").iter_rows()
            for (unit, time), (start, stop) in zip(heads, pairwise(starts.tolist()), strict=True):
                readings = dict(zip(columns[start:stop], values[start:stop], strict=True))
                self._tally.skipped["that repeat a reading"] += stop - start - len(readings)
                yield unit, time, readings
            self._progress("Assembling", 0.5 + bounds[end] / every.height / 2)
