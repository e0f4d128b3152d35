"""Choosing the kernel, its ridges and the KPIs' dead times, on contiguous held-out blocks."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.continuous.kernel import Design, Features, fit_kernel, regress
from monitor.continuous.training import spread_out
from monitor.stats.filters import lagged_mean
from monitor.stats.limits import independent_count
from monitor.stats.runs import Runs

BLOCKS = 5
MOST_ROWS = 3000
RIDGES = np.logspace(-9, 0, 109)
# A wide kernel on few landmarks costs next to nothing, and serves a process that is near linear.
PLAIN = Design(landmarks=24, width=30.0, kept=0.9, ridges=())
MODE_WIDTH = 0.8  # narrow enough to tell a mode from the way to the next
CURVED = [Design(256, width, 0.99, ()) for width in (8.0, 3.0, 1.2, 0.5, 0.2)]
KEPT = (0.9, 0.99, 0.999)
FEWEST_COUNT = 15  # independent errors, for a KPI to have a say in the kernel
CURVE_WORTH = 0.15  # the gain in merit that pays for many landmarks


@dataclass(frozen=True)
class Readings:
    """One KPI's r standardised readings, and the s samples that lead up to them."""

    inputs: Floats  # (s, J) standardised tags, none missing
    runs: Runs  # of the samples
    sources: Ints  # (r,) the sample one dead time before each reading
    decay: float  # of the KPI's first-order lag
    values: Floats  # (r,)
    folds: Ints  # (r,)

    def images(self, features: Features) -> Floats:
        """(r, D): what each reading is regressed on."""
        return self.lagged(features(self.inputs), self.decay)[self.sources]

    def lagged(self, images: Floats, decay: float) -> Floats:
        if not decay:
            return images
        given, carried = np.ones(len(images), bool), np.zeros((len(self.runs), images.shape[1] + 1))
        return lagged_mean(self.runs, images, given, decay, carried)[0]


def choose_design(
    inputs: Floats, drift: Floats, modes: Floats | None, kpis: list[Readings]
) -> Design:
    """The merit of a kernel is the share of the KPIs' error that it removes, plus the share of
    impossible samples that it tells from real ones."""
    inputs = inputs[spread_out(len(inputs), MOST_ROWS)]
    used = [spread_out(len(kpi.values), MOST_ROWS) for kpi in kpis]
    designs, errors, sharpness = [], [], []
    enough = len(inputs) >= max(200, 3 * inputs.shape[1])
    plain = PLAIN if modes is None else replace(PLAIN, width=MODE_WIDTH, modes=modes)
    curved = [replace(design, modes=modes) for design in CURVED if enough]
    for design in (plain, *curved):
        features = Features.of(inputs, drift, design)
        fits = [
            choose_ridge(kpi.images(features)[rows], kpi.values[rows])
            for kpi, rows in zip(kpis, used, strict=True)
        ]
        options = [design] if design is plain else [replace(design, kept=kept) for kept in KEPT]
        shares = [_sharpness(inputs, drift, option) for option in options]
        designs.append(replace(options[np.argmax(shares)], ridges=tuple(fit.ridge for fit in fits)))
        errors.append([fit.error if fit.count >= FEWEST_COUNT else np.nan for fit in fits])
        sharpness.append(max(shares))
    merits = np.array(sharpness) + np.nansum(1 - np.array(errors) / errors[0], axis=1)
    merits[0] += CURVE_WORTH
    return designs[int(merits.argmax())]


@dataclass(frozen=True)
class Trial:
    ridge: float
    error: float  # the held-out mean square
    count: float  # how many independent errors that rests on

    def evidence(self, simpler: "Trial") -> float:
        """Twice the log of the likelihood ratio against a simpler model."""
        return self.count * float(np.log(simpler.error / self.error))


def choose_ridge(images: Floats, values: Floats) -> Trial:
    misses = np.empty((len(values), len(RIDGES)))
    for block in np.array_split(np.arange(len(values)), BLOCKS):
        fit = regress(np.delete(images, block, axis=0), np.delete(values, block), RIDGES)
        misses[block] = values[block, None] - images[block] @ fit.slopes - fit.intercepts
    # A geometric mean over stretches, so that one stretch that nothing predicts cannot decide.
    stretches = np.array_split(misses**2, int(np.clip(len(values) // 25, 1, 20)))
    errors = np.exp(np.mean([np.log(part.mean(axis=0) + 1e-12) for part in stretches], axis=0))
    # Faults lie far from the training data, where a needless slope does harm. So this is the
    # strongest ridge that a likelihood-ratio test at 5 % cannot tell from the best, and that
    # keeps nine tenths of what the best one gains.
    count = independent_count(misses[:, errors.argmin()])
    as_good = count * np.log(errors / errors.min()) <= 3.84
    as_good &= errors - errors.min() <= 0.1 * (errors[-1] - errors.min())
    return Trial(float(RIDGES[as_good].max()), float(errors.min()), count)


def _sharpness(inputs: Floats, drift: Floats, design: Design) -> float:
    """The share of Gaussian look-alikes, with the data's mean and covariance, that are refused."""
    block = np.arange(len(inputs)) * 8 // len(inputs) % 4 == 1
    known = inputs[~block]
    kernel = fit_kernel(Features.of(known, drift, design), known, [], design)
    centred = known - known.mean(axis=0)
    mixing = np.random.default_rng(0).standard_normal((500, len(known))) / np.sqrt(len(known))
    real = kernel.project(inputs[block])[1][:, 1:]
    fake = kernel.project(known.mean(axis=0) + mixing @ centred)[1][:, 1:]
    limits = np.quantile(real, [0.95, 0.99], axis=0)
    return float((fake[:, None] > limits).any(axis=2).mean())
