"""Fixed-size records, one per unit, in an array that is read and written a block at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monitor.arrays import Ints

Records = NDArray[Any]  # a structured array


class Table:
    def __init__(
        self, saved: Mapping[str, ArrayLike], unsaved: Mapping[str, ArrayLike] | None = None
    ) -> None:
        """Fields are given by their first values, which are 8-byte integers or floats."""
        blanks = {name: np.asarray(value) for name, value in {**saved, **(unsaved or {})}.items()}
        self._type = np.dtype(
            [(name, value.dtype.newbyteorder("<"), value.shape) for name, value in blanks.items()]
        )
        self.blank: Records = np.array([tuple(blanks.values())], dtype=self._type)
        self._saved = sum(blanks[name].size for name in saved)
        # NumPy copies plain words several times faster than it copies records.
        self._words = np.empty((0, self._type.itemsize // 8), dtype=np.int64)
        self._size = 0

    @property
    def saved_bytes(self) -> int:
        return 8 * self._saved

    @property
    def records(self) -> Records:
        """A live view of every record."""
        return self._words[: self._size].view(self._type)[:, 0]

    def grow(self, size: int) -> None:
        self._words = with_room(self._words, size)
        self._words[self._size : size] = self.blank.view(np.int64)
        self._size = size

    def keep(self, slots: Ints) -> None:
        self._words, self._size = self._words[slots], len(slots)

    def take(self, slots: Ints) -> Records:
        return self._words[slots].view(self._type)[:, 0]

    def put(self, slots: Ints, records: Records) -> None:
        self._words[slots] = records[:, None].view(np.int64)

    def dump(self, start: int, stop: int) -> bytes:
        return self._words[start:stop, : self._saved].tobytes()

    def load(self, slot: int, saved: bytes) -> None:
        self._words[slot, : self._saved] = np.frombuffer(saved, dtype=np.int64)


def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """The array, or a copy with room to spare if it has fewer than `size` rows."""
    if size <= len(array):
        return array
    larger = np.zeros((size + size // 2, *array.shape[1:]), dtype=array.dtype)
    larger[: len(array)] = array
    return larger
