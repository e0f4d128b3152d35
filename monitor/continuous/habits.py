"""Habits of single tags that a plain covariance gets wrong: wandering, and holding still."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from monitor.arrays import Floats
from monitor.stats.gaussian import inverse_root
from monitor.stats.limits import independent_count

WANDERING = 7.5  # independent values; a random walk of any length seldom shows more
ROOM = 400.0  # the variance allowed for wandering, in that seen so far
STEEPNESS = 10  # with which the room shrinks as a direction shows more independent values
OWN = 0.6  # the squared cosine at which a tag is taken to wander by itself


def step_noise(standard: Floats) -> tuple[Floats, Floats]:
    """Each tag's variance from one reading to the next, and the noise owed to tags that hold.

    A set point, a switch or a coarsely rounded reading mostly repeats itself, so its variance
    says little of its moves. It gets enough noise for its usual move to be no surprise.
    """
    step, held = np.zeros((2, standard.shape[1]))
    for tag, column in enumerate(standard.T):
        moves = np.abs(np.diff(column[~np.isnan(column)]))
        if not moves.any():
            continue
        step[tag] = np.mean(moves**2) / 2
        if np.mean(moves == 0) > 0.6:
            held[tag] = max(0, (np.quantile(moves[moves > 0], 0.9) / 3) ** 2 - 2 * step[tag])
    return np.maximum(step, 1e-4), held


def wander(filled: Floats) -> Floats:
    """D (J, d), such that D D' is the covariance to allow for levels not seen yet.

    A direction with few independent values in the history has not shown its range. Only such
    directions are freed, so tags that wander together are still held to each other.
    """
    tags = filled.shape[1]
    own_room, rest = np.zeros(tags), np.arange(tags)
    shared = np.zeros((tags, 0))
    # Many walks hide each other, so those found are put aside and the rest looked at again.
    while len(rest):
        room, directions = _slow(filled[:, rest])
        own_room[rest] = room
        if not room.any():
            shared = np.zeros((tags, directions.shape[1]))
            shared[rest] = directions
            break
        rest = rest[room == 0]
    return np.hstack([np.diag(np.sqrt(own_room))[:, own_room > 0], shared])


def _slow(filled: Floats) -> tuple[Floats, Floats]:
    """The room for each tag that wanders by itself, (J,), and all slow directions, (J, d)."""
    rows, tags = filled.shape
    centred = filled - filled.mean(axis=0)
    quick = centred - uniform_filter1d(centred, max(5, rows // 12), axis=0)
    covariance = quick.T @ quick / rows
    floor = (1e-3 + (tags / rows) ** 2) * np.diag(covariance) + 1e-8
    whitener = inverse_root(covariance + np.diag(floor))
    white = centred @ whitener
    variances, directions = (part[..., ::-1] for part in np.linalg.eigh(white.T @ white / rows))

    rooms: list[float] = []
    for rank in np.flatnonzero(variances > 1.5):
        # The k-th slowest blend of random walks is k half-waves of a cosine, so it looks more
        # settled than the first.
        count = independent_count(white @ directions[:, rank]) / (1 + 0.75 * rank)
        rooms.append(ROOM * min(1.0, WANDERING / count) ** STEEPNESS)
        if count > WANDERING:
            break
    slow = directions[:, : len(rooms)] * np.sqrt(variances[: len(rooms)] * rooms)

    # A direction is estimated with error, which a long walk would magnify into a fault in other
    # tags. So where it is nearly one tag's own, exactly that tag is freed.
    lengths = np.sum(whitener**2, axis=0)
    own = np.sum((directions[:, : len(rooms)].T @ whitener) ** 2, axis=0) > OWN * lengths
    room = np.sum((slow.T @ whitener) ** 2, axis=0) / lengths**2
    return np.where(own, room, 0), np.linalg.inv(whitener) @ slow
