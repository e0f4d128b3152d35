"""Which model watches which unit."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from monitor.engine.fitted import Fitted
from monitor.engine.running import Running
from monitor.events import Kind
from monitor.settings.models import ModelSettings


class Route:
    """A model, and the settings under which it watches its units."""

    def __init__(self, name: str, fitted: Fitted, settings: ModelSettings | None = None) -> None:
        self.name = name
        self.fitted = fitted
        self.settings = settings or ModelSettings(file=Path(name))
        self.model = fitted.model
        self.period = fitted.profile.period
        self.on_delay = self.settings.on_delay or self.model.on_delay
        condition = self.settings.running
        self.running = Running.parse(condition) if condition else fitted.running

        # The columns that the engine wants: the model's, then the constants, then the condition's.
        self.tags: tuple[str, ...] = (*self.model.tags, *self.model.constants)
        if self.running and self.running.tag not in self.tags:
            self.tags += (self.running.tag,)

        self.kinds: tuple[Kind, ...] = ("kpi_unrelated", "data")
        if fitted.is_batch:
            self.kinds = ("batch", "data")
        elif self.model.kpis:
            self.kinds = ("kpi_related", *self.kinds)

    def watches(self, unit: str) -> bool:
        return _matches(unit, self.settings.units) and not _matches(unit, self.settings.exclude)


class Routes:
    """A unit takes the first route that watches it."""

    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = tuple(routes)
        self.find = lru_cache(maxsize=100_000)(self._find)

    def __iter__(self) -> Iterator[Route]:
        return iter(self._routes)

    def _find(self, unit: str) -> Route | None:
        return next((route for route in self._routes if route.watches(unit)), None)


def _matches(unit: str, patterns: tuple[str, ...]) -> bool:
    # A unit's own name always matches, even one with brackets in it.
    return any(unit == pattern or fnmatchcase(unit, pattern) for pattern in patterns)
