"""Cells as numbers, whatever the decimal mark. A word is a missing reading, never 0."""

import math
import re
import unicodedata
from collections import Counter
from typing import Literal

import numpy as np
import polars as pl

from monitor.arrays import Floats
from monitor.formats.files.table import ROW, Table
from monitor.formats.words import SWITCHES

Mark = Literal["point", "comma"]

# With a point, 1.234 may be a thousand and more; with a comma, so may 1,234.
_EITHER = r"^[-+(]?[1-9]\d{0,2}[.,]\d{3}[-)]?$"
_SHAPES: dict[Mark, str] = {
    "point": r"^[-+(]?(?:\d*\.\d+(?:[eE][-+]?\d+)?|[1-9]\d{0,2}(?:[,' ]\d{3})+(?:\.\d*)?)[-)]?$",
    "comma": r"^[-+(]?(?:\d*,\d+(?:[eE][-+]?\d+)?|[1-9]\d{0,2}(?:[.' ]\d{3})+(?:,\d*)?)[-)]?$",
}
_OTHER: dict[Mark, Mark] = {"point": "comma", "comma": "point"}
_TYPOGRAPHY = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\u2019": "'"})


def read_number(cell: str, mark: Mark) -> float | None:
    """None for a word. The mark decides only where the cell could be read both ways."""
    text = unicodedata.normalize("NFKC", cell[:400]).translate(_TYPOGRAPHY).strip()
    written = next((each for each in (mark, _OTHER[mark]) if re.match(_SHAPES[each], text)), None)
    if written:
        text = re.sub("[,' ]" if written == "point" else "[.' ]", "", text).replace(",", ".")
    if negative := re.fullmatch(r"\(([\d.]+)\)|([\d.]+)-", text):
        text = f"-{negative[1] or negative[2]}"
    try:
        number = float(text) if "_" not in text else math.nan
    except ValueError:
        return SWITCHES.get(text.lower())
    return number if math.isfinite(number) else None


class Numbers:
    """Reads the number columns of one table, and learns their decimal marks as it goes."""

    def __init__(self, table: Table, mark: Mark | None) -> None:
        self._table = table
        self._given = mark
        self._marks: dict[str, Mark] = {}  # by column, once a cell has shown it

    def read(self, frame: pl.DataFrame, columns: list[str]) -> Floats:
        """(rows, columns), with NaN for whatever is not a finite number."""
        cells = frame.select(columns)
        as_text = pl.selectors.exclude(pl.selectors.numeric(), pl.selectors.boolean())
        cells = cells.with_columns(as_text.cast(pl.String))
        numbers = cells.cast(pl.Float64, strict=False)
        texts = [name for name, kind in cells.schema.items() if kind == pl.String]
        odd = [name for name in texts if numbers[name].null_count() > cells[name].null_count()]
        commas = any(cells[name].str.contains(",", literal=True).any() for name in odd)
        if commas or "comma" in (self._given, *self._marks.values()):
            odd = texts
            for name in texts:
                self._learn(cells[name])
        numbers = numbers.with_columns(self._column(cells[name], frame[ROW]) for name in odd)
        values: Floats = numbers.to_numpy(order="c", writable=True)
        values[np.isinf(values)] = np.nan
        return values

    def _learn(self, cells: pl.Series) -> None:
        if self._given or cells.name in self._marks:
            return
        cells = cells.str.strip_chars().str.replace_all(r"\s", " ")
        telling = cells.filter(cells.str.contains("[.,]") & ~cells.str.contains(_EITHER))
        counts = {mark: telling.str.contains(shape).sum() for mark, shape in _SHAPES.items()}
        if any(counts.values()):
            self._marks[cells.name] = max(counts, key=lambda mark: counts[mark])

    def _mark(self, cells: pl.Series, rows: pl.Series) -> Mark:
        if mark := self._given or self._marks.get(cells.name):
            return mark
        others = set(self._marks.values()) or ({"comma"} if self._table.semicolons else set())
        doubtful = cells.str.contains(_EITHER)
        if len(others) != 1:
            doubtful &= cells.str.contains(",", literal=True)
        elif others == {"comma"} and self._marks:
            # Among decimal commas, 1.234 is as often from a column that kept its points.
            doubtful &= cells.str.contains(".", literal=True)
        else:
            return "point" if self._marks or not cells.str.contains(",").any() else "comma"
        if doubtful.any():
            row = doubtful.arg_true()[0]
            raise self._table.error(
                rows[row],
                f"{cells[row]!r} in {self._table.names[int(cells.name)]} may have a decimal mark "
                "or a thousands mark. Say which with --decimal comma or --decimal point.",
            )
        return "point"

    def _column(self, cells: pl.Series, rows: pl.Series) -> pl.Series:
        cells = cells.str.strip_chars()
        mark = self._mark(cells, rows)
        plain = cells
        if mark == "comma":
            plain = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        rest = cells.filter(numbers.is_null()).drop_nulls().unique()
        read = {cell: number for cell in rest if (number := read_number(cell, mark)) is not None}
        if not read:
            return numbers
        return numbers.fill_null(cells.replace_strict(read, default=None, return_dtype=pl.Float64))


def words(cells: pl.Series, values: Floats) -> Counter[str]:
    """What stood in the cells whose values are missing. An empty cell counts as `empty`."""
    found = cells.filter(np.isnan(values)).cast(pl.String).str.strip_chars().str.head(40)
    counts = found.fill_null("").replace("", "empty").rename("word").value_counts()
    return Counter(dict(counts.sort("word").iter_rows()))
