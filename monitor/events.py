"""What the engine publishes. `orjson.dumps` of an event is its message."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["kpi_related", "kpi_unrelated", "batch", "data"]
EndedBy = Literal["end_marker", "next_batch", "abandoned"]


@dataclass(frozen=True)
class Contributor:
    tag: str
    share: float
    value: float | None
    expected: float | None
    since: str | None = None  # when the tag began to stray, where the model can tell


@dataclass(frozen=True)
class Alarm:
    id: str
    unit: str
    model: str
    kind: Kind
    state: Literal["raised", "cleared"]
    time: str
    statistic: str
    value: float | None
    limit: float | None
    contributors: tuple[Contributor, ...]
    message: str  # one sentence for the operator
    batch: str | None = None


@dataclass(frozen=True)
class BatchSummary:
    id: str
    unit: str
    model: str
    batch: str
    start: str
    time: str  # of the last sample
    ended_by: EndedBy
    samples: int
    scored: int
    verdict: Literal["normal", "abnormal", "unscored"]
    first_alarm: str | None
    scores: tuple[float | None, ...]
    final: dict[str, float | str | None]  # the other score columns of the last scored sample


Event = Alarm | BatchSummary
