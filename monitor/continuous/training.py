"""The training data: which tags can be used, how they are scaled, and its contiguous folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.continuous.baseline import Scaling
from monitor.errors import InputError
from monitor.samples import History

MOST_FOLDS = 10
FOLD_ROWS = 50  # long enough for the moving averages to fill with a fold's own errors
FEWEST_ROWS = 20
FEWEST_READINGS = 5  # of a KPI
SPARSE = 0.15  # a tag with readings in a smaller share of the rows is left out
MOST_TAGS = 1000  # the time that a fit takes grows with their cube
LARGEST = 1e100  # beyond this a reading is an error code, and its square would overflow


@dataclass(frozen=True)
class Training:
    tags: tuple[str, ...]  # the process tags
    kpis: tuple[str, ...]
    values: Floats  # (n, tags + KPIs) in plant units
    steps: Floats  # (n,)
    rows: Ints  # (n,) where each row is in the history
    regular: bool
    constants: dict[str, float]
    sparse: tuple[str, ...]

    @classmethod
    def of(cls, history: History, kpis: tuple[str, ...]) -> "Training":
        samples = history.samples
        for kpi in kpis:
            if kpi not in samples.tags:
                raise InputError(f"the data have no KPI {kpi!r}: check its spelling")
        tags = tuple(tag for tag in samples.tags if tag not in kpis)
        values = samples.select(tags + kpis).values
        wild = (values > LARGEST) | (values < -LARGEST)
        values = np.where(wild, np.nan, values) if wild.any() else values
        rows = np.arange(len(values))
        whole = cls(tags, kpis, values, history.steps(), rows, history.regular, {}, ())
        whole = whole.without(whole.present == 0)
        if len(whole.tags) > MOST_TAGS:
            raise InputError(
                f"{len(whole.tags):,} moving tags are more than the {MOST_TAGS:,} that one "
                "continuous model takes: choose with --tags or --ignore, and fit a model for each "
                "section of the plant"
            )
        return whole.without(whole.present < whole.fewest)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def process(self) -> Floats:
        return self.values[:, : len(self.tags)]

    @property
    def readings(self) -> Floats:
        return self.values[:, len(self.tags) :]

    @cached_property
    def present(self) -> Ints:
        """How many process tags each row has."""
        return np.asarray((~np.isnan(self.process)).sum(axis=1))

    @property
    def fewest(self) -> int:
        """The tags that a sample needs: half of what it usually has."""
        return max(1, int(np.ceil(np.median(self.present) / 2)))

    @cached_property
    def scaling(self) -> Scaling:
        return _scaling(self.process)

    @cached_property
    def kpi_scaling(self) -> Scaling:
        return _scaling(self.readings)

    @cached_property
    def standard(self) -> Floats:
        return self.scaling.standard(self.process)

    @property
    def fold_count(self) -> int:
        return min(MOST_FOLDS, max(2, len(self) // FOLD_ROWS))

    @cached_property
    def folds(self) -> Ints:
        """The fold of each row."""
        return np.arange(len(self)) * self.fold_count // len(self)

    @cached_property
    def clock(self) -> Floats:
        """Each row's time in periods. Separate streams lie far apart."""
        return np.cumsum(np.where(np.isfinite(self.steps), np.ceil(self.steps), 1e7))

    def earlier(self, rows: Ints, periods: int) -> Ints:
        """The row that came so many periods before each of `rows`, or -1."""
        due = self.clock[rows] - periods
        found = np.searchsorted(self.clock, due)
        return np.where(self.clock[found] == due, found, -1)

    def without(self, dropped: Bools) -> Self:
        """The other rows, and of the tags those that still have readings and still move."""
        kept = np.flatnonzero(~dropped)
        if len(kept) < FEWEST_ROWS:
            raise InputError(
                f"{len(kept)} usable rows are too few to learn normal running from: "
                f"give at least {FEWEST_ROWS}, and several hundred if you can"
            )
        values = self.values[kept] if dropped.any() else self.values
        steps = np.add.reduceat(self.steps[: kept[-1] + 1], np.append(0, kept[:-1] + 1))
        counts = (~np.isnan(values)).sum(axis=0)
        low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
        still = high - low <= 1e-12 * np.abs(high) + 1 / LARGEST
        tags = len(self.tags)
        _check_kpis(self.kpis, counts[tags:], still[tags:])

        sparse = counts[:tags] < np.maximum(SPARSE * len(kept), FEWEST_ROWS / 2)
        constant = still[:tags] & ~sparse
        used = np.flatnonzero(~sparse & ~constant)
        if not len(used):
            raise InputError(
                "no tag both moves and has enough readings, so there is nothing to monitor: "
                "check --tags, --ignore and the period chosen"
            )
        if len(used) < tags:
            values = values[:, np.append(used, np.arange(tags, values.shape[1]))]
        return replace(
            self,
            tags=tuple(self.tags[column] for column in used),
            values=values,
            steps=steps,
            rows=self.rows[kept],
            constants=self.constants
            | {self.tags[column]: float(high[column]) for column in np.flatnonzero(constant)},
            sparse=self.sparse + tuple(self.tags[column] for column in np.flatnonzero(sparse)),
        )


def spread_out(count: int, most: int) -> Ints:
    """At most `most` of `count` places, in order. They are random so that no cycle is aliased."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def _scaling(values: Floats) -> Scaling:
    return Scaling(
        np.array([np.nanmean(column) for column in values.T]),
        np.array([np.nanstd(column) for column in values.T]),
    )


def _check_kpis(kpis: tuple[str, ...], counts: Ints, still: Bools) -> None:
    for kpi, count, is_still in zip(kpis, counts, still, strict=True):
        cure = "give a longer history, or fit without it as a KPI"
        if count < FEWEST_READINGS:
            raise InputError(f"KPI {kpi} has {count} readings, too few to learn from: {cure}")
        if is_still:
            raise InputError(f"KPI {kpi} never moves, so nothing can be learnt of it: {cure}")
