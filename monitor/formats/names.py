"""Names as people write them."""

import re
import unicodedata
from collections.abc import Iterable


def fold(name: str) -> str:
    """The same for every spelling of a name that differs only in case or padding."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def bare(name: str) -> str:
    """A heading's letters and digits, less a unit in brackets: `Time (min)` gives `time`."""
    return re.sub(r"[(\[][^(\[]*$|[\W_]", "", fold(name))


class Spellings:
    """Finds which of some names is meant. Names that differ only in case must be given exactly."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = {name: place for place, name in enumerate(names)}
        self._folded: dict[str, int | None] = {}
        for name, place in self._exact.items():
            self._folded[fold(name)] = None if fold(name) in self._folded else place

    def find(self, name: str) -> int | None:
        """The place of the name among those given."""
        place = self._exact.get(name)
        return self._folded.get(fold(name)) if place is None else place


def listed(names: Iterable[str], most: int = 8) -> str:
    """The first few names, for a message."""
    every = list(names)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(name[:60] for name in every[:most]) + rest
