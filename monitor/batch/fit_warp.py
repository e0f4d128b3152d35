"""Learning the time warp from good batches, by expectation-maximisation (Baum-Welch).

Only what each position looks like is learnt. The moves stay those of an even pace: when they are
learnt too, positions come to stand for kinds of batch, and batches leap about between them.
"""

from dataclasses import dataclass, replace

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.batch.alignment import BINS, NO_PHASE, Warp, whole_periods
from monitor.batch.training import Batches, smooth
from monitor.errors import InputError

MAX_POSITIONS = 128  # a longer batch spends several samples at each
MAX_GUIDES = 16
MAX_STAGES = 64

_MAX_CELLS = 8_000_000  # rows times positions; further batches would teach little more
_ROUNDS = 6
_MIN_SPREAD = 2.0  # bins
_LEAP = 0.01  # about the chance of a leap, for each position passed
_RARE = 1e-30  # stands for 0, so that no row of chances is ever all zero


@dataclass(frozen=True)
class Lessons:
    """What each of I batches says about the warp, so that it can be rebuilt without some."""

    blank: Warp
    taught: Ints  # (I,) the batches' numbers
    moments: Floats  # (I, 3, K, G) sums of 1, x and x^2 by position, with x in bins

    def warp(self, without: Ints | None = None) -> Warp:
        kept = ~np.isin(self.taught, [] if without is None else without)
        sums = self.moments[kept].sum(axis=0)
        # A position that few samples visit borrows from its neighbours, and else from them all.
        count, total, squares = sums + smooth(sums, 1) / kept.sum() + 1e-9 * sums.mean(1)[:, None]
        mean = total / (count + _RARE)
        variance = np.maximum(squares / (count + _RARE) - mean**2, 0)
        return replace(self.blank, mean=mean, spread=np.sqrt(variance + _MIN_SPREAD**2))


def learn_warp(batches: Batches, indicator: int | None) -> Lessons:
    """Start from stretching each batch, or each phase, evenly; then let the readings decide."""
    duration = float(np.median(batches.durations))
    stride = -(-batches.runs.rows * MAX_POSITIONS // _MAX_CELLS)
    taught = np.arange(0, len(batches), max(min(stride, len(batches) // 10), 1))
    phases = tuple(phase for phase in dict.fromkeys(batches.phases or ()) if phase is not None)
    batches = batches.take(taught)
    position, phase_fit = _stretch(batches, phases, min(int(duration), MAX_POSITIONS))
    positions = phase_fit.shape[1]
    columns = _guides(batches, position, positions)
    if indicator is not None:
        columns = np.append(indicator, columns[columns != indicator])
    low, high = np.nanquantile(batches.values[:, columns], [0.001, 0.999], axis=0)
    span = np.where(high > low, high - low, 1.0)
    blank = Warp(
        columns=columns,
        low=low - 0.1 * span,
        width=1.2 * span / BINS,
        mean=np.zeros((positions, len(columns))),
        spread=np.ones((positions, len(columns))),
        led=indicator is not None,
        start=_near_first(positions),
        moves=_even_pace(positions, positions / duration),
        phases=phases,
        phase_fit=phase_fit,
    )
    lessons = Lessons(blank, taught, _moments(blank, batches, np.eye(positions)[position]))
    for _ in range(_ROUNDS):
        chances = _hindsight(lessons.warp(), batches)
        lessons = replace(lessons, moments=_moments(blank, batches, chances))
    return lessons


def _stretch(batches: Batches, phases: tuple[str, ...], positions: int) -> tuple[Ints, Floats]:
    """A first position for each row, and the likelihood of each phase at each position."""
    share = (batches.age + 0.5) / batches.durations[batches.runs.run]
    if not any(batches.phases or ()):
        return (share * positions).astype(np.int64), np.ones((len(phases), positions))
    codes = {phase: code for code, phase in enumerate(phases)}
    code = np.array([codes.get(phase or "", NO_PHASE) for phase in batches.phases or ()])

    # A stage is one visit to a phase. The recipe is the commonest order of stages.
    orders, lengths = zip(*(_stages(code[rows]) for rows in batches.slices()), strict=True)
    recipe = max((order for order in orders if order), key=orders.count)
    if max(len(recipe), len(phases)) > MAX_STAGES:
        raise InputError(
            f"the phase column has {len(phases)} values and a batch passes through {len(recipe)}, "
            f"where {MAX_STAGES} are allowed; give --phase-column another one, or none"
        )
    typical = [number for number, order in enumerate(orders) if order == recipe]
    usual = np.median([lengths[number] for number in typical], axis=0)
    widths = np.maximum(np.rint(usual * positions / usual.sum()), 1).astype(np.int64)
    edges = np.append(0, np.cumsum(widths))
    place = share * edges[-1]
    for number in typical:
        ends = np.append(0, np.cumsum(lengths[number]))
        rows = np.arange(ends[-1])
        place[batches.runs.first[number] + rows] = np.interp(rows + 0.5, ends, edges)
    owned = np.repeat(recipe, widths) == np.arange(len(phases))[:, None]
    return place.astype(np.int64), np.where(owned, 1.0, _RARE)


def _stages(code: Ints) -> tuple[tuple[int, ...], Ints]:
    """The phase and the length of each stage of one batch. Rows with no phase carry on a stage."""
    named = np.flatnonzero(code != NO_PHASE)
    starts = named[np.diff(code[named], prepend=NO_PHASE) != 0]
    return tuple(code[starts].tolist()), np.diff(np.concatenate([[0], starts[1:], [len(code)]]))


def _guides(batches: Batches, position: Ints, positions: int) -> Ints:
    """The tags that say most about the position.

    A timer is not among them: it would pin every batch to the clock.
    """
    changes = np.diff(batches.values, axis=0)[batches.steps[1:] == 1]
    least, most = np.fmin.reduce(changes, initial=np.inf), np.fmax.reduce(changes, initial=-np.inf)
    timer = most - least < 0.02 * np.abs(most)
    merit = np.where(timer, 0.0, batches.explained_by(position, positions))
    ranked = np.argsort(-merit, kind="stable")[:MAX_GUIDES]
    return ranked[: max(int((merit[ranked] > 0.2).sum()), 1)]


def _near_first(positions: int) -> Floats:
    return _normalised(0.1 ** np.minimum(np.arange(positions), 20))


def _even_pace(positions: int, rate: float) -> Floats:
    """Moves of `rate` positions a period on average, with rare long leaps."""
    ahead = np.arange(positions) - np.arange(positions)[:, None]
    moves = np.where(ahead > 0, _LEAP * rate * np.maximum(ahead, 1) ** -3.0, 0.0)
    rate = min(rate, 1.0)
    double = 0.1 * rate**2
    for leap, chance in enumerate((1 - rate + double, rate - 2 * double, double)):
        moves[ahead == leap] += chance
    return _normalised(moves)


def _moments(blank: Warp, batches: Batches, chances: Floats) -> Floats:
    bins = blank.in_bins(batches.values)
    seen = (bins >= 0) & (bins < BINS)
    bins = np.where(seen, bins, 0.0)
    powers = np.stack([seen, bins, bins**2])
    return np.array([chances[rows].T @ powers[:, rows] for rows in batches.slices()])


def _hindsight(warp: Warp, batches: Batches) -> Floats:
    """Each row's chances of each position, (n, K), given the whole of its batch."""
    runs, periods = batches.runs, whole_periods(batches.steps)
    likelihood = warp.likelihood(batches.values, warp.phase_codes(batches.inputs()))
    waves = [rows for _, rows in runs.waves()]
    forward = np.empty(likelihood.shape)
    for rank, rows in enumerate(waves):
        prior = warp.advance(forward[rows - 1], periods[rows]) if rank else warp.start
        forward[rows] = _normalised((prior + _RARE) * likelihood[rows])

    backward = np.empty(likelihood.shape)
    backward[runs.last] = _near_first(warp.positions)[::-1]
    reverse = replace(warp, moves=warp.moves.T)
    for rows in waves[:0:-1]:
        later = _normalised(backward[rows] * likelihood[rows])
        backward[rows - 1] = reverse.advance(later, periods[rows]) + _RARE
    return _normalised(forward * backward)


def _normalised(weights: Floats) -> Floats:
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares
