"""Learning the time warp from good batches, by expectation-maximisation (Baum-Welch)."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.batch.alignment import BINS, NO_PHASE, Warp, whole_periods
from monitor.batch.training import Batches, smooth

MAX_POSITIONS = 128  # a longer batch spends several samples at each
MAX_GUIDES = 16
_MAX_CELLS = 8_000_000  # rows times positions; further batches would teach little more
_ROUNDS = 6
_WRONG_PHASE = 1e-30


@dataclass(frozen=True)
class Lessons:
    """What each of I batches says about the warp, so that it can be rebuilt without some."""

    blank: Warp
    moments: Floats  # (I, 3, K, G) sums of 1, x and x^2 by position, with x in bins
    moves: Floats  # (I, K, K) counts
    starts: Floats  # (I, K)
    taught: Ints  # (I,) the batches' numbers

    def warp(self, without: Ints | None = None) -> Warp:
        blank = self.blank
        kept = ~np.isin(self.taught, [] if without is None else without)
        count, total, squares = self.moments[kept].sum(axis=0)
        # A position that few samples visit borrows from its neighbours.
        count, total, squares = (
            part + smooth(part, 1) / kept.sum() + 1e-9 * part.mean(axis=0)
            for part in (count, total, squares)
        )
        mean = total / (count + 1e-300)
        variance = np.maximum(squares / (count + 1e-300) - mean**2, 0)
        moves = self.moves[kept].sum(axis=0) + _PRIOR * blank.moves
        start = self.starts[kept].sum(axis=0) + blank.start
        return replace(
            blank,
            mean=mean,
            spread=np.sqrt(variance + _MIN_SPREAD**2),
            start=start / start.sum(),
            moves=moves / moves.sum(axis=1, keepdims=True),
        )


_PRIOR = 10.0  # moves at each position that are taken to follow the even pace
_MIN_SPREAD = 1.0  # bins
_WEIGHT = 0.5


def learn_warp(batches: Batches, indicator: int | None) -> Lessons:
    """Start from stretching each batch, or each phase, evenly; then let the readings decide."""
    positions = min(int(np.median(batches.durations)), MAX_POSITIONS)
    stride = -(-batches.runs.rows * positions // _MAX_CELLS)
    taught = np.arange(0, len(batches), max(min(stride, len(batches) // 10), 1))
    phases = tuple(phase for phase in dict.fromkeys(batches.phases or ()) if phase is not None)
    batches = batches.take(taught)
    position, phase_fit = _stretch(batches, phases, positions)
    positions = phase_fit.shape[1]
    columns = _guides(batches, position, positions) if indicator is None else np.array([indicator])
    low, high = np.nanquantile(batches.values[:, columns], [0.001, 0.999], axis=0)
    span = np.where(high > low, high - low, 1.0)
    blank = Warp(
        columns=columns,
        low=low - 0.1 * span,
        width=1.2 * span / BINS,
        mean=np.zeros((positions, len(columns))),
        spread=np.ones((positions, len(columns))),
        weight=_WEIGHT if indicator is None else 1.0,
        start=0.1 ** np.minimum(np.arange(positions), 20),
        moves=_even_pace(positions, positions / float(np.median(batches.durations))),
        phases=phases,
        phase_fit=phase_fit,
    )
    chances = np.eye(positions)[position]
    moves = np.zeros((len(batches), positions, positions))
    for _ in range(_ROUNDS):
        chances, moves = _hindsight(
            _lessons(blank, batches, chances, moves, taught).warp(), batches
        )
    return _lessons(blank, batches, chances, moves, taught)


def _stretch(batches: Batches, phases: tuple[str, ...], positions: int) -> tuple[Ints, Floats]:
    """A first position for each row, and the likelihood of each phase at each position."""
    runs = batches.runs
    share = (batches.age + 0.5) / batches.durations[runs.run]
    if not phases:
        return (share * positions).astype(np.int64), np.ones((0, positions))
    codes = {phase: code for code, phase in enumerate(phases)}
    code = np.array([codes.get(phase or "", NO_PHASE) for phase in batches.phases or ()])

    # A stage is a visit to a phase. The recipe is the commonest order of stages.
    stages = [
        _stages(code[first : last + 1]) for first, last in zip(runs.first, runs.last, strict=True)
    ]
    orders = [tuple(order.tolist()) for order, _ in stages]
    recipe = max((order for order in orders if order), key=orders.count)
    usual = np.median(
        [lengths for order, (_, lengths) in zip(orders, stages, strict=True) if order == recipe],
        axis=0,
    )
    widths = np.maximum(np.rint(usual * positions / usual.sum()), 1).astype(np.int64)
    edges = np.concatenate([[0], np.cumsum(widths)])
    place = share * edges[-1]
    for first, order, (_, lengths) in zip(runs.first, orders, stages, strict=True):
        if order == recipe:
            rows = np.arange(lengths.sum())
            place[first + rows] = np.interp(rows + 0.5, np.append(0, np.cumsum(lengths)), edges)
    owner = np.repeat(recipe, widths)
    phase_fit = np.where(owner == np.arange(len(phases))[:, None], 1.0, _WRONG_PHASE)
    return place.astype(np.int64), phase_fit


def _stages(code: Ints) -> tuple[Ints, Ints]:
    """The phase and the length of each stage of one batch. Rows with no phase carry on a stage."""
    named = np.flatnonzero(code != NO_PHASE)
    starts = named[np.diff(code[named], prepend=NO_PHASE) != 0]
    return code[starts], np.diff(np.concatenate([[0], starts[1:], [len(code)]]))


def _guides(batches: Batches, position: Ints, positions: int) -> Ints:
    """The tags that say most about the position.

    A timer is not among them: it would pin every batch to the clock.
    """
    by_position = batches.explained_by(position, positions)
    rising = np.diff(batches.values, axis=0)[batches.steps[1:] == 1]
    timer = (rising != 0).all(axis=0) & (np.ptp(rising, axis=0) <= 0.02 * np.abs(rising[0]))
    merit = np.where(timer, 0.0, by_position)
    ranked = np.argsort(-merit, kind="stable")[:MAX_GUIDES]
    return ranked[: max(int((merit[ranked] > 0.2).sum()), 1)]


def _even_pace(positions: int, rate: float) -> Floats:
    """Moves of `rate` positions a period on average, with rare long leaps."""
    ahead = np.arange(positions) - np.arange(positions)[:, None]
    moves = np.where(ahead > 0, 0.01 * rate * np.maximum(ahead, 1) ** -2.0, 0.0)
    rate = min(rate, 1.0)
    for leap, chance in enumerate((1 - rate + 0.1 * rate**2, rate - 0.2 * rate**2, 0.1 * rate**2)):
        moves[ahead == leap] += chance
    normalised: Floats = moves / moves.sum(axis=1, keepdims=True)
    return normalised


def _lessons(
    blank: Warp, batches: Batches, chances: Floats, moves: Floats, taught: Ints
) -> Lessons:
    bins = blank.in_bins(batches.values)
    seen = (bins >= 0) & (bins < BINS)
    bins = np.where(seen, bins, 0.0)
    powers = np.stack([seen, bins, bins**2])
    moments = np.array([chances[rows].T @ powers[:, rows] for rows in batches.slices()])
    return Lessons(blank, moments, moves, chances[batches.runs.first], taught)


def _hindsight(warp: Warp, batches: Batches) -> tuple[Floats, Floats]:
    """Given whole batches: each row's chances of each position, and each batch's moves."""
    runs, periods = batches.runs, whole_periods(batches.steps)
    likelihood = warp.likelihood(batches.values, warp.phase_codes(batches.inputs()))
    waves = [rows for _, rows in runs.waves()]
    forward = np.empty(likelihood.shape)
    for rank, rows in enumerate(waves):
        prior = warp.advance(forward[rows - 1], periods[rows]) if rank else warp.start
        forward[rows] = _normalised((prior + 1e-30) * likelihood[rows])

    backward = np.empty(likelihood.shape)
    backward[runs.last] = 0.1 ** np.minimum(np.arange(warp.positions)[::-1], 20)
    reverse = replace(warp, moves=warp.moves.T)
    for rows in waves[:0:-1]:
        later = _normalised(backward[rows] * likelihood[rows])
        backward[rows - 1] = reverse.advance(later, periods[rows]) + 1e-30

    moves = []
    for span in batches.slices():
        rows = span.start + np.flatnonzero(periods[span] == 1)
        before, after = forward[rows - 1], _normalised(backward[rows] * likelihood[rows])
        total = ((before @ warp.moves) * after).sum(axis=1, keepdims=True)
        moves.append(warp.moves * (before.T @ (after / (total + 1e-100))))
    return _normalised(forward * backward), np.array(moves)


def _normalised(weights: Floats) -> Floats:
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares
