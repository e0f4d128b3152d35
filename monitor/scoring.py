"""The contract between the engine and the two model families.

A model is a frozen dataclass. Its fields are arrays, numbers, strings, None, tuples and
string-keyed dicts of those, or more such dataclasses, so that the model file can hold it. All
that it remembers of a unit (or of a batch) is one row of floats, which the engine keeps.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Protocol

from numpy.typing import NDArray

from monitor.arrays import Bools, Floats, Ints
from monitor.stats.runs import Runs
from monitor.summary import Section

Columns = dict[str, NDArray[Any]]


class Verdict(IntEnum):
    """Members are spelled as they are published."""

    unscored = 0
    normal = 1
    kpi_unrelated = 2
    kpi_related = 3
    abnormal = 4


class Reason(IntEnum):
    """Why a sample is unscored."""

    none = 0
    warming_up = 1
    too_few_tags = 2
    joined_midway = 3
    unknown_phase = 4
    not_running = 5
    duplicate = 6
    late = 7
    time_jump = 8
    no_batch = 9
    batch_ended = 10
    batch_too_long = 11
    too_many_units = 12
    restored = 13  # only in views: no sample has come since the state was restored


@dataclass(frozen=True)
class Inputs:
    """n samples in U runs. A run is part of one unit's stream, or of one batch."""

    runs: Runs
    values: Floats  # (n, tags) in plant units; NaN is missing, the rest is finite but may be 1e308
    # (n,) periods since the run's previous sample: 1 as a rule, a whole number after a gap, below
    # 1 when samples come too fast, infinite on a first sample and after a planned stop.
    steps: Floats
    phases: list[str | None] | None = None
    # (U,) true for the first batch ever seen on a unit, which may have begun before we listened.
    unannounced: Bools | None = None


@dataclass(frozen=True)
class Scores:
    verdict: Ints  # (n,) Verdict
    reason: Ints  # (n,) Reason
    values: Floats  # (n, statistics); NaN where one is not given
    limits: Floats  # (n, statistics)
    cause: Ints  # (n,) the statistic that best accounts for an abnormal verdict
    severity: Floats  # (n,) the largest value / limit that counts; above 1 exactly when abnormal
    outputs: Floats  # (n, outputs)
    evidence: Floats  # (n, any): the model's own notes, from which it can say more on request


@dataclass(frozen=True)
class Explanation:
    share: Floats  # (m, tags), not negative; a row sums to 1, or to 0 where no tag is to blame
    expected: Floats  # (m, tags) in plant units
    since: Floats | None = None  # (m, tags) periods for which the tag has strayed, or NaN


@dataclass(frozen=True)
class HeldOut:
    """Severity on training data that the model had not seen, for the fit report."""

    labels: tuple[str, ...]  # a batch id, or the time of a sample
    severity: Floats


class Model(Protocol):
    @property
    def tags(self) -> tuple[str, ...]:
        """The columns of `Inputs.values`, KPIs included."""

    @property
    def kpis(self) -> tuple[str, ...]:
        """Those of the tags that are not needed to score, and are never held."""

    @property
    def constants(self) -> Mapping[str, float]:
        """Tags left out of `tags` because they never moved; the engine watches them."""

    @property
    def statistics(self) -> tuple[str, ...]:
        """The columns of `Scores.values`: everything that can change a verdict."""

    @property
    def outputs(self) -> tuple[str, ...]:
        """The columns of `Scores.outputs`: further numbers that cost next to nothing."""

    @property
    def on_delay(self) -> int:
        """Abnormal samples in a row that raise an alarm."""

    @property
    def explained(self) -> Floats:
        """The share of variance in each leading component."""

    @property
    def held_out(self) -> HeldOut: ...

    def fresh_state(self) -> Floats:
        """The state before any sample, (size,)."""

    def score(self, inputs: Inputs, state: Floats) -> Scores:
        """Score a block and advance `state`, (U, size), in place.

        The result does not depend on how samples are cut into blocks, beyond rounding.
        """

    def details(self, evidence: Floats) -> Columns:
        """Score columns too costly to compute unasked, for m >= 0 rows that were scored."""

    def explain(self, evidence: Floats) -> Explanation:
        """The tags behind m rows that were scored."""

    def summary(self) -> tuple[Section, ...]:
        """Settings, held-out figures and warnings, for `fit` and `inspect`."""
