"""All that the engine remembers about the units of one route."""

from collections.abc import Collection
from dataclasses import asdict
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from monitor.arrays import Floats, Ints
from monitor.engine.alarms import Alarms
from monitor.engine.batches import Vessel
from monitor.engine.checks import check_memory
from monitor.engine.clock import Clock
from monitor.engine.delays import delays
from monitor.engine.routes import Route
from monitor.engine.table import Table
from monitor.engine.trends import Trends
from monitor.engine.views import Overview, UnitView
from monitor.events import Kind
from monitor.scoring import Inputs, Reason, Scores, Verdict
from monitor.stats.runs import Runs

KINDS: tuple[Kind, ...] = get_args(Kind)
LATEST = ("severity", "values", "limits", "outputs", "evidence")  # fields shared with `Scores`


def blank_facts() -> Table:
    """What holds of a unit under any model."""
    return Table(
        {
            **asdict(Clock()),
            "stopped": 0.0,
            "alarmed": 0.0,
            "raised": np.zeros(len(KINDS), dtype=np.int64),
            "latest_time": 0,
        },
        unsaved={"heard": 0.0, "verdict": 0, "reason": int(Reason.restored), "changed": 1},
    )


class Units:
    """A unit has a slot: its place in `names`, in both tables and in `vessels`."""

    def __init__(self, route: Route, most: int) -> None:
        self.route = route
        self.names: list[str] = []
        self.slots: dict[str, int] = {}
        self.alarms = Alarms(route)
        self.vessels: list[Vessel] = []  # stays empty for a continuous model
        self.trends = Trends(route.model)  # stays empty for a batch model
        self._most = most
        self.facts = blank_facts()

        # What holds under this model only. A batch begins with a blank one.
        self.no_scores = _no_scores(route)
        state: dict[str, ArrayLike] = {
            "state": route.model.fresh_state(),
            "counts": np.zeros_like(delays(route)),
            **check_memory(route),
        }
        latest: dict[str, ArrayLike] = {  # of the last sample that was scored
            name: np.full(getattr(self.no_scores, name).shape[1:], np.nan) for name in LATEST
        }
        latest["readings"] = np.full(len(route.model.tags), np.nan)
        # A batch's summary is made from its last scores, so they must outlive a crash.
        self.memory = Table(state | latest) if route.fitted.is_batch else Table(state, latest)

    def find(self, names: list[str]) -> Ints:
        """The slot of each name. New units get one, or -1 once there are too many."""
        try:
            return np.fromiter(map(self.slots.__getitem__, names), np.int64, len(names))
        except KeyError:
            new = [name for name in dict.fromkeys(names) if name not in self.slots]
            self.add(new[: max(0, self._most - len(self.names))])
            return np.array([self.slots.get(name, -1) for name in names], dtype=np.int64)

    def add(self, names: list[str]) -> None:
        self.slots.update((name, slot) for slot, name in enumerate(names, len(self.names)))
        self.names += names
        self.facts.grow(len(self.names))
        self.memory.grow(len(self.names))
        if self.route.fitted.is_batch:
            self.vessels += [Vessel() for _ in names]
        else:
            self.trends.grow(len(self.names))

    def remove(self, names: Collection[str]) -> None:
        """The other units move up to fill the slots."""
        kept = np.flatnonzero([name not in names for name in self.names])
        self.names = [self.names[slot] for slot in kept]
        self.slots = {name: slot for slot, name in enumerate(self.names)}
        self.facts.keep(kept)
        self.facts.records["changed"] = 1
        self.memory.keep(kept)
        if self.route.fitted.is_batch:
            self.vessels = [self.vessels[slot] for slot in kept]
        else:
            self.trends.keep(kept)

    def overview(self, slots: Ints) -> Overview:
        facts, memory = self.facts.take(slots), self.memory.records
        names = [self.names[slot] for slot in slots.tolist()]

        def latest(name: str) -> Floats:
            column: Floats = memory[name][slots]
            column[facts["verdict"] == Verdict.unscored] = np.nan
            return column

        running = [self.vessels[slot].running if self.vessels else None for slot in slots.tolist()]
        return Overview(
            route=self.route,
            units=names,
            times=facts["latest_time"],
            heard=facts["heard"],
            verdict=facts["verdict"],
            reason=facts["reason"],
            **{name: latest(name) for name in (*LATEST, "readings")},
            alarms=[tuple(self.alarms.of(name).values()) for name in names],
            raised={kind: facts["raised"][:, KINDS.index(kind)] for kind in self.route.kinds},
            batches=[batch.id if batch else None for batch in running],
        )

    def view(self, name: str) -> UnitView:
        slot = self.slots[name]
        overview = self.overview(np.array([slot]))
        if not self.route.fitted.is_batch:
            return UnitView(overview, self.trends.of(slot), None)
        batch = self.vessels[slot].running or self.vessels[slot].finished
        if batch is None:
            return UnitView(overview, None, None)
        return UnitView(overview, None, batch.buffered(name, self.route.tags), batch.unannounced)


def _no_scores(route: Route) -> Scores:
    """The scores of no samples, which still have the model's shapes."""
    model = route.model
    blank = np.full((1, len(model.tags)), np.nan)
    inputs = Inputs(Runs(np.array([1])), blank, np.array([np.inf]))
    scores = model.score(inputs, model.fresh_state()[None].copy())
    return Scores(**{name: column[:0] for name, column in vars(scores).items()})
