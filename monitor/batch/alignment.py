"""Where on the reference trajectory a running batch is, from its samples so far."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from monitor.arrays import Bools, Floats, Ints
from monitor.scoring import Inputs

BINS = 256  # readings are binned, so that their likelihood at every position is one look-up
NO_PHASE = -1
UNKNOWN_PHASE = -2

_DEGREES = 4.0  # of Student's t: one faulty tag cannot drag the batch along the trajectory
_FLOOR = 1e-12  # no position is ever ruled out for good
_LONGEST_GAP = 2**16 - 1  # periods
_CHUNK = 64  # rows whose look-ups fit in the cache

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Clock:
    """No warping: the position is the time since the start."""

    positions: int

    def fresh_state(self) -> Floats:
        return np.zeros(0)

    def locate(self, inputs: Inputs, age: Floats, state: Floats) -> tuple[Ints, Bools]:
        position = np.minimum(np.rint(age), self.positions - 1).astype(np.int64)
        return position, np.zeros(len(age), dtype=bool)


@dataclass(frozen=True)
class Warp:
    """On-line time warping, as the forward filter of a hidden Markov model with K positions.

    The state is the chance of being at each position. Where the readings say nothing, it moves
    on at the usual pace. A phase, when one is given, confines it to that phase's positions.
    """

    columns: Ints  # (G,) the guiding tags
    low: Floats  # (G,) where the first bin starts
    width: Floats  # (G,) of a bin
    mean: Floats  # (K, G) in bins
    spread: Floats  # (K, G) in bins
    weight: float  # of a sample's evidence; below 1, since successive errors are much alike
    start: Floats  # (K,) chances for the first sample
    moves: Floats  # (K, K) chances of going from one position to another in a period
    phases: tuple[str, ...]
    phase_fit: Floats  # (phases, K) the likelihood of each phase at each position

    @property
    def positions(self) -> int:
        return len(self.start)

    def fresh_state(self) -> Floats:
        return self.start

    def locate(self, inputs: Inputs, age: Floats, state: Floats) -> tuple[Ints, Bools]:
        """Each row's likeliest position, and whether its phase is unknown.

        A batch's first sample must have 0 steps.
        """
        phase = self.phase_codes(inputs)
        likelihood = self.likelihood(inputs.values, phase)
        periods = whole_periods(inputs.steps)
        regular = bool((periods == 1).all())
        position = np.empty(len(periods), dtype=np.int64)
        for runs, rows in inputs.runs.waves():
            before = state[runs]
            belief = before @ self.moves if regular else self.advance(before, periods[rows])
            belief += _FLOOR
            belief *= likelihood[rows]
            belief /= belief.sum(axis=1, keepdims=True)
            state[runs] = belief
            position[rows] = belief.argmax(axis=1)
        return position, phase == UNKNOWN_PHASE

    def advance(self, belief: Floats, periods: Ints) -> Floats:
        """Beliefs, (m, K), moved on by whole periods, (m,), in place."""
        for bit in range(int(periods.max()).bit_length()):
            rows = (periods >> bit & 1).nonzero()[0]
            belief[rows] = belief[rows] @ (self._leaps[bit] if bit else self.moves)
        return belief

    def likelihood(self, values: Floats, phase: Ints) -> Singles:
        """Of each row at each position, (n, K), up to a factor for the row."""
        bins = self.in_bins(values)
        # A reading that is missing, or far from all that was ever seen, says nothing.
        found = np.where((bins >= 0) & (bins < BINS), bins, BINS).astype(np.int64)
        entries = (found + (BINS + 1) * np.arange(len(self.columns))).T
        logs = np.empty((len(values), self.positions), dtype=np.float32)
        for row in range(0, len(values), _CHUNK):
            chunk = slice(row, row + _CHUNK)
            self._table.take(entries[:, chunk], axis=0).sum(axis=0, out=logs[chunk])
        if self.phases:
            logs += self._phase_table[phase]
        logs -= logs.max(axis=1, keepdims=True)
        return np.exp(np.maximum(logs, -80, out=logs), out=logs)

    def in_bins(self, values: Floats) -> Floats:
        span = BINS * self.width
        near = np.clip(values[:, self.columns], self.low - span, self.low + 2 * span)
        return (near - self.low) / self.width

    def phase_codes(self, inputs: Inputs) -> Ints:
        if not self.phases or inputs.phases is None:
            return np.full(inputs.runs.rows, NO_PHASE)
        code = self._codes.get
        return np.array([code(phase, UNKNOWN_PHASE) for phase in inputs.phases], dtype=np.int64)

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {None: NO_PHASE} | {phase: code for code, phase in enumerate(self.phases)}

    @cached_property
    def _table(self) -> Singles:
        """Log likelihoods, (G (BINS + 1), K). Each tag's last row is zero."""
        mean, spread = (part.T[:, None, :].astype(np.float32) for part in (self.mean, self.spread))
        distance = (np.arange(0.5, BINS, dtype=np.float32)[:, None] - mean) / spread
        table = np.zeros((len(self.columns), BINS + 1, self.positions), dtype=np.float32)
        table[:, :BINS] = -(_DEGREES + 1) / 2 * np.log(1 + distance**2 / _DEGREES) - np.log(spread)
        return (np.float32(self.weight) * table).reshape(-1, self.positions)

    @cached_property
    def _phase_table(self) -> Singles:
        """Log likelihoods by phase code. The two negative codes find rows of zeros."""
        blank = np.zeros((2, self.positions))
        return np.vstack([np.log(self.phase_fit), blank]).astype(np.float32)

    @cached_property
    def _leaps(self) -> list[Floats]:
        """The moves over 1, 2, 4, ... periods."""
        leaps = [self.moves]
        for _ in range(_LONGEST_GAP.bit_length() - 1):
            leaps.append(leaps[-1] @ leaps[-1] + _FLOOR**2)
        return leaps


def whole_periods(steps: Floats) -> Ints:
    return np.minimum(np.ceil(steps), _LONGEST_GAP).astype(np.int64)
