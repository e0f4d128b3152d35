"""One file's rows, oldest first, with their times and names read."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from monitor.formats.files import clock
from monitor.formats.files.daylight import SERIES, in_zone, refuse_unzoned_repeat
from monitor.formats.files.options import ReadOptions
from monitor.formats.files.roles import Roles
from monitor.formats.files.table import ROW, Chunk, Table
from monitor.formats.files.tally import Tally
from monitor.samples import MAX_NAME

_NAMED = ("unit", "batch", "phase", "label", "tag")
_SUMMARY = r"(?i)^\s*(grand |sub)?(totals?|sum|average|avg|mean|min(imum)?|max(imum)?|count):?\s*$"


@dataclass
class Source:
    table: Table
    roles: Roles
    options: ReadOptions
    day_first: bool = False
    namesake: bool = False  # whether a file in another folder has the same name

    @property
    def batch(self) -> str:
        """The batch of rows that name none."""
        path = self.table.path
        return _printable(
            f"{path.resolve().parent.name}/{path.stem}" if self.namesake else path.stem
        )

    @property
    def unit(self) -> str:
        """The unit of rows that name none."""
        return self.options.unit_name or _printable(self.table.path.stem)

    def day_order(self) -> tuple[bool | None, tuple[int, str] | None]:
        """Whether the file shows that the day comes first; if not, a row that leaves doubt."""
        if not self.roles.time:
            return None, None
        dates = self.table.sample(self.roles.time[0])
        if dates and not any(re.match(r"(\w+,? +)?\d\d?[-/. ]+\d\d?[-/. ]", d) for d in dates):
            return None, None
        doubt = None
        for frame, _ in self.table.chunks(()):
            cells = frame[str(self.roles.time[0])]
            day_first, place = clock.day_order(cells)
            if day_first is not None:
                return day_first, None
            if doubt is None and place is not None:
                doubt = frame[ROW][place], cells[place]
        return None, doubt

    @cached_property
    def first_rows(self) -> pl.DataFrame:
        """The names and times in the head, for putting files in order."""
        columns = [str(place) for place in range(len(self.table.names))]
        frame = pl.DataFrame(self.table.head, dict.fromkeys(columns, pl.String), orient="row")
        return self._read(frame)

    def chunks(self, tally: Tally, numbers: Collection[int] = ()) -> Iterator[Chunk]:
        """The table's chunks, with a column for each role that it has. `time` is in UTC."""
        path = self.table.path
        for note in self.table.notes + self.roles.notes:
            tally.note(path, note)
        chunks = self._oldest_first(self._checked(tally, numbers), tally)
        if not self.roles.time:
            return chunks
        if self.options.timezone:
            return in_zone(chunks, self.table, self.options)
        return refuse_unzoned_repeat(chunks, self.table)

    def _checked(self, tally: Tally, numbers: Collection[int]) -> Iterator[Chunk]:
        empty = True
        for frame, done in self.table.chunks(numbers):
            frame = self._read(self._data_rows(frame, tally))
            if frame.height:
                empty = False
                self._check(frame)
                yield frame, done
        if empty:
            raise self.table.error(1, "no row holds data. Export it again.")

    def _data_rows(self, frame: pl.DataFrame, tally: Tally) -> pl.DataFrame:
        """Less the rows that are no samples. The first column shows which to look at."""
        first = pl.col("0").cast(pl.String).str.strip_chars().fill_null("")
        doubtful = frame.filter(
            (first == "") | (first == self.table.names[0]) | first.str.contains(_SUMMARY)
        )
        if not doubtful.height:
            return frame
        cells = pl.exclude(ROW).cast(pl.String).str.strip_chars().fill_null("")
        doubtful = doubtful.with_columns(cells)
        names = (pl.col(str(place)) == name for place, name in enumerate(self.table.names))
        causes = {
            "that are empty": pl.all_horizontal(pl.exclude(ROW) == ""),
            "that repeat the header": pl.all_horizontal(names),
        }
        # A unit may be called Max, but then it has a time, or more rows than one.
        lone = first.is_unique()
        if self.roles.time:
            lone = ~pl.col(str(self.roles.time[0])).str.contains(r"\d")
        causes["of totals"] = first.str.contains(_SUMMARY) & lone
        for cause, test in causes.items():
            rows = doubtful.filter(test)[ROW]
            tally.skipped[cause] += len(rows)
            frame = frame.filter(~pl.col(ROW).is_in(rows.implode()))
        return frame

    def _read(self, frame: pl.DataFrame) -> pl.DataFrame:
        named = self.roles.named
        frame = frame.with_columns(
            as_names(pl.col(str(named[role]))).alias(role) for role in _NAMED if role in named
        )
        if not self.roles.time:
            return frame
        return frame.hstack(clock.read_times(self._time_cells(frame), self.options, self.day_first))

    def _time_cells(self, frame: pl.DataFrame) -> pl.Series:
        cells = [frame[str(place)] for place in self.roles.time]
        return clock.joined(*cells) if len(cells) == 2 else cells[0]

    def _check(self, frame: pl.DataFrame) -> None:
        if self.roles.time and frame["time"].has_nulls():
            bad = frame.filter(pl.col("time").is_null())
            cell = self._time_cells(bad).cast(pl.String)[0]
            raise self.table.error(
                bad[ROW][0],
                f"{cell[:60]!r} is not a time from 1970 to 2199. Mend the row, or give the "
                "spelling with --time-format, --day-first or --month-first."
                if cell
                else "the time is missing. Fill it in, or remove the row.",
            )
        for role in (role for role in _NAMED if role in frame.columns):
            lengths = frame[role].str.len_chars()
            if (lengths > MAX_NAME).any():
                row = frame[ROW].filter(lengths > MAX_NAME)[0]
                raise self.table.error(row, f"the {role} is over {MAX_NAME} characters long.")
            needed = role == "tag" or (role == "unit" and not self.options.unit_name)
            if needed and lengths.has_nulls():
                row = frame[ROW].filter(lengths.is_null())[0]
                raise self.table.error(row, f"the {role} is missing. Fill it in on every row.")

    def _oldest_first(self, chunks: Iterator[Chunk], tally: Tally) -> Iterator[Chunk]:
        first = next(chunks)
        if not self._runs_backwards(first[0]):
            yield first
            yield from chunks
            return
        tally.note(self.table.path, "The newest row comes first, so it was read from its end.")
        with TemporaryDirectory(prefix="monitor-") as folder:
            spooled = []
            for number, (frame, _) in enumerate(chunks):
                spooled.append(Path(folder, str(number)))
                frame.write_ipc(spooled[-1], compression="lz4")
            for number, path in enumerate(reversed(spooled)):
                yield pl.read_ipc(path.read_bytes()).reverse(), number / len(spooled)
        yield first[0].reverse(), 1.0

    def _runs_backwards(self, frame: pl.DataFrame) -> bool:
        if self.roles.time:
            time = pl.col("time")
        elif self.roles.elapsed is not None:
            text = pl.col(str(self.roles.elapsed)).cast(pl.String).str.strip_chars()
            time = text.str.replace_all(":", "").str.replace(",", ".").cast(float, strict=False)
        else:
            return False
        series = [role for role in (*SERIES, "batch") if role in frame.columns]
        steps = frame.select(time.diff().over(series) if series else time.diff()).to_numpy()
        return bool(np.sum(steps < 0) > 4 * np.sum(steps > 0))


def _printable(name: str) -> str:
    return name.encode(errors="replace").decode()


def as_names(cells: pl.Expr) -> pl.Expr:
    """Text with no padding. `007` stays as it is, but 7.0 is what a program made of 7."""
    text = cells.cast(pl.String).str.strip_chars()
    whole = text.str.contains(r"^[0-9]+\.0$")
    text = pl.when(whole).then(text.str.strip_suffix(".0")).otherwise(text)
    return pl.when((text != "") & (text != "NaN")).then(text)
