"""Choosing the kernel, its ridges and the KPIs' dead times, on contiguous held-out blocks."""

from dataclasses import dataclass, replace

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.continuous.kernel import Design, Features, fit_kernel, regress
from monitor.continuous.training import spread_out
from monitor.stats.limits import independent_count

BLOCKS = 5
MOST_ROWS = 3000
RIDGES = np.logspace(-9, 1, 41)
# A wide kernel on few landmarks costs next to nothing, and serves a process that is near linear.
PLAIN = Design(landmarks=24, width=8.0, kept=0.9, ridges=())
CURVED = [Design(256, width, 0.99, ()) for width in (8.0, 3.0, 1.2, 0.5, 0.2)]
KEPT = (0.9, 0.99, 0.999)
CURVE_WORTH = 0.15  # the gain in merit that pays for many landmarks


@dataclass(frozen=True)
class Readings:
    """One KPI's standardised readings, beside the kernel's inputs that they answer to."""

    inputs: Floats
    values: Floats
    folds: Ints

    def take(self, rows: Ints) -> "Readings":
        return Readings(self.inputs[rows], self.values[rows], self.folds[rows])


def choose_design(inputs: Floats, kpis: list[Readings]) -> Design:
    """The merit of a kernel is the share of the KPIs' error that it removes, plus the share of
    impossible samples that it tells from real ones."""
    inputs = inputs[spread_out(len(inputs), MOST_ROWS)]
    kpis = [kpi.take(spread_out(len(kpi.values), MOST_ROWS)) for kpi in kpis]
    designs, errors, sharpness = [], [], []
    for design in (PLAIN, *CURVED):
        features = Features.of(inputs, design.landmarks, design.width)
        fits = [choose_ridge(features(kpi.inputs), kpi.values) for kpi in kpis]
        options = [design] if design is PLAIN else [replace(design, kept=kept) for kept in KEPT]
        shares = [_sharpness(inputs, option) for option in options]
        designs.append(replace(options[np.argmax(shares)], ridges=tuple(fit[0] for fit in fits)))
        errors.append([fit[1] for fit in fits])
        sharpness.append(max(shares))
    merits = np.array(sharpness) + np.sum(1 - np.array(errors) / errors[0], axis=1)
    merits[0] += CURVE_WORTH
    return designs[merits.argmax()]


def choose_ridge(images: Floats, values: Floats) -> tuple[float, float]:
    """The ridge, and the held-out mean squared error."""
    misses = np.empty((len(values), len(RIDGES)))
    for block in np.array_split(np.arange(len(values)), BLOCKS):
        fit = regress(np.delete(images, block, axis=0), np.delete(values, block), RIDGES)
        misses[block] = values[block, None] - images[block] @ fit.slopes - fit.intercepts
    errors = np.mean(misses**2, axis=0) + 1e-12
    # Where many ridges do about as well, the very best is an accident. Each is weighted by the
    # likelihood of its held-out errors.
    count = independent_count(misses[:, errors.argmin()])
    weights = (errors.min() / errors) ** (count / 2)
    return float(np.exp(np.average(np.log(RIDGES), weights=weights))), float(errors.min())


def _sharpness(inputs: Floats, design: Design) -> float:
    """The share of Gaussian look-alikes, with the data's mean and covariance, that are refused."""
    block = np.arange(len(inputs)) * 8 // len(inputs) % 4 == 1
    known = inputs[~block]
    kernel = fit_kernel(known, [], design, "")
    centred = known - known.mean(axis=0)
    mixing = np.random.default_rng(0).standard_normal((500, len(known))) / np.sqrt(len(known))
    real = kernel.project(inputs[block])[1][:, 1:]
    fake = kernel.project(known.mean(axis=0) + mixing @ centred)[1][:, 1:]
    return float((fake > np.quantile(real, 0.99, axis=0)).any(axis=1).mean())
