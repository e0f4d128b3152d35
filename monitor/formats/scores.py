"""Per-sample scores, as rows of a CSV file or as messages."""

import re
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from monitor.engine.result import Result
from monitor.formats.atomic import atomic_write

Column = list[str | None] | NDArray[Any]

# Text that a spreadsheet would run, and the one kind of it that is only a number.
_FORMULA = r"^(?:\s*[=+\-@]|[\t\r\n])"
_NUMBER = r"^[-+]\d+(?:\.\d+)?$"
# Where the list separator is a semicolon, a spreadsheet also starts a cell after each of those.
_INNER_FORMULA = r'([;\t\r\n][\s"]*)([=+\-@])'


class ScoresWriter:
    """Writes results to a CSV file, which appears only once it is complete."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._closing = ExitStack()
        self._started = False

    def __enter__(self) -> Self:
        self._file = self._closing.enter_context(atomic_write(self._path))
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._closing.__exit__(kind, error, traceback)

    def write(self, result: Result) -> None:
        import polars as pl  # not at the top, so that the daemon never loads it

        frame = pl.DataFrame(
            pl.Series(_inert(name), column if name == "time" else _inert_column(column), pl.String)
            if isinstance(column, list)
            else pl.Series(_inert(name), column, nan_to_null=True)
            for name, column in _columns(result).items()
        )
        self._file.write(frame.write_csv(include_header=not self._started).encode())
        self._started = True


def score_messages(result: Result) -> list[bytes]:
    """One JSON object for each sample, with the CSV's columns. An empty cell is `null`."""
    columns = _columns(result)
    cells = [column if isinstance(column, list) else column.tolist() for column in columns.values()]
    return [orjson.dumps(dict(zip(columns, row, strict=True))) for row in zip(*cells, strict=True)]


def _columns(result: Result) -> dict[str, Column]:
    """Every column, with text and times as lists."""
    samples = result.samples
    columns: dict[str, Column] = {
        "unit": list(samples.units),
        "time": _iso(samples.times.astype("datetime64[us]")),
    }
    if result.route.fitted.is_batch:
        columns["batch"] = samples.batches or [None] * len(samples)
    for name, column in result.columns().items():
        kind = column.dtype.kind
        columns[name] = _iso(column) if kind == "M" else column.tolist() if kind in "OU" else column
    return columns


def _iso(times: NDArray[np.datetime64]) -> list[str | None]:
    """`times.iso` for a whole column."""
    texts = np.datetime_as_string(times, unit="us").tolist()
    return [None if text == "NaT" else text.removesuffix(".000000") + "Z" for text in texts]


def _inert(text: str) -> str:
    """The text, with an apostrophe before whatever a spreadsheet would take for a formula."""
    text = re.sub(_INNER_FORMULA, r"\1'\2", text)
    return f"'{text}" if re.match(_FORMULA, text) and not re.match(_NUMBER, text) else text


def _inert_column(column: list[str | None]) -> list[str | None]:
    changed = {text: safe for text in set(column) if text and (safe := _inert(text)) != text}
    return [text and changed.get(text, text) for text in column] if changed else column
