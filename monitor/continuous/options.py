"""What a user may say about a continuous model. None of it is needed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from monitor.errors import InputError
from monitor.stats.cca import SPLITS


@dataclass(frozen=True)
class ContinuousOptions:
    kpis: tuple[str, ...] = ()
    method: str = "mkcca"
    false_alarm_rate: float = 0.01  # the share of normal samples that may be flagged
    # By KPI. A move from the training mean that matters, in the KPI's units.
    tolerances: Mapping[str, float] = field(default_factory=dict)
    # By KPI. Low and high; either may be infinite.
    specifications: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # By KPI. How late its readings come; found from the data where not given.
    dead_times: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.method not in SPLITS:
            raise InputError(f"unknown method {self.method!r}: choose {' or '.join(SPLITS)}")
        if not 1e-6 <= self.false_alarm_rate <= 0.2:
            raise InputError(
                f"a false-alarm rate of {100 * self.false_alarm_rate:g}% is out of range: "
                "give one from 0.0001% to 20%, such as 1% or 0.01"
            )
        for kpi in (*self.tolerances, *self.specifications, *self.dead_times):
            if kpi not in self.kpis:
                raise InputError(f"{kpi!r} is not a KPI: name it with --kpi too")
        for kpi, tolerance in self.tolerances.items():
            if not 0 < tolerance < float("inf"):
                raise InputError(f"the tolerance of {kpi} must be above 0, not {tolerance:g}")
            if kpi in self.specifications:
                raise InputError(f"{kpi} has both a tolerance and specification limits: give one")
        for kpi, (low, high) in self.specifications.items():
            if not low < high:
                raise InputError(f"the specification of {kpi} must have its low limit first")
