"""Which batches and tags of a history are fit to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.batch.training import Batches
from monitor.errors import InputError
from monitor.samples import History, periods
from monitor.stats.runs import Runs

MIN_BATCHES = 5
MIN_SAMPLES = 4
_ABSURD = 1e6  # times a tag's usual size: a historian's code for "no reading", such as 3.4e38


@dataclass(frozen=True)
class Selection:
    batches: Batches
    tags: tuple[str, ...]
    set_aside: dict[str, str]  # the reason, by batch
    warnings: tuple[str, ...]


def select(history: History, exclude: Sequence[str]) -> Selection:
    batches, at_edge = _batches(history)
    if unknown := [batch for batch in exclude if batch not in batches.ids]:
        raise InputError(
            f"--exclude: the data have no batch {unknown[0]!r}; "
            f"their batches run from {batches.ids[0]!r} to {batches.ids[-1]!r}"
        )
    batches, warnings = _without_absurd_readings(batches, history.samples.tags)
    reasons = np.full(len(batches), "", dtype=object)
    reasons[np.isin(batches.ids, list(exclude))] = "excluded on request"
    wanted = reasons == ""
    _require(int(wanted.sum()))

    readings = np.add.reduceat(~np.isnan(batches.values), batches.runs.first, dtype=np.int64)
    usable = 2 * (readings[wanted] > 0).sum(axis=0) > wanted.sum()
    if not usable.any():
        raise InputError("no tag has readings in more than half of the batches")
    if not usable.all():
        sparse = ", ".join(np.array(history.samples.tags)[~usable])
        warnings += (
            f"Left out, as half of the batches or more have no reading of them: {sparse}.",
        )

    durations = batches.durations
    usual = float(np.median(durations[wanted]))
    if usual < MIN_SAMPLES:
        raise InputError(
            f"a batch has {usual:g} samples as a rule, and at least {MIN_SAMPLES} are needed; "
            "check that --batch-column names the column of batch ids"
        )
    filled = readings[:, usable].mean(axis=1) / durations
    # The ends of an export cut through whichever batches were running then.
    spread = 1.48 * np.median(np.abs(durations[wanted] - usual))
    whole = durations[wanted & ~at_edge].min(initial=usual)
    for odd, reason in (
        (filled < 0.5 * np.median(filled[wanted]), "most of its readings are missing"),
        (durations < usual / 3, "far shorter than the rest"),
        (durations > usual * 3, "far longer than the rest"),
        (
            at_edge & (durations < min(whole, usual - 3 * spread)),
            "cut short by the edge of the data",
        ),
    ):
        reasons[odd & wanted] = reason
    kept = np.flatnonzero(reasons == "")
    _require(len(kept))
    return Selection(
        batches=replace(batches, values=batches.values.compress(usable, axis=1)).take(kept),
        tags=tuple(tag for tag, use in zip(history.samples.tags, usable, strict=True) if use),
        set_aside={batch: why for batch, why in zip(batches.ids, reasons, strict=True) if why},
        warnings=warnings,
    )


def _require(count: int) -> None:
    if count < MIN_BATCHES:
        raise InputError(
            f"the data hold {count} usable batch{'' if count == 1 else 'es'}, and at least "
            f"{MIN_BATCHES} are needed (30 or more are better); give more, or name the column of "
            "batch ids with --batch-column"
        )


def _batches(history: History) -> tuple[Batches, Bools]:
    """Every batch, and whether it is the first or the last of its unit."""
    samples = history.samples
    ids = np.array(samples.batches or [None] * len(samples), dtype=object)
    rows = np.flatnonzero([batch is not None for batch in ids])
    if not len(rows):
        raise InputError("no row has a batch id; name their column with --batch-column")
    ids, units = ids[rows], np.array(samples.units, dtype=object)[rows]
    runs = Runs.starting(np.append(True, (ids[1:] != ids[:-1]) | (units[1:] != units[:-1])))
    steps = periods(np.diff(samples.times[rows], prepend=0), history.period)
    steps[runs.first] = 0
    phases = samples.phases and [samples.phases[row] for row in rows.tolist()]
    batches = Batches(
        tuple(ids[runs.first]),
        runs,
        samples.values[rows],
        steps,
        phases if any(phases or ()) else None,
    )

    starts, units = samples.times[rows[runs.first]], units[runs.first]
    at_edge = np.zeros(len(runs), dtype=bool)
    for unit in set(units):
        own = np.flatnonzero(units == unit)
        at_edge[own[[starts[own].argmin(), starts[own].argmax(), 0, -1]]] = True
    return batches, at_edge


def _without_absurd_readings(
    batches: Batches, tags: tuple[str, ...]
) -> tuple[Batches, tuple[str, ...]]:
    found = []
    for tag, column in zip(tags, batches.values.T, strict=True):
        absurd = np.abs(column) > _bound(np.abs(column))
        if absurd.any():
            column[absurd] = np.nan
            found.append(f"{tag} ({absurd.sum():,})")
    warning = f"Readings too large to be real were taken as missing: {', '.join(found)}."
    return batches, (warning,) if found else ()


def _bound(sizes: Floats) -> float:
    sizes = sizes[(sizes > 0) & (sizes < 1e30)]
    return min(_ABSURD * max(float(np.quantile(sizes, 0.9)), 1.0), 1e30) if len(sizes) else 1.0
