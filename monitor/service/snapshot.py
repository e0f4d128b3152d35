"""A copy of the worker's status, taken on the event loop and read in another thread."""

import copy
import time
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

from monitor.engine.views import Overview
from monitor.report.watched import Watched
from monitor.service.status import Status


@dataclass(frozen=True)
class Snapshot:
    now: float
    status: Status  # without its engines
    overviews: dict[int, list[Overview]]  # by owned partition

    @classmethod
    def take(cls, status: Status, *, units: bool = True) -> Self:
        overviews = {
            partition: engine.overview() if units else []
            for partition, engine in status.engines.items()
        }
        copies = {field.name: copy.copy(getattr(status, field.name)) for field in fields(status)}
        copies["engines"] = {}
        return cls(time.time(), Status(**copies), overviews)

    def behind(self, partition: int) -> float:
        """Seconds since the worker last knew that it had read the whole partition."""
        return max(0.0, self.now - self.status.caught_up.get(partition, self.now))

    def watch(self, partition: int, overview: Overview) -> Watched:
        return Watched(overview, self.now, self.behind(partition))

    @cached_property
    def watched(self) -> list[Watched]:
        """Every unit once. One that has moved between partitions counts where it was last heard."""
        every = [(number, part) for number, parts in self.overviews.items() for part in parts]
        latest: dict[str, tuple[float, int]] = {}
        for partition, overview in every:
            for unit, heard in zip(overview.units, overview.heard.tolist(), strict=True):
                latest[unit] = max((heard, partition), latest.get(unit, (heard, partition)))
        watched = []
        for partition, overview in every:
            rows = [row for row, unit in enumerate(overview.units) if latest[unit][1] == partition]
            if rows:
                watched.append(self.watch(partition, _only(overview, rows)))
        return watched


def _only(overview: Overview, rows: list[int]) -> Overview:
    if len(rows) == len(overview.units):
        return overview

    def pick(column: Any) -> Any:
        if isinstance(column, dict):
            return {key: pick(values) for key, values in column.items()}
        return [column[row] for row in rows] if isinstance(column, list) else column[rows]

    names = [field.name for field in fields(overview) if field.name != "route"]
    return replace(overview, **{name: pick(getattr(overview, name)) for name in names})
