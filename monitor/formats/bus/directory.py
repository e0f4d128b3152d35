"""Which unit, and which of its model's tags, a bus address stands for."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from monitor.engine.assembly import BATCH, PHASE
from monitor.engine.routes import Routes
from monitor.formats.addresses import MAX_ADDRESS, Addresses
from monitor.formats.names import Spellings, fold
from monitor.samples import MAX_NAME
from monitor.settings.messages import MessageSettings

_MOST_LEVELS = 16


class Place(NamedTuple):
    unit: str
    column: int | None  # None for a tag that the unit's model does not use


class Directory:
    def __init__(self, settings: MessageSettings, routes: Routes) -> None:
        self._settings = settings
        self._routes = routes
        self._templates = Addresses(settings.addresses)
        self._tags = {route: Spellings(route.tags) for route in routes}
        self._marks = {fold(settings.batch_tag): BATCH, fold(settings.phase_tag): PHASE}
        self._find = lru_cache(maxsize=1 << 16)(self._search)

    def unit_among(self, offered: tuple[str | None, ...]) -> str | None:
        """The unit of addresses that name none."""
        if self._settings.unit:
            return self._settings.unit
        for unit in offered:
            if unit and len(unit) <= MAX_NAME and self._routes.find(unit):
                return unit
        return None

    def find(self, address: str, unit: str | None) -> Place | None:
        """None if no model watches the address's unit."""
        return self._find(address, unit) if len(address) <= MAX_ADDRESS else None

    def _search(self, address: str, default: str | None) -> Place | None:
        found = None
        for unit, tag in self._readings(address):
            unit = unit or default
            route = self._routes.find(unit) if unit and len(unit) <= MAX_NAME else None
            if unit and route:
                column = self._tags[route].find(tag)
                if column is None and route.fitted.is_batch:
                    column = self._marks.get(fold(tag))
                if column is not None:
                    return Place(unit, column)
                found = found or Place(unit, None)
        return found

    def _readings(self, address: str) -> Iterator[tuple[str | None, str]]:
        """The ways to read an address as a unit and a tag, the likeliest first."""
        if point := self._settings.points.get(address):
            yield point.unit, point.tag
        elif self._settings.addresses:
            yield self._templates.split(address) or (None, address)
        else:
            yield None, address
            start = 0
            for cut in list(re.finditer("[./]", address))[:_MOST_LEVELS]:
                yield address[: cut.start()] or address, address[cut.end() :]
                yield address[start : cut.start()] or address, address[cut.end() :]
                start = cut.end()
