"""A file as rows and columns, before anything is known of what they mean."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from monitor.errors import InputError
from monitor.samples import MAX_NAME, MAX_TAGS

ROW = "row"  # the column of a chunk that holds each row's number in the file, from 1
HEAD_ROWS = 200  # enough to find the header
SAMPLE_ROWS = 24  # enough to tell what each column holds
CHUNK_CELLS = 500_000
MAX_COLUMNS = 10 * MAX_TAGS

# Rows in a frame whose columns are named "0", "1", ... and ROW; and the share of the file read.
Chunk = tuple[pl.DataFrame, float]


@dataclass(frozen=True)
class Table:
    path: Path
    names: tuple[str, ...]  # with no padding; empty for a column with no heading
    head: list[list[str]]  # the first rows of data, as text
    # Every row of data, in bounded memory. The columns given may come as numbers, which is quicker.
    chunks: Callable[[Collection[int]], Iterator[Chunk]]
    notes: list[str] = field(default_factory=list)  # what was passed over
    period: int | None = None  # where the format itself fixes one
    semicolons: bool = False  # which go with decimal commas

    def __post_init__(self) -> None:
        if not self.head:
            raise InputError(f"{self.path}: there are names, but no rows of data. Export it again.")
        if len(self.names) > MAX_COLUMNS:
            raise InputError(f"{self.path}: more than {MAX_COLUMNS} columns. Export fewer tags.")
        if any(len(name) > MAX_NAME for name in self.names):
            raise InputError(
                f"{self.path}: a heading is longer than {MAX_NAME} characters. Shorten it."
            )

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, row {row}: {problem}")

    def sample(self, column: int) -> list[str]:
        """The cells of one column in the head, less the empty ones."""
        return [row[column] for row in self.head if row[column]]


def numbered(frame: pl.DataFrame, rows: int | pl.Series) -> pl.DataFrame:
    """A frame as a chunk, given the numbers of its rows or of its first."""
    if isinstance(rows, int):
        rows = pl.int_range(rows, rows + frame.height, eager=True)
    frame.columns = [str(place) for place in range(frame.width)]
    return frame.with_columns(rows.cast(pl.Int64).alias(ROW))


def as_text(frame: pl.DataFrame) -> list[list[str]]:
    rows = frame.cast(pl.String).rows()
    return [[(cell or "").strip() for cell in row] for row in rows]


def slices(frame: pl.DataFrame) -> Iterator[Chunk]:
    """The chunks of a table that is already in memory."""
    step = CHUNK_CELLS // frame.width
    for start in range(0, frame.height, step):
        yield frame.slice(start, step), min(1.0, (start + step) / frame.height)
