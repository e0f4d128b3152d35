"""A fitted model with all that a model file holds beside it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Self

import numpy as np

from monitor.batch.model import BatchModel
from monitor.continuous.model import ContinuousModel
from monitor.engine.profile import Profile
from monitor.engine.running import Running
from monitor.samples import History
from monitor.summary import Section
from monitor.times import duration, iso


@dataclass(frozen=True)
class Origin:
    sources: tuple[str, ...]
    rows: int
    start: int
    end: int


@dataclass(frozen=True)
class Fitted:
    model: ContinuousModel | BatchModel
    profile: Profile
    origin: Origin
    running: Running | None
    fingerprint: str  # saved state is read only under the model that wrote it

    @classmethod
    def of(
        cls,
        model: ContinuousModel | BatchModel,
        history: History,
        sources: Sequence[str] = (),
        running: Running | None = None,
    ) -> Self:
        times = history.samples.times
        origin = Origin(tuple(sources), len(times), int(times.min()), int(times.max()))
        profile = Profile.of(model, history)
        return cls(model, profile, origin, running, _digest((model, profile)).hex()[:16])

    @property
    def is_batch(self) -> bool:
        return isinstance(self.model, BatchModel)

    def summary(self) -> tuple[Section, ...]:
        origin, period = self.origin, self.profile.period
        more = f" and {len(origin.sources) - 3} more" if len(origin.sources) > 3 else ""
        rows = (
            ("Kind", "batch (multiway PCA)" if self.is_batch else "continuous (kernel CCA)"),
            ("Fitted on", ", ".join(origin.sources[:3]) + more),
            ("Rows", f"{origin.rows:,}, from {iso(origin.start)} to {iso(origin.end)}"),
            ("Period", "none" if period is None else duration(period)),
            ("Running when", str(self.running or "")),
            ("Fingerprint", self.fingerprint),
        )
        return (Section("Origin", tuple(row for row in rows if row[1])), *self.model.summary())


def _digest(value: object) -> bytes:
    if is_dataclass(value):
        value = tuple(getattr(value, field.name) for field in fields(value))
    elif isinstance(value, dict):
        value = tuple(value.items())
    if isinstance(value, tuple):
        content = b"".join(map(_digest, value))
    else:
        content = value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
    return hashlib.sha256(content).digest()
