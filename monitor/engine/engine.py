"""The engine behind `run`, `demo`, `score` and `evaluate`.

Its events depend on each unit's own samples and on nothing else: not on how they are cut into
blocks, on other units, on a clock, or on a stop and restore in between.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from monitor.engine.restore import release_units, restore_units, retire_unit
from monitor.engine.result import Result
from monitor.engine.routes import Route, Routes
from monitor.engine.snapshot import Journal, SavedUnit, read_units
from monitor.engine.units import Units
from monitor.engine.views import Overview, UnitView
from monitor.engine.watch import watch
from monitor.events import Event
from monitor.samples import Samples

MAX_UNITS = 20_000


class Engine:
    def __init__(self, routes: Routes, max_units: int = MAX_UNITS) -> None:
        """Each route takes up to `max_units` units; the samples of further ones are unscored."""
        self._routes = routes
        self._units = {route: Units(route, max_units) for route in routes}
        self._journals = {
            route: Journal(units, number)
            for number, (route, units) in enumerate(self._units.items())
        }
        self._stale: set[str] = set()  # restored records that no journal looks after

    def process(self, route: Route, samples: Samples, now: float = 0.0) -> Result:
        """`now` is only handed back, as `Overview.heard`."""
        return watch(self._units[route], samples.select(route.tags), now)

    def changes(self) -> dict[str, bytes | None]:
        """The state records that changed since the last call. None deletes one."""
        records: dict[str, bytes | None] = dict.fromkeys(self._stale)
        self._stale = set()
        for journal in self._journals.values():
            records.update(journal.changes())
        return records

    def restore(self, records: Mapping[str, bytes], now: float = 0.0) -> list[Event]:
        """Fill a new engine from the latest of all records.

        Where models or routes have changed there are events, which belong in one transaction
        with the next `changes`.
        """
        by_route: defaultdict[Route | None, list[SavedUnit]] = defaultdict(list)
        for saved in read_units(records):
            by_route[self._routes.find(saved.name)].append(saved)
        self._stale = {key for key in records if key.startswith("engine/")}

        events: list[Event] = []
        for saved in by_route.pop(None, []):
            events += retire_unit(saved, "no model watches the unit any more")
        for route, units in self._units.items():
            events += restore_units(units, by_route[route], now)
            self._stale.difference_update(self._journals[route].adopt())
        return events

    def release(self, names: Collection[str]) -> list[Event]:
        """Forget units whose samples now go elsewhere, and close all that they had open."""
        events: list[Event] = []
        for route, units in self._units.items():
            if leaving := [name for name in sorted(names) if name in units.slots]:
                events += release_units(units, leaving)
                self._stale.update(self._journals[route].disown(leaving))
                units.remove(set(leaving))
        return events

    def overview(self) -> list[Overview]:
        watching = [units for units in self._units.values() if units.names]
        return [units.overview(np.arange(len(units.names))) for units in watching]

    def view(self, unit: str) -> UnitView | None:
        return next(
            (units.view(unit) for units in self._units.values() if unit in units.slots), None
        )

    def units(self) -> list[str]:
        return [name for units in self._units.values() for name in units.names]

    def __contains__(self, unit: str) -> bool:
        return any(unit in units.slots for units in self._units.values())
