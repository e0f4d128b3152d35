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
_WEIGHT = 0.5  # of a guide's evidence, since successive errors are much alike; an indicator has 1
_FLOOR = 1e-12  # no position is ever ruled out for good
# The chance, for each period out of sight, that a batch is far from where an even pace puts it.
_STRAYING = 0.001
_LONGEST_GAP = 2**16 - 1  # periods
_CHUNK = 64  # rows whose look-ups fit in the cache

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Clock:
    """No warping: the position is the time since the start."""

    positions: int
    leeway: int = 0  # periods by which a live batch may turn out to be early or late

    def fresh_state(self) -> Floats:
        return np.zeros(0)

    def locate(self, inputs: Inputs, age: Floats, state: Floats) -> tuple[Ints, Bools]:
        return self.position(age), np.zeros(len(age), dtype=bool)

    def position(self, age: Floats) -> Ints:
        return np.rint(age).clip(0, self.positions - 1).astype(np.int64)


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
    led: bool  # the first guide is an indicator, and the others count only where it is missing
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
        unseen = np.maximum(periods - 1, 0) + np.isnan(inputs.values).all(axis=1)
        regular, hidden = bool((periods == 1).all()), bool(unseen.any())
        position = np.empty(len(periods), dtype=np.int64)
        for runs, rows in inputs.runs.waves():
            before = state[runs]
            belief = before @ self.moves if regular else self.advance(before, periods[rows])
            if hidden and unseen[rows].any():
                belief += _STRAYING * unseen[rows, None] * (belief @ self._blur)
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
        if self.led:
            indicated = found[:, 0] < BINS
            found[indicated, 1:] = BINS
            found = found[:, :1] if indicated.all() else found
        entries = (found + (BINS + 1) * np.arange(found.shape[1])).T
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
        table[int(self.led) :] *= _WEIGHT
        return table.reshape(-1, self.positions)

    @cached_property
    def _phase_table(self) -> Singles:
        """Log likelihoods by phase code. The two negative codes find rows of zeros."""
        blank = np.zeros((2, self.positions))
        return np.vstack([np.log(self.phase_fit), blank]).astype(np.float32)

    @cached_property
    def _blur(self) -> Floats:
        """Moves of about a tenth of the batch, either way."""
        share = np.linspace(0, 1, self.positions)
        weights = np.exp(-0.5 * ((share - share[:, None]) / 0.1) ** 2)
        blur: Floats = weights / weights.sum(axis=1, keepdims=True)
        return blur

    @cached_property
    def _leaps(self) -> list[Floats]:
        """The moves over 1, 2, 4, ... periods."""
        leaps = [self.moves]
        for _ in range(_LONGEST_GAP.bit_length() - 1):
            leaps.append(leaps[-1] @ leaps[-1] + _FLOOR**2)
        return leaps


def whole_periods(steps: Floats) -> Ints:
    return np.minimum(np.ceil(steps), _LONGEST_GAP).astype(np.int64)
