"""Notices a unit that is on two partitions, even when different workers own them.

Each partition publishes a claim on each of its units: the times of the first and the latest sample
that it has seen. Only contested claims are kept up to date. Two that overlap mean that the unit is
split. One that has fallen well behind another means that the unit has moved.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import orjson

from monitor.engine.engine import Engine
from monitor.samples import Samples
from monitor.times import MINUTE

MOVED_AFTER = 5  # periods in which samples came on another partition and none here
IRREGULAR_PERIOD = MINUTE


class Span(NamedTuple):
    first: int
    last: int


class Claims:
    """Every partition's claims, as read from the bus."""

    def __init__(self, partitions: int) -> None:
        self._partitions = partitions
        self._spans: dict[str, dict[int, Span]] = {}
        self.contested: set[str] = set()

    def apply(self, key: bytes, value: bytes | None) -> None:
        number, _, unit = key.decode().partition("/")
        if int(number) >= self._partitions:
            return
        spans = self._spans.setdefault(unit, {})
        if value is None:
            spans.pop(int(number), None)
        else:
            spans[int(number)] = Span(*orjson.loads(value))
        if len(spans) > 1:
            self.contested.add(unit)
        else:
            self.contested.discard(unit)
        if not spans:
            del self._spans[unit]

    def of(self, partition: int) -> dict[str, Span]:
        return {unit: spans[partition] for unit, spans in self._spans.items() if partition in spans}

    def rivals(self, unit: str, partition: int) -> dict[int, Span]:
        return {number: span for number, span in self._spans[unit].items() if number != partition}


@dataclass(frozen=True)
class Review:
    """Units, each with the other partition that has it."""

    newly_split: dict[str, int]
    moved: dict[str, int]


class Claimant:
    """One partition's side of it."""

    def __init__(self, partition: int, claims: Claims, engine: Engine) -> None:
        self._partition, self._claims, self._engine = partition, claims, engine
        self._own = claims.of(partition)
        self._units = set(self._own)
        self._changed: set[str] = set()
        self.split: set[str] = set()
        self.withdraw([unit for unit in self._own if unit not in engine])
        for unit, last, _ in self._latest():
            if unit not in self._own:
                self._claim(unit, Span(last, last))

    def note(self, samples: Samples) -> None:
        """Claim the new units of a block that the engine has been given."""
        if self._units.issuperset(samples.units):
            return
        for unit, time in zip(samples.units, samples.times.tolist(), strict=True):
            if unit not in self._units and unit in self._engine:
                self._claim(unit, Span(time, time))

    def mask(self, samples: Samples) -> Samples:
        """Blank the readings of split units, which may be only half of what was measured."""
        if not self.split:
            return samples
        rows = np.array([unit in self.split for unit in samples.units])
        return replace(samples, values=np.where(rows[:, None], np.nan, samples.values))

    def review(self) -> Review:
        contested = self._claims.contested & self._units
        split, moved = {}, {}
        for unit, last, period in self._latest() if contested else ():
            if unit not in contested:
                continue
            own = Span(self._own[unit].first, last)
            self._claim(unit, own)
            for number, rival in self._claims.rivals(unit, self._partition).items():
                if rival.last - own.last >= MOVED_AFTER * period:
                    moved[unit] = number
                if rival.first <= own.last and own.first <= rival.last:
                    split[unit] = number
        newly_split = {unit: split[unit] for unit in split.keys() - self.split}
        self.split = set(split)
        return Review(newly_split, moved)

    def withdraw(self, units: Iterable[str]) -> None:
        for unit in units:
            del self._own[unit]
            self._units.remove(unit)
            self.split.discard(unit)
            self._changed.add(unit)

    def changes(self) -> list[tuple[bytes, bytes | None]]:
        """The claims to publish, for `Claims.apply`."""
        changed, self._changed = self._changed, set()
        return [
            (
                f"{self._partition}/{unit}".encode(),
                b"[%d,%d]" % self._own[unit] if unit in self._own else None,
            )
            for unit in changed
        ]

    def _claim(self, unit: str, span: Span) -> None:
        if self._own.get(unit) != span:
            self._own[unit] = span
            self._units.add(unit)
            self._changed.add(unit)

    def _latest(self) -> Iterator[tuple[str, int, int]]:
        """Each unit, the time of its latest sample, and its period."""
        for overview in self._engine.overview():
            period = overview.route.period or IRREGULAR_PERIOD
            for unit, time in zip(overview.units, overview.times.tolist(), strict=True):
                yield unit, time, period
