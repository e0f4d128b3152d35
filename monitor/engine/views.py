"""What the engine shows of its units. Views are copies, so another thread may read them."""

from dataclasses import dataclass

from monitor.arrays import Floats, Ints
from monitor.engine.routes import Route
from monitor.events import Alarm, Kind
from monitor.samples import Samples


@dataclass(frozen=True)
class Overview:
    """The U units of one route, each as of its latest sample."""

    route: Route
    units: list[str]
    times: Ints  # (U,)
    heard: Floats  # (U,) the caller's clock when a sample last came, or when it was restored
    verdict: Ints  # (U,)
    reason: Ints  # (U,)
    # As in `Scores`; NaN where the verdict is unscored.
    severity: Floats
    values: Floats
    limits: Floats
    outputs: Floats
    evidence: Floats
    readings: Floats  # (U, the model's tags)
    alarms: list[tuple[Alarm, ...]]  # raised now
    raised: dict[Kind, Ints]  # (U,) alarms ever raised, for each kind that the route can raise
    batches: list[str | None]  # the running batch; None between batches and on continuous units


@dataclass(frozen=True)
class Trend:
    """A continuous unit's latest m samples, oldest first. It starts empty after a restore."""

    times: Ints
    verdict: Ints
    values: Floats
    limits: Floats
    outputs: Floats
    kpis: Floats  # (m, KPIs) readings


@dataclass(frozen=True)
class UnitView:
    overview: Overview  # of this unit alone
    trend: Trend | None
    # The running batch, or else the last finished one. To see its scores, pass it through a
    # new engine.
    buffer: Samples | None
    unannounced: bool = False  # that batch may have begun before anyone listened
