"""Which tags are behind an abnormal sample, and what they should have read.

A statistic |v|**2, in which a fault of size f in tag j moves v by f s_j, falls by
(v.s_j)**2 / |s_j|**2 when that tag is put right: its reconstruction-based contribution (Alcala
and Qin). Tags that move together share such a contribution, so the best one is put right first
and the next is judged on what is left.
"""

import numpy as np

from monitor.arrays import Bools, Floats
from monitor.continuous.baseline import Baseline
from monitor.continuous.detector import (
    DISTANCE,
    INNOVATION,
    KERNEL,
    KPI_SHIFT,
    SHIFT,
    SPE_RELATED,
    T2_RELATED,
    T2_UNRELATED,
    UNREST,
    Detector,
    Measures,
)
from monitor.scoring import Explanation
from monitor.stats.gaussian import Gaps

SUSPECTS = 5
NEIGHBOURS = 16
CLEAR = 16.0  # a contribution to `distance` of 4 standard deviations
ASTRAY = 9.0  # the square of a tag that has left its range


def gather(measures: Measures, ratios: Floats) -> Floats:
    """Evidence: the statistic to go by, the tags, its vector, and the KPIs' errors and due."""
    rows, tags = measures.standard.shape
    kpis = measures.predicted.shape[1]
    evidence = np.zeros((rows, 1 + 2 * tags + 2 * kpis))
    # A biased tag disturbs the innovations of the tags that follow it, so where the sample is
    # abnormal taken alone, that is the surer guide.
    evidence[:, 0] = guide = np.where(ratios[:, DISTANCE] > 1, DISTANCE, ratios.argmax(axis=1))
    evidence[:, 1 : 1 + tags] = measures.standard
    if motion := measures.motion:
        vectors = {INNOVATION: motion.innovations, SHIFT: motion.shifts, UNREST: motion.unrests}
        for statistic, vector in vectors.items():
            if len(chosen := (guide == statistic).nonzero()[0]):
                evidence[chosen, 1 + tags : 1 + 2 * tags] = vector[chosen]
    if comparison := measures.comparison:
        misses = np.where((guide == SPE_RELATED)[:, None], comparison.errors, comparison.shifts)
        evidence[:, -2 * kpis : -kpis] = misses
        unread = np.isnan(comparison.shifts)
        evidence[:, -kpis:] = np.where(unread, measures.predicted, comparison.expected)
    return evidence


def explain(detector: Detector, evidence: Floats, limit: float) -> Explanation:
    """`limit` is that of `distance`."""
    baseline, tags, kpis = detector.baseline, len(detector.slopes), len(detector.kpis.error)
    guide = evidence[:, 0]
    values, vectors, misses, due = np.split(evidence[:, 1:], np.cumsum([tags, tags, kpis]), axis=1)
    missing = np.isnan(values)
    filled = Gaps(baseline.precision, missing).fill(values)
    blame = _reconstruct(filled @ baseline.precision, baseline.precision, missing)
    strays = np.nan_to_num(values) ** 2 / baseline.variances
    moved = _process_moved(baseline.distance(filled), blame, strays.max(axis=1), limit)
    unclear = blame.max(axis=1) < CLEAR
    moved |= unclear & np.isin(guide, (T2_RELATED, T2_UNRELATED))

    if dynamics := detector.dynamics:
        for statistic, signature in zip((INNOVATION, SHIFT), dynamics.signatures, strict=True):
            if len(rows := np.flatnonzero((guide == statistic) & unclear)):
                pull = vectors[rows] @ signature.T
                blame[rows] = _reconstruct(pull, signature @ signature.T, missing[rows])
        rows = np.flatnonzero((guide == UNREST) & unclear)
        blame[rows] = vectors[rows] ** 2 * dynamics.weights[1] * ~missing[rows]
    expected = _expected(baseline, values, missing, blame)
    blame[moved], expected[moved] = strays[moved], 0

    rows = np.flatnonzero(np.isin(guide, KERNEL) & unclear)
    if len(rows) and len(baseline.examples):
        expected[rows] = _most_alike(baseline, values[rows])
        blame[rows] = np.nan_to_num(values[rows] - expected[rows]) ** 2

    by_reading = np.isin(guide, (SPE_RELATED, KPI_SHIFT))[:, None]
    share = np.hstack([blame * ~by_reading, np.nan_to_num(misses) ** 2 * by_reading])
    share /= np.maximum(share.sum(axis=1, keepdims=True), 1e-300)
    in_plant_units = [detector.scaling.plant(expected), detector.kpis.scaling.plant(due)]
    return Explanation(share, np.hstack(in_plant_units))


def _process_moved(distance: Floats, blame: Floats, farthest: Floats, limit: float) -> Bools:
    """Where the process itself has moved, and not a sensor or two. The relations between tags
    then point anywhere, and the tags that have left their range say more.

    `farthest` is the largest square of a tag taken alone.
    """
    ranked = -np.sort(-blame, axis=1)
    largest, tags = ranked[:, 0], blame.shape[1]
    together = farthest > largest
    unexplained = distance - largest > np.maximum(limit, distance / 10)
    # Among a few tags, any two account for nearly anything.
    two_sensors = ~together & (distance - ranked[:, :2].sum(axis=1) < limit) & (tags > SUSPECTS)
    moved: Bools = unexplained & ~two_sensors & (farthest > CLEAR)
    return moved | (together & (largest < CLEAR) & (farthest > ASTRAY))


def _reconstruct(pull: Floats, gram: Floats, missing: Bools) -> Floats:
    """Contributions of the likeliest suspects, from v.s_j (m, J) and s_i.s_j (J, J)."""
    count, tags = pull.shape
    rows = np.arange(count)
    floor = 1e-10 * np.diag(gram)
    # What a missing tag could account for is no evidence against the tags present.
    lengths = np.diag(gram) - Gaps(gram + np.diag(floor), missing).variance(gram)
    lengths[missing] = np.inf
    blame = np.zeros((count, tags))
    removed: list[Floats] = []
    for _ in range(min(SUSPECTS, tags)):
        np.maximum(lengths, floor, out=lengths)
        gains = pull * pull / lengths
        best = gains.argmax(axis=1)
        blame[rows, best] += gains[rows, best]
        overlap = gram[best]
        for earlier in removed:
            overlap -= earlier * earlier[rows, best, None]
        length = np.sqrt(np.maximum(overlap[rows, best], floor[best]))[:, None]
        overlap /= length
        pull = pull - overlap * (pull[rows, best, None] / length)
        lengths -= overlap * overlap
        lengths[rows, best] = np.inf
        removed.append(overlap)
    return blame


def _expected(baseline: Baseline, values: Floats, missing: Bools, blame: Floats) -> Floats:
    """Each tag's conditional mean given the others, with the main suspects not believed."""
    distrusted = missing | (blame > np.minimum(CLEAR, blame.max(axis=1, keepdims=True) / 2))
    repaired = Gaps(baseline.precision, distrusted).fill(values)
    expected: Floats = repaired - repaired @ baseline.precision / np.diag(baseline.precision)
    return expected


def _most_alike(baseline: Baseline, values: Floats) -> Floats:
    """The training example that matches best once its worst tag is forgiven."""
    count = min(NEIGHBOURS, len(baseline.examples))
    nearest = np.argpartition(baseline.remoteness(values), count - 1, axis=1)[:, :count]
    misses = np.nan_to_num(values[:, None] - baseline.examples[nearest]) ** 2
    best = (misses.sum(axis=2) - 0.9 * misses.max(axis=2)).argmin(axis=1)
    alike: Floats = baseline.examples[nearest[np.arange(len(values)), best]]
    return alike
