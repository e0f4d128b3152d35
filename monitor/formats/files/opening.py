"""Opens a file of any format as a table. Its first bytes tell the format."""

import codecs
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from monitor.errors import InputError
from monitor.formats.bus.fields import Refusal, an_object, parse
from monitor.formats.files.header import find_header, kind
from monitor.formats.files.options import ReadOptions
from monitor.formats.files.table import (
    CHUNK_CELLS,
    HEAD_ROWS,
    MAX_COLUMNS,
    SAMPLE_ROWS,
    Chunk,
    Table,
    as_text,
    numbered,
    slices,
)
from monitor.formats.files.text import MAX_LINE, open_text, read_line, text_table
from monitor.formats.names import Spellings, listed

# A workbook is read whole, and every cell of a sheet's range takes memory, filled or not.
MAX_WORKBOOK = 1 << 30  # bytes, unpacked
MAX_SHEET = 50_000_000  # cells

_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls", ".parquet", ".jsonl", ".ndjson"}


def expand(paths: Sequence[Path]) -> list[Path]:
    """The files, with each folder replaced by the tables in it: `b2` before `b10`."""
    files = []
    for path in map(Path, paths):
        if not path.is_dir():
            files.append(path)
            continue
        inside = [
            each
            for each in path.iterdir()
            if each.suffix.lower() in _SUFFIXES and not each.name.startswith((".", "~$"))
        ]
        if not inside:
            raise InputError(f"{path}: this folder holds no recordings. Name the files.")
        files += sorted(inside, key=lambda f: re.sub(r"\d+", lambda n: n[0].zfill(20), f.name))
    return files


def open_table(path: Path, options: ReadOptions) -> Table:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: a pipe or device cannot be read twice. Save it to a file.")
        with path.open("rb") as file:
            start = file.read(256)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if not start:
        raise InputError(f"{path}: the file is empty. Export it again.")
    if start.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
        return _parquet(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(path, options.sheet)
    if start.startswith(b"\x1f\x8b"):
        raise InputError(f"{path}: this is compressed. Unpack it first.")
    if path.suffix.lower() in (".jsonl", ".ndjson") or re.match(
        rb'\s*(\[\s*)?\{\s*"', start.removeprefix(codecs.BOM_UTF8)
    ):
        return _json_lines(path, options.encoding)
    return text_table(path, options.encoding)


@contextmanager
def _undamaged(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        OSError,
        ValueError,
    ) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path}: cannot be read as {what} ({cause}). Export it again.") from None


def _parquet(path: Path) -> Table:
    with _undamaged(path, "Parquet"):
        scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        names = [name for name, dtype in schema.items() if not dtype.is_nested()]
        spans = pl.selectors.duration().dt.total_microseconds() / 1e6
        scan = scan.select(pl.selectors.by_name(names)).with_columns(spans)
        head = as_text(scan.head(SAMPLE_ROWS).collect())
        height = scan.select(pl.len()).collect().item()

    def chunks(_: object) -> Iterator[Chunk]:
        done = 0
        with _undamaged(path, "Parquet"):
            for frame in scan.collect_batches(chunk_size=CHUNK_CELLS // (len(names) + 1)):
                yield numbered(frame, done + 1), (done + frame.height) / max(1, height)
                done += frame.height

    nested = [name for name in schema if name not in names]
    notes = [f"Passed over the nested columns {listed(nested)}."] if nested else []
    return Table(path, tuple(name.strip() for name in names), head, chunks, notes)


def _workbook(path: Path, wanted: str | None) -> Table:
    with _undamaged(path, "a workbook"):
        if zipfile.is_zipfile(path):
            _refuse_if_vast(path)
        book = fastexcel.read_excel(path.read_bytes())
        sheets = book.sheet_names
        if wanted is not None:
            place = Spellings(sheets).find(wanted)
            if place is None:
                raise InputError(f"{path}: no sheet {wanted!r}. It has {listed(sheets)}.")
            sheets = [sheets[place]]
        found = {name: table for name in sheets if (table := _sheet(path, book, name))}
    if not found:
        raise InputError(f"{path}: no sheet holds a table of numbers.")
    if len(found) > 1:
        raise InputError(f"{path}: tables are on sheets {listed(found)}. Choose with --sheet.")
    return next(iter(found.values()))


def _refuse_if_vast(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK:
            raise InputError(f"{path}: over 1 GiB when unpacked. Save it as CSV.")
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            with archive.open(name) as part:
                end = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', part.read(4096))
            if end is None:
                continue
            columns = sum((letter - 64) * 26**power for power, letter in enumerate(end[1][::-1]))
            if columns * int(end[2]) > MAX_SHEET:
                raise InputError(
                    f"{path}: a sheet reaches to cell {(end[1] + end[2]).decode()}, which is over "
                    f"{MAX_SHEET:,} cells. Delete any stray cells, or save it as CSV."
                )


def _sheet(path: Path, book: fastexcel.ExcelReader, name: str) -> Table | None:
    text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    rows = as_text(text.head(HEAD_ROWS))
    header = find_header(rows)
    if header is None or not _holds_readings(header.head(rows)):
        return None
    # As text, a number is rounded to nine places.
    exact = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    cells = pl.DataFrame(
        number.cast(pl.String)
        .zip_with((cell.cast(pl.Float64, strict=False) != number).fill_null(False), cell)
        .alias(cell.name)
        for cell, number in zip(text, exact, strict=True)
    )
    frame = numbered(cells, 1).slice(header.start)
    return Table(path, header.names, header.head(rows), lambda _: slices(frame), header.notes)


def _holds_readings(head: list[list[str]]) -> bool:
    """A sheet of notes has a number here and there at most."""
    return 2 * sum("number" in map(kind, row) for row in head) > len(head)


def _json_lines(path: Path, encoding: str) -> Table:
    def objects() -> Iterator[tuple[int, dict[str, Any]]]:
        with open_text(path, encoding) as file:
            for number, line in enumerate(iter(lambda: read_line(file, path), ""), 1):
                if line.isspace():
                    continue
                try:
                    row = an_object(parse(line.encode(), 4 * MAX_LINE), "the line")
                except Refusal as refusal:
                    raise InputError(
                        f"{path}, row {number}: {refusal}. Each line must be one JSON object."
                    ) from None
                # So that a dump of the samples topic is a recording too.
                for key in ("values", "fields", "tags"):
                    if isinstance(row.get(key), dict):
                        row = row.pop(key) | row
                yield number, row

    # A key may first appear on any line.
    keys: dict[str, object] = {}
    height = 0
    for number, row in objects():
        keys |= row
        height = number
        if len(keys) > MAX_COLUMNS:
            break

    def frames(size: int) -> Iterator[Chunk]:
        lines = ((number, *map(row.get, keys)) for number, row in objects())
        while rows := list(islice(lines, size)):
            numbers, *columns = zip(*rows, strict=True)
            frame = pl.DataFrame(_column(str(n), cells) for n, cells in enumerate(columns))
            yield numbered(frame, pl.Series(numbers)), numbers[-1] / height

    if not keys:
        raise InputError(f"{path}: no line holds any data. Export it again.")
    head = as_text(next(frames(SAMPLE_ROWS))[0][:, :-1])
    size = CHUNK_CELLS // (len(keys) + 1)
    return Table(path, tuple(key.strip() for key in keys), head, lambda _: frames(size))


def _column(name: str, cells: Sequence[object]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {float} or kinds == {float, int}:
        return pl.Series(name, cells, pl.Float64)
    if kinds - {str}:
        cells = ["(nested)" if isinstance(c, dict | list) else c for c in cells]
        cells = [None if cell is None else str(cell) for cell in cells]
    return pl.Series(name, cells, pl.String)
