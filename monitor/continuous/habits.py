"""Habits of single tags that a plain covariance gets wrong: wandering, and holding still."""

import numpy as np
from scipy.fft import dct
from scipy.ndimage import uniform_filter1d

from monitor.arrays import Floats
from monitor.continuous.kernel import own_drift
from monitor.stats.gaussian import inverse_root
from monitor.stats.kernels import squares
from monitor.stats.limits import independent_count
from monitor.stats.walks import WAVES, walk_evidence

WANDERING = 7.5  # independent values; a random walk of any length seldom shows more
ROOM = 400.0  # the variance allowed for wandering, in that seen so far
UNSEEN = 3.0  # the same, for a direction that is nearly as slow
STEEPNESS = 10  # with which the room shrinks as a direction shows more independent values
OWN = 0.6  # the squared cosine at which a tag is taken to wander by itself
MOST_CREEPING = 30
SLOWEST = 6  # half-waves in the history; a creep has nearly all its variance in fewer
# Twice the logs of two likelihood ratios: the least for a creep, and the most for its settling.
PROVEN = (15.0, 3.0)
SUSPECTED = (5.0, 10.0)
GROWTH = 20.0  # a walk's variance about its old mean, in that seen, three histories later
ALONE = 0.5  # the squared cosine at which a creep is one tag's
FAINT = 1.0  # the slow variance, in quick ones, below which noise makes a walk look settled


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
    centred = filled - filled.mean(axis=0)
    tags = centred.shape[1]
    own_room, rest = np.zeros(tags), np.arange(tags)
    shared = np.zeros((tags, 0))
    # Many walks hide each other, so those found are put aside and the rest looked at again.
    while len(rest):
        room, directions = _slow(centred[:, rest])
        own_room[rest] = room
        if not room.any():
            shared = np.zeros((tags, directions.shape[1]))
            shared[rest] = directions
            break
        rest = rest[room == 0]
    drift = np.hstack([np.diag(np.sqrt(own_room))[:, own_room > 0], shared])
    return np.hstack([drift, np.sqrt(ROOM) * _creeping(centred, drift, PROVEN)])


def suspected_creep(filled: Floats, drift: Floats) -> Floats:
    """C (J, d), such that C C' is the covariance of levels that the tags may yet creep to.

    The evidence is too weak to free them, which would hide a biased sensor. A freed blend of
    several tags' walks hides each of them, so only tags that are free by themselves are put aside.
    """
    centred = filled - filled.mean(axis=0)
    creep: Floats = np.sqrt(GROWTH) * _creeping(centred, own_drift(drift), SUSPECTED)
    return creep


def _level(series: Floats) -> Floats:
    return uniform_filter1d(series, max(5, len(series) // 12), axis=0)


def _quick_whitener(centred: Floats) -> Floats:
    """Whitens the quick variation, so that what stands out is slow."""
    rows, tags = centred.shape
    quick = centred - _level(centred)
    covariance = quick.T @ quick / rows
    floor = (1e-3 + (tags / rows) ** 2) * np.diag(covariance) + 1e-8
    return inverse_root(covariance + np.diag(floor))


def _slow(centred: Floats) -> tuple[Floats, Floats]:
    """The room for each tag that wanders by itself, (J,), and all slow directions, (J, d)."""
    rows, whitener = len(centred), _quick_whitener(centred)
    white = centred @ whitener
    variances, directions = (part[..., ::-1] for part in np.linalg.eigh(white.T @ white / rows))

    rooms: list[float] = []
    for rank in np.flatnonzero(variances > 1.5):
        # The k-th slowest blend of random walks is k half-waves of a cosine, so it looks more
        # settled than the first.
        count = independent_count(white @ directions[:, rank]) / (1 + 0.75 * rooms.count(ROOM))
        doubt = min(1.0, WANDERING / count)
        # Where the slowest direction wanders, the next have hardly shown their range either.
        rooms.append(max(ROOM * doubt**STEEPNESS, UNSEEN * doubt**2 if rank else 0))
        if rooms[0] < ROOM:
            break
    slow = directions[:, : len(rooms)] * np.sqrt(variances[: len(rooms)] * rooms)

    # A direction is estimated with error, which a long walk would magnify into a fault in other
    # tags. So where it is nearly one tag's own, exactly that tag is freed.
    lengths = np.sum(whitener**2, axis=0)
    own = np.sum((directions[:, : len(rooms)].T @ whitener) ** 2, axis=0) > OWN * lengths
    room = np.sum((slow.T @ whitener) ** 2, axis=0) / lengths**2
    return np.where(own, room, 0), np.linalg.inv(whitener) @ slow


def _creeping(centred: Floats, drift: Floats, evidence: tuple[float, float]) -> Floats:
    """(J, d): the standard deviations by which tags crept away from what the others suggest.

    A walk that is still small beside the noise looks settled, but it will not stay small.
    """
    whitener = _quick_whitener(centred)
    white, freed = centred @ whitener, whitener @ drift
    freed = np.linalg.qr(freed[:, squares(freed.T) > ROOM])[0]
    # Row j is the direction of tag j, apart from those that are free already.
    axes = whitener - whitener @ freed @ freed.T
    white -= white @ freed @ freed.T
    sizes = [np.zeros((len(axes), 0))]
    while len(sizes) <= MOST_CREEPING and (found := _clearest(white, axes, whitener, evidence)):
        direction, size = found
        sizes.append(size[:, None])
        white -= np.outer(white @ direction, direction)
        axes -= np.outer(axes @ direction, direction)
    return np.hstack(sizes)


def _clearest(
    white: Floats, axes: Floats, whitener: Floats, evidence: tuple[float, float]
) -> tuple[Floats, Floats] | None:
    """A creep's whitened direction, of length 1, and its standard deviation in the tags."""
    lengths = squares(axes)
    tags = np.flatnonzero(lengths > 1e-6 * squares(whitener))
    errors = white @ axes[tags].T / lengths[tags]
    creeps, settles = walk_evidence(errors)
    suspects = np.flatnonzero((creeps > evidence[0]) & (settles < evidence[1]))
    if not len(suspects):
        return None
    suspects = suspects[np.argsort(-creeps[suspects])]
    # The process's own slow swings move with any creep by chance, so they count for less.
    waves = dct(white, axis=0, norm="ortho")[SLOWEST : SLOWEST + WAVES]
    fair = inverse_root(waves.T @ waves / WAVES + np.eye(len(axes)))

    for tag, level in zip(tags[suspects], _level(errors[:, suspects]).T, strict=True):
        moving = _unit(level @ white)
        if (_unit(moving @ fair) @ _unit(axes[tag] @ fair)) ** 2 > ALONE:
            return _unit(axes[tag]), np.eye(len(axes))[tag] * level.std()
        if (variance := _level(white @ moving).var()) < FAINT:
            return moving, np.linalg.solve(whitener, moving) * np.sqrt(variance)
    return None


def _unit(vector: Floats) -> Floats:
    return vector / float(np.linalg.norm(vector))
