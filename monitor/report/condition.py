"""The one word that a page says of a unit, and the order of the overview."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from monitor.arrays import Ints
from monitor.events import Alarm
from monitor.report import words
from monitor.report.watched import Watched
from monitor.scoring import Verdict


class Condition(Enum):
    """Worst first, each with a sign of its own. The first four are the kinds of alarm."""

    kpi_related = ("◆", "Quality at risk")
    batch = ("●", "Abnormal batch")
    kpi_unrelated = ("▲", "Process fault")
    data = ("■", "Data problem")
    stale = ("⊘", "Stale")
    unscored = ("?", "Unscored")
    over_limit = ("△", "Over a limit")
    normal = ("✓", "Normal")
    idle = ("–", "Idle")

    def __init__(self, sign: str, label: str) -> None:
        self.sign, self.label = sign, label


CONDITIONS = tuple(Condition)
_RANK = {condition.name: rank for rank, condition in enumerate(CONDITIONS)}


def ranks(watched: Watched) -> Ints:
    """Each unit's place in CONDITIONS."""
    overview = watched.overview
    calm = np.select(
        [watched.stale, watched.idle, ~watched.scored, overview.verdict > Verdict.normal],
        [_RANK[name] for name in ("stale", "idle", "unscored", "over_limit")],
        _RANK["normal"],
    )
    for row, alarms in enumerate(overview.alarms):
        if alarms:
            calm[row] = min(_RANK[alarm.kind] for alarm in alarms)
    return calm


@dataclass(frozen=True)
class Unit:
    """One unit as a page shows it."""

    watched: Watched
    row: int
    condition: Condition

    @property
    def name(self) -> str:
        return self.watched.overview.units[self.row]

    @property
    def model(self) -> str:
        return self.watched.overview.route.name

    @property
    def batch(self) -> str | None:
        return self.watched.overview.batches[self.row]

    @property
    def time(self) -> int:
        return int(self.watched.overview.times[self.row])

    @property
    def age(self) -> float:
        return float(self.watched.age[self.row])

    @property
    def progress(self) -> float:
        return float(self.watched.output("progress")[self.row])

    @property
    def severity(self) -> float:
        """NaN unless it speaks of the present."""
        past = self.watched.stale[self.row] or self.watched.idle[self.row]
        return np.nan if past else float(self.watched.overview.severity[self.row])

    @cached_property
    def alarms(self) -> list[Alarm]:
        return sorted(self.watched.overview.alarms[self.row], key=lambda alarm: _RANK[alarm.kind])

    @property
    def doubt(self) -> str | None:
        """Why there is no present verdict, which holds beside any alarm."""
        watched, row = self.watched, self.row
        if watched.silent[row]:
            return f"No sample for {words.span(self.age)}"
        if watched.stale[row]:
            return f"No sample read for {words.span(self.age)}: the worker is behind"
        if not watched.scored[row] and not watched.idle[row]:
            return words.reason(watched.overview.reason[row])
        return None
