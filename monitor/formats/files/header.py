"""Where the column names are among title rows, a units row and the data."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from monitor.formats.files.clock import looks_like_time
from monitor.formats.files.numbers import read_number
from monitor.formats.files.roles import MEASURE, USUAL_NAMES
from monitor.formats.files.table import SAMPLE_ROWS
from monitor.formats.names import bare

Kind = Literal["empty", "time", "number", "text"]

_ROLE_NAMES = frozenset().union(*USUAL_NAMES.values())
_STATUS = re.compile(r"bad|n/?a$|nan$|null$|#|.*timeout|no data|comm fail|shutdown", re.I)
_PLAIN = re.compile(r"-?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")
_MOST_ROWS_UNDER_NAMES = 4
_SURELY_DATA = 8  # rows


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    start: int  # the first row of data, from 0
    named: bool
    notes: list[str]

    def head(self, rows: list[list[str]]) -> list[list[str]]:
        """The first rows of data, each as wide as the names."""
        width = len(self.names)
        return [(row + [""] * width)[:width] for row in rows[self.start :] if any(row)][
            :SAMPLE_ROWS
        ]


def kind(cell: str) -> Kind:
    if not cell:
        return "empty"
    if _PLAIN.fullmatch(cell):  # most cells are, and the other tests take far longer
        return "number"
    if looks_like_time(cell):
        return "time"
    return "text" if read_number(cell, "point") is None else "number"


def find_header(rows: list[list[str]], *, spaced: bool = False) -> Header | None:
    """Judge the first rows of a file, whose cells have no padding. None if they hold no table.

    Where cells are `spaced`, every word of a title is a cell, and only its width gives it away.
    """
    filled = [row for row in rows if any(row)]
    if not filled:
        return None
    body = _Body(filled[len(filled) // 2 :][-12:])
    best, best_score = None, 0.0
    data_rows: list[int] = []
    for number, row in enumerate(rows):
        if body.holds_data(row) and (number or not _counts_from_zero(row)):
            data_rows.append(number)
            if len(data_rows) == _SURELY_DATA:
                break
        elif not spaced or len(row) == body.width:
            # "Exported, 2026-01-05" looks like data, so names may yet follow, but only good ones.
            score = body.as_names(row)
            if score > max(best_score, 0.75 * body.columns if data_rows else 0):
                best, best_score = number, score
    if best is None:
        if not data_rows:
            return None
        names = tuple(f"tag{place + 1}" for place in range(len(rows[data_rows[0]])))
        notes = [f"There is no header, so the columns are called tag1 to {names[-1]}."]
        return Header(names, data_rows[0], False, notes + _passed(rows[: data_rows[0]], "title"))

    start = next((number for number in data_rows if number > best), best + 1)
    if sum(map(any, rows[best + 1 : start])) > _MOST_ROWS_UNDER_NAMES:
        start = best + 1
    start = next((n for n in range(best + 1, start) if _is_faulty_sample(rows[n])), start)
    notes = _passed(rows[:best], "title") + _passed(rows[best + 1 : start], "units or description")
    return Header(tuple(rows[best]), start, True, notes)


class _Body:
    """What each column holds, judged by rows that are well into the data."""

    def __init__(self, rows: list[list[str]]) -> None:
        self._kinds: dict[int, Kind] = {}
        for place in range(Counter(map(len, rows)).most_common(1)[0][0]):
            found = {kind(row[place]) for row in rows if place < len(row)}
            order: tuple[Kind, ...] = ("time", "number", "text")
            if likeliest := next((each for each in order if each in found), None):
                self._kinds[place] = likeliest
        self.columns = len(self._kinds)
        self.width = max(self._kinds, default=0) + 1

    def holds_data(self, row: list[str]) -> bool:
        if len(row) < self.width:
            return False
        agree: Counter[Kind] = Counter()
        differ: Counter[Kind] = Counter()
        for place, expected in self._kinds.items():
            if (found := kind(row[place])) != "empty":
                (agree if found == expected else differ)[expected] += 1
        if agree["time"]:
            return True
        # Numbers may stand among names or units, but not as most of them.
        return not differ["time"] and agree["number"] >= max(1, differ["number"])

    def as_names(self, row: list[str]) -> float:
        """How well the row would do as the column names; 0 if not at all."""
        cells = [row[place] for place in self._kinds if place < len(row) and row[place]]
        if 2 * len(cells) < len(self._kinds):
            return 0
        if len(cells) == 1 and len(self._kinds) > 1 and row[0]:
            return 0  # a title
        roles = sum(bare(cell) in _ROLE_NAMES for cell in cells)
        others = sum(bool(MEASURE.fullmatch(cell)) or kind(cell) != "text" for cell in cells)
        return len(set(cells)) + min(roles, 2) - 0.75 * min(others, len(set(cells)))


def _is_faulty_sample(row: list[str]) -> bool:
    """Whether a row under the names is a sample with a bad time or no good reading."""
    cells = [cell for cell in row if cell]
    readings = sum(kind(cell) == "number" or bool(_STATUS.match(cell)) for cell in cells)
    return bool(cells) and 2 * readings >= len(cells)


def _counts_from_zero(row: list[str]) -> bool:
    """pandas heads columns that have no names 0, 1, 2..."""
    cells = [cell for cell in row if cell]
    return len(cells) > 2 and cells == [str(place) for place in range(len(cells))]


def _passed(rows: list[list[str]], what: str) -> list[str]:
    count = sum(map(any, rows))
    return [f"Passed over {count} {what} row{'s' * (count > 1)}."] if count else []
