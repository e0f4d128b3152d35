"""Text tables: CSV, TSV, columns set apart by spaces, and Tennessee Eastman `.dat` files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl

from monitor.errors import InputError
from monitor.formats.files.header import find_header, kind
from monitor.formats.files.table import (
    HEAD_ROWS,
    SAMPLE_ROWS,
    Chunk,
    Table,
    as_text,
    numbered,
    slices,
)
from monitor.times import MINUTE

MAX_LINE = 4 << 20  # characters
TE_TAGS = (*(f"XMEAS_{n}" for n in range(1, 42)), *(f"XMV_{n}" for n in range(1, 12)))
TE_PERIOD = 3 * MINUTE

_CHUNK = 4 << 20  # characters
_SPACES = " "
# A cell among spaces. A date keeps its time, and a historian's two-word states stay whole.
_CELL = (
    r'"[^"]*"|\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4} +\d\d?:\d\d\S*(?: [AP]M\b)?'
    r"|(?:I/O|Scan) Timeout|Inp OutRange|No Data|Comm Fail|Bad Input|Calc Failed|\S+"
)


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding) as file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{path}: this is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name "
            "its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None


def read_line(file: TextIO, path: Path) -> str:
    line = file.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise InputError(f"{path}: a line is longer than {MAX_LINE} characters. Is it a table?")
    return line


def text_table(path: Path, encoding: str) -> Table:
    with open_text(path, encoding) as file:
        lines = list(islice(iter(lambda: read_line(file, path), ""), HEAD_ROWS))
    if any("\0" in line for line in lines):
        raise InputError(f"{path}: this is damaged, or UTF-16 text that needs --encoding utf-16.")
    separator = _separator(lines)
    rows = _first_rows(lines, separator)
    header = find_header(rows, spaced=separator == _SPACES)
    if header is None:
        raise InputError(
            f"{path}: found no table. It needs a row of column names, then a row for each sample."
        )
    names, period, notes = header.names, None, header.notes
    if path.suffix.lower() == ".dat" and not header.named:
        body = [row for row in rows[header.start :] if any(row)]
        if len(names) == len(TE_TAGS):
            names, period, notes = TE_TAGS, TE_PERIOD, []
        elif len(body) == len(TE_TAGS):
            return _transposed(path, body)
    layout = _Layout(path, encoding, separator, header.start, names)
    return Table(path, names, header.head(rows), layout.chunks, notes, period, separator == ";")


def _first_rows(lines: list[str], separator: str) -> list[list[str]]:
    """A row for each line. One with a line end in a cell is followed by an empty row."""
    rows = [_split(line, separator) for line in lines]
    for number, (line, following) in enumerate(pairwise(lines)):
        if rows[number] and line.count('"') % 2 and following.count('"') % 2:
            rows[number : number + 2] = _split(f"{line.rstrip()} {following}", separator), []
    return rows


def _transposed(path: Path, rows: list[list[str]]) -> Table:
    if len(set(map(len, rows))) > 1:
        raise InputError(f"{path}: its lines differ in length, so it is cut off. Copy it again.")
    frame = pl.DataFrame(dict(zip(TE_TAGS, rows, strict=True)))
    head, cells = as_text(frame.head(SAMPLE_ROWS)), numbered(frame, 1)
    return Table(path, TE_TAGS, head, lambda _: slices(cells), period=TE_PERIOD)


def _split(line: str, separator: str) -> list[str]:
    if separator == _SPACES:
        return [cell.strip('"') for cell in re.findall(_CELL, line)]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _separator(lines: list[str]) -> str:
    """The one that cuts the rows to an even width, and leaves most in numbers and times."""
    filled = [line for line in lines if line.strip()]
    body = filled[len(filled) // 2 :][-6:]

    def merit(separator: str) -> tuple[bool, int]:
        rows = [_split(line, separator) for line in body]
        width, even = Counter(map(len, rows)).most_common(1)[0]
        cells = [cell for row in rows for cell in row]
        words = [cell for cell in cells if kind(cell) == "text"] if width > 1 else cells
        readable = sum(map(len, cells)) - sum(map(len, words))
        if separator == _SPACES and words:
            readable = min(readable, 1)  # a last resort, since it also cuts `Line 1` in two
        return readable > 0 and 2 * even > len(rows), readable

    return max((",", "\t", ";", "|", _SPACES), key=merit) if body else ","


@dataclass(frozen=True)
class _Layout:
    path: Path
    encoding: str
    separator: str
    start: int
    names: tuple[str, ...]

    def chunks(self, numbers: Collection[int]) -> Iterator[Chunk]:
        size = self.path.stat().st_size
        with open_text(self.path, self.encoding) as file:
            for _ in range(self.start):
                read_line(file, self.path)
            row, done = self.start + 1, 0
            while text := self._whole_rows(file):
                done += len(text)
                text = text if text.endswith("\n") else text + "\n"
                frame = self._evenly(text, numbers)
                if frame is None and numbers:
                    # A word stands among the numbers, and more are likely to.
                    frame, numbers = self._evenly(text, ()), ()
                if frame is None:
                    yield self._row_by_row(text, row), done / size
                    row += text.count("\n")
                else:
                    yield numbered(frame, row), done / size
                    row += frame.height

    def _whole_rows(self, file: TextIO) -> str:
        parts = [file.read(_CHUNK), read_line(file, self.path)]
        quotes = sum(part.count('"') for part in parts if '"' in part)
        # A quoted cell may hold line ends. The bound is for a stray quote, as in `2" valve`.
        while quotes % 2 and len(parts) < 100:
            parts.append(read_line(file, self.path))
            quotes += parts[-1].count('"')
        return "".join(parts)

    def _evenly(self, text: str, numbers: Collection[int]) -> pl.DataFrame | None:
        """The quick way, for text in which every line is empty or has a cell for every column."""
        width, separator = len(self.names), self.separator
        if separator == _SPACES:
            cells = pl.Series(text.split("\n")[:-1]).str.extract_all(_CELL)
            text, separator = "\n".join(cells.list.join("\t")) + "\n", "\t"
        raw = text.encode()
        octets = np.frombuffer(raw, np.uint8)
        lengths = np.diff(np.flatnonzero(octets == ord("\n")), prepend=-1)
        expected = np.count_nonzero(lengths > 1) * (width - 1)
        if np.count_nonzero(octets == ord(separator)) != expected or ('"' in text and ' "' in text):
            return None
        schema = {
            str(place): pl.Float64 if place in numbers else pl.String for place in range(width)
        }
        try:
            frame = pl.read_csv(raw, has_header=False, separator=separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        return frame if frame.height == len(lengths) else None

    def _row_by_row(self, text: str, first: int) -> pl.DataFrame:
        width = len(self.names)
        needed = max(place + 1 for place, name in enumerate(self.names) if name)
        numbers, rows = [], []
        for number, cells in self._rows(text, first):
            if not any(map(str.strip, cells)):
                cells = []
            elif len(cells) < needed or any(map(str.strip, cells[width:])):
                raise InputError(
                    f"{self.path}, row {number}: {len(cells)} cells where there are {needed} "
                    f"columns, starting {cells[0][:40]!r}. Mend or remove the row; a cell that "
                    "holds the separator needs quotes."
                )
            numbers.append(number)
            rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
        frame = pl.DataFrame(
            pl.Series(str(place), column, pl.String).replace("", None)
            for place, column in enumerate(zip(*rows, strict=True))
        )
        return numbered(frame, pl.Series(numbers))

    def _rows(self, text: str, first: int) -> Iterator[tuple[int, list[str]]]:
        if self.separator == _SPACES:
            yield from enumerate((_split(line, _SPACES) for line in text.split("\n")[:-1]), first)
            return
        reader = csv.reader(io.StringIO(text), delimiter=self.separator, skipinitialspace=True)
        number = first
        try:
            for cells in reader:
                if reader.line_num - (number - first) > 20:
                    raise csv.Error
                yield number, cells
                number = first + reader.line_num
        except csv.Error:
            raise InputError(
                f"{self.path}, row {number}: a quote is never closed, or a cell is far too long. "
                "Mend or remove the row."
            ) from None
