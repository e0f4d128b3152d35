"""Short ways to drive the engine."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from monitor.engine.engine import Engine
from monitor.engine.routes import Route, Routes
from monitor.events import Alarm, BatchSummary
from monitor.samples import Samples
from monitor.settings.models import ModelSettings


def route_of(fitted, name="model", **settings) -> Route:
    return Route(name, fitted, ModelSettings(file=Path(name), **settings))


def run(fitted, samples: Samples, **settings):
    """The result of a new engine on one block."""
    route = route_of(fitted, **settings)
    return Engine(Routes([route])).process(route, samples)


def rows(samples: Samples, *parts) -> Samples:
    """The rows named by slices and lists, in that order."""
    index = np.arange(len(samples))
    return samples.take(np.concatenate([index[part] for part in parts]))


def edited(samples: Samples, where, tag, value) -> Samples:
    """A copy with other readings; `tag` None means every tag."""
    values = samples.values.copy()
    values[where, slice(None) if tag is None else samples.tags.index(tag)] = value
    return replace(samples, values=values)


def interleaved(*streams: Samples) -> Samples:
    """The k-th sample of every stream, for k = 0, 1, ..."""
    rank = np.concatenate([np.arange(len(stream)) for stream in streams])
    return Samples.join(streams).take(np.argsort(rank, kind="stable"))


def alarms(events, kind=None) -> list[Alarm]:
    return [e for e in events if isinstance(e, Alarm) and kind in (None, e.kind)]


def summaries(events) -> list[BatchSummary]:
    return [event for event in events if isinstance(event, BatchSummary)]


class Store(dict):
    """The latest of each state record, as a compacted topic keeps them."""

    def save(self, engine: Engine) -> dict:
        changes = engine.changes()
        self.update(changes)
        for key in [key for key, value in changes.items() if value is None]:
            del self[key]
        return changes

    def restored(self, *routes: Route):
        engine = Engine(Routes(routes))
        return engine, engine.restore(self)
