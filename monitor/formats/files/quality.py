"""Which readings a quality column vouches for."""

import polars as pl

from monitor.arrays import Bools
from monitor.errors import InputError
from monitor.formats.files.table import Table
from monitor.formats.names import bare, fold
from monitor.formats.words import is_good

# The codes that mean good differ from one system to the next.
_CONVENTIONS = {
    "OPC DA": range(128, 256),  # 192 and its variants; PROFIBUS and WinCC also use 128
    "flag": range(1, 2),
    "status": range(1),  # OPC UA and PI
}


class Qualities:
    """Reads one quality column. An empty cell says nothing against its reading."""

    def __init__(self, table: Table, column: int, good: tuple[str, ...]) -> None:
        self._table = table
        self._name = table.names[column]
        self._given = set(map(fold, good))
        self._convention: str | None = None

    def good(self, cells: pl.Series) -> Bools:
        text = cells.cast(pl.String).fill_null("").str.strip_chars().str.strip_suffix(".0")
        counts = dict(text.rename("cell").value_counts().iter_rows())
        if self._given:
            good = [cell for cell in counts if fold(cell) in self._given]
        else:
            codes = {cell: code for cell in counts if (code := _code(cell)) is not None}
            good = [cell for cell in counts if is_good(fold(cell))]
            if codes:
                accepted = self._accepted([(code, counts[cell]) for cell, code in codes.items()])
                good += [cell for cell, code in codes.items() if code in accepted]
        return text.is_in([*good, ""]).to_numpy()

    def _accepted(self, codes: list[tuple[int, int]]) -> range:
        if self._convention is None:
            rows = {
                name: sum(count for code, count in codes if code in good)
                for name, good in _CONVENTIONS.items()
            }
            commonest = max(rows, key=lambda name: rows[name])
            is_status = "status" in bare(self._name)
            if rows["OPC DA"] and (commonest == "OPC DA" or not is_status):
                self._convention = "OPC DA"
            elif bare(self._name) in ("validity", "valid", "good", "isgood"):
                self._convention = "flag"
            elif rows[commonest] and (commonest == "flag" or is_status or not rows["flag"]):
                self._convention = commonest
            else:
                seen = ", ".join(str(code) for code, _ in sorted(codes)[:8])
                raise InputError(
                    f"{self._table.path}: {self._name} holds the codes {seen}, and it is not "
                    "clear which mean good. Name them, as in --good-quality 0."
                )
        return _CONVENTIONS[self._convention]


def _code(cell: str) -> int | None:
    try:
        return int(cell[:20], 16 if cell.lower().startswith("0x") else 10)
    except ValueError:
        return None
