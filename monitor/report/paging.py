"""Long lists are shown a part at a time."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Part:
    number: int  # from 1
    size: int
    total: int

    @classmethod
    def nearest(cls, number: int, size: int, total: int) -> Self:
        """The list may have shrunk since the link was made."""
        return cls(max(1, min(number, -(-total // size))), size, total)

    @property
    def rows(self) -> slice:
        return slice((self.number - 1) * self.size, min(self.number * self.size, self.total))
