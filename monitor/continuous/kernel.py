"""The kernel statistics: a sample's image in feature space, split by its bearing on the KPIs.

On J standardised tags the kernel is

    k(x, y) = exp(-|(x - y) G|**2 / width) + (x g).(y g)

where the matrix G and the gains g shrink what wanders, and give lengths of about 1. G also
stretches the way from one operating mode to another. The paper has only the Gaussian term, which
saturates, so that the worst faults look normal.

The centred image f of a sample has three orthogonal parts:

    related    along the directions that kernel CCA finds for the KPIs    t2_related
    main       the leading principal components of what is left           t2_unrelated
    rest       everything else, the unseen dimensions included            spe_unrelated

All but |f|**2 is linear in the kernel row, so scoring is one matrix product.
"""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats
from monitor.errors import InputError
from monitor.stats.cca import SPLITS, Split, cca
from monitor.stats.kernels import gaussian, nystrom, squares

MOST_COMPONENTS = 128
ACROSS = 0.9  # the share of squared distances that tells operating modes apart, if there are any


@dataclass(frozen=True)
class Design:
    """The choices that are made on held-out data."""

    landmarks: int
    width: float
    kept: float  # the share of the unrelated variance that counts as main
    ridges: tuple[float, ...]  # by KPI
    components: int | None = None  # overrides `kept`, so that every fold has as many
    modes: Floats | None = None  # (J, k): coordinates that tell operating modes apart


def own_drift(drift: Floats) -> Floats:
    """The columns of `drift` that free one tag by itself."""
    return drift[:, np.count_nonzero(drift, axis=0) == 1]


@dataclass(frozen=True)
class Features:
    """Coordinates in the part of feature space that m landmarks and the linear term span."""

    lens: Floats  # (J, J + k): G
    gain: Floats  # (J,): g
    landmarks: Floats  # (m, J + k), seen through the lens
    width: float
    basis: Floats  # (m, r)
    drift: Floats  # (r + J, d): the room for wandering, in these coordinates

    @classmethod
    def of(cls, inputs: Floats, drift: Floats, design: Design) -> "Features":
        """`inputs` (n, J) are standardised tags, whose level is free along `drift` (J, d)."""
        directions, rooms, _ = np.linalg.svd(drift, full_matrices=False)
        lens = np.eye(len(drift)) - directions * (1 - 1 / np.hypot(1, rooms)) @ directions.T
        lens /= np.sqrt(squares(inputs @ lens).mean() + np.sum(rooms > 1))
        if design.modes is not None:
            lens = np.hstack([lens * np.sqrt(1 - ACROSS), design.modes * np.sqrt(ACROSS)])
        chosen = inputs[np.random.default_rng(0).permutation(len(inputs))[: design.landmarks]]
        chosen = chosen @ lens
        basis = nystrom(chosen, design.width)
        # A tag that wanders by itself must earn its slope, or it would drag the KPIs along.
        own = squares(own_drift(drift))
        gain = 1 / np.sqrt(len(drift) * (1 + np.where(own > 1, 100, own)))
        room = np.vstack([np.zeros((basis.shape[1], drift.shape[1])), gain[:, None] * drift])
        return cls(lens, gain, chosen, design.width, basis, room)

    def __call__(self, inputs: Floats) -> Floats:
        curved = gaussian(inputs @ self.lens, self.landmarks, self.width) @ self.basis
        return np.hstack([curved, inputs * self.gain])


@dataclass(frozen=True)
class Kernel:
    lens: Floats
    gain: Floats
    landmarks: Floats
    width: float
    # Columns: the mean image, the predicted KPIs, the related scores, the main scores.
    curved: Floats  # (m, columns), on the Gaussian kernel row
    straight: Floats  # (J, columns), on the inputs
    offset: Floats  # (columns,)
    weights: Floats  # (columns, 3): squared columns to t2_related, t2_unrelated, squared length
    mean_square: float  # of the mean image
    correlations: Floats  # (KPIs,) canonical
    explained: Floats  # the share of variance in each main component

    def project(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Standardised KPIs (n, KPIs), and t2_related, t2_unrelated and spe_unrelated (n, 3)."""
        scores = gaussian(inputs @ self.lens, self.landmarks, self.width) @ self.curved
        scores += inputs @ self.straight
        scores += self.offset
        statistics = np.square(scores) @ self.weights
        # |f|**2 = k(x, x) - 2 f.mean - |mean|**2
        length = 1 + np.square(inputs) @ self.gain**2 - 2 * scores[:, 0] - self.mean_square
        statistics[:, 2] = np.maximum(length - statistics[:, 2], 0)
        return scores[:, 1 : 1 + len(self.correlations)], statistics


def fit_kernel(
    features: Features,
    inputs: Floats,
    readings: list[tuple[Floats, Floats]],
    design: Design,
    method: str = "mkcca",
) -> Kernel:
    """`readings` has, for each KPI, the features behind its readings, and those readings."""
    images = features(inputs)
    mean = images.mean(axis=0)
    images -= mean
    covariance = images.T @ images / len(images)

    regressions = [
        regress(seen - mean, values, np.array([ridge]))
        for (seen, values), ridge in zip(readings, design.ridges, strict=True)
    ]
    split, correlations = _relate(covariance, regressions, design, method)
    related_variances, turn = np.linalg.eigh(split.related.T @ covariance @ split.related)
    related = split.related @ turn

    unrelated = np.eye(len(mean)) - related @ related.T
    allowed = covariance + features.drift @ features.drift.T
    variances, vectors = np.linalg.eigh(unrelated @ allowed @ unrelated)
    variances, vectors = np.maximum(variances[::-1], 0), vectors[:, ::-1]
    shares = np.maximum(np.sum(vectors * (unrelated @ covariance @ unrelated @ vectors), axis=0), 0)
    shares /= shares.sum()
    count = int(np.searchsorted(np.cumsum(shares), design.kept)) + 1
    # Room for wandering that was left outside the main part would be of no use.
    count = max(count, int(np.sum(variances > 4 * shares * np.trace(covariance) + 1e-6)))
    count = design.components or min(count, MOST_COMPONENTS, max(1, len(inputs) // 6))
    count = min(count, len(mean) - related.shape[1])

    columns = np.column_stack([mean, split.coefficients, related, vectors[:, :count]])
    offset = -mean @ columns
    offset[1 : 1 + len(readings)] += [fit.intercepts[0] for fit in regressions]
    weights = np.zeros((columns.shape[1], 3))
    first = 1 + len(readings)
    weights[first:-count, 0] = 1 / np.maximum(related_variances, 1e-12)
    weights[-count:, 1] = 1 / np.maximum(variances[:count], 1e-12)
    weights[first:, 2] = 1
    rank = features.basis.shape[1]
    return Kernel(
        lens=features.lens,
        gain=features.gain,
        landmarks=features.landmarks,
        width=design.width,
        curved=features.basis @ columns[:rank],
        straight=columns[rank:] * features.gain[:, None],
        offset=offset,
        weights=weights,
        mean_square=float(mean @ mean),
        correlations=correlations,
        explained=shares[:count],
    )


@dataclass(frozen=True)
class Regression:
    """One KPI on the features, for each of several ridges."""

    slopes: Floats  # (D, ridges)
    intercepts: Floats  # (ridges,)
    unexplained: Floats  # (ridges,) variance


def regress(images: Floats, values: Floats, ridges: Floats) -> Regression:
    mean = images.mean(axis=0)
    centred = images - mean
    variances, vectors = np.linalg.eigh(centred.T @ centred / len(images))
    cross = centred.T @ values / len(images)
    slopes = vectors @ ((cross @ vectors)[:, None] / (variances[:, None] + ridges))
    return Regression(slopes, values.mean() - mean @ slopes, values.var() - cross @ slopes)


def _relate(
    covariance: Floats, regressions: list[Regression], design: Design, method: str
) -> tuple[Split, Floats]:
    """Kernel CCA and its split.

    KPIs are read on different rows, so the covariances of all rows are not there to be averaged.
    Each KPI's regression on its own rows implies them. With one ridge and no reading missing,
    the implied cross-covariance is the usual one.
    """
    if not regressions:
        nothing = np.zeros((len(covariance), 0))
        return Split(nothing, nothing), np.zeros(0)
    if len(regressions) >= len(covariance):
        raise InputError(f"{len(regressions)} KPIs are too many for so few tags: name fewer")
    slopes = np.hstack([fit.slopes for fit in regressions])
    unexplained = np.maximum([fit.unexplained[0] for fit in regressions], 1e-9)
    xx = covariance + min(design.ridges) * np.eye(len(covariance))
    xy = xx @ slopes
    pairs = cca(xx, xy, slopes.T @ xy + np.diag(unexplained))
    return SPLITS[method](pairs), pairs.correlations
