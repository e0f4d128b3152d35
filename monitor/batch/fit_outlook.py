"""The errors of every kind of forecast, measured on held-out batches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, fdtri, stdtrit

from monitor.arrays import Floats
from monitor.batch.outlook import Courses, Qualities
from monitor.batch.training import mean_by_position, smooth
from monitor.batch.trial import Trial

QUARTERS = (0.25, 0.5, 0.75)  # the points of a batch at which forecasts are checked
_ORIGINS = (0.05, 0.15, 0.3, 0.5, 0.75)  # and those from which tags are forecast


@dataclass(frozen=True)
class QualityCheck:
    """Held-out figures for Q qualities, at each of QUARTERS and at the end."""

    known: Floats  # (Q,) batches with a result
    spread: Floats  # (Q,) of the results
    error: Floats  # (4, Q) root mean square
    coverage: Floats  # (Q,)


def in_control_size(components: int) -> float:
    return float(chdtri(components, 0.05))


def fit_forecast(trial: Trial, isotropic: bool) -> tuple[Floats, Floats | None, Floats]:
    """The score forecast's gain and covariance by position, and its coverage at QUARTERS.

    The isotropic forecast has a gain of 1 and a formula in place of the covariance.
    """
    projection, a, count = trial.projection, trial.projection.components, len(trial.batches)
    scores = trial.forecast[:, :a]
    forecast, final = scores[trial.arrivals], scores[trial.batches.runs.last, None]
    gain, errors = _shrunk(forecast, final, reach=0)
    if isotropic:
        gain, errors = np.ones_like(gain), final - forecast
    total = np.einsum("ika,ikb->kab", errors, errors)
    tiny = 1e-12 * np.diag(projection.variances)

    def widened(total: Floats, count: int) -> Floats:
        """Chi-squared on this covariance is Hotelling's region for one more batch."""
        freedom = count - a + 1
        factor = a * float(fdtri(a, freedom, 0.95)) / freedom / in_control_size(a)
        return factor * total + tiny

    def distances(shares: Sequence[float]) -> Floats:
        """Of each batch's errors at some points of its run, over the size of the 95 % region."""
        at = [int(share * trial.alignment.positions) for share in shares]
        missed, loadings = errors[:, at, :, None], projection.loadings
        if isotropic:
            seen = np.einsum("kja,kjb->kab", loadings, loadings).cumsum(axis=0)
            claimed = projection.isotropic_covariance(seen[at]) + tiny
        else:
            claimed = widened(total[at] - missed * missed.swapaxes(2, 3), count - 1)
        squares: Floats = (missed * np.linalg.solve(claimed, missed)).sum(axis=(2, 3))
        return squares / in_control_size(a)

    if isotropic:
        return gain, None, (distances(QUARTERS) <= 1).mean(axis=0)

    # Errors with heavier tails than a Gaussian's call for a wider region still.
    tried = distances([tenth / 10 for tenth in range(1, 10)])

    def stretch(tried: Floats) -> float:
        return max(float(np.quantile(tried, 0.95)), 1.0)

    by_others = np.array([[stretch(np.delete(tried, own, axis=0))] for own in range(count)])
    coverage = (distances(QUARTERS) <= by_others).mean(axis=0)
    return gain, stretch(tried) * widened(total, count), coverage


def fit_qualities(
    trial: Trial, names: tuple[str, ...], results: Floats
) -> tuple[Qualities, QualityCheck]:
    """`results` are (I, Q), with NaN where a batch has none."""
    known = ~np.isnan(results)
    count, positions = known.sum(axis=0), trial.alignment.positions
    mean = np.nansum(results, axis=0) / count
    truth = np.nan_to_num(results - mean)[:, None]
    forecast = trial.forecast[:, trial.projection.components :][trial.arrivals] - mean
    forecast *= known[:, None]

    gain, errors = _shrunk(forecast, truth, reach=positions // 50)
    squares = errors**2
    total = squares.sum(axis=0)
    spread = np.sqrt((truth[:, 0] ** 2).sum(axis=0) / (count - 1))
    student = stdtrit(count - 1, 0.975)

    at = [int(share * positions) for share in QUARTERS] + [positions - 1]
    inside = squares[:, at] <= student**2 * (total[at] - squares[:, at]) / (count - 2)
    coverage = (inside & known[:, None]).sum(axis=(0, 1)) / (len(at) * count)
    return (
        Qualities(names, mean, gain, student * np.sqrt(total / (count - 1)), student * spread),
        QualityCheck(count, spread, np.sqrt(total[at] / count), coverage),
    )


def _shrunk(forecast: Floats, truth: Floats, reach: int) -> tuple[Floats, Floats]:
    """How much of a forecast, (I, K, c), comes true, (K, c), and the errors with that gain.

    An early forecast extrapolates from few readings, and overshoots. Each batch's errors are
    those with the gain of the others.
    """
    cross, power = smooth(forecast * truth, reach), smooth(forecast**2, reach) + 1e-100
    gain = np.clip(cross.sum(axis=0) / power.sum(axis=0), 0, 1)
    by_others = (cross.sum(axis=0) - cross) / (power.sum(axis=0) - power + 1e-100)
    return gain, truth - np.clip(by_others, 0, 1) * forecast


def fit_courses(trial: Trial) -> Courses:
    positions = trial.alignment.positions
    origins = np.unique([-1, *(int(share * positions) for share in _ORIGINS)])
    student = float(stdtrit(len(trial.batches) - 1, 0.975))
    margins, errors = [], np.empty_like(trial.cells)
    for origin in origins:
        for fold, model in trial.folds:
            latent = trial.latent[trial.arrivals[fold, origin]] * (origin >= 0)
            expected = np.moveaxis(model.loadings @ latent.T, 2, 0) * model.scale + model.mean
            errors[fold] = trial.cells[fold] - expected
        margins.append(student * np.maximum(np.sqrt(mean_by_position(errors**2)), trial.floor))

    # Left in `errors` are the residuals from the latest origin, which are much like live ones.
    power = np.zeros((positions + 1, errors.shape[2]))
    for batch in errors:
        power += np.abs(np.fft.rfft(np.nan_to_num(batch / margins[-1]), 2 * positions, axis=0)) ** 2
    covariance = np.fft.irfft(power, axis=0)[:positions]
    persistence = np.minimum.accumulate(np.clip(covariance / (covariance[0] + 1e-300), 0, 1))
    return Courses(origins, np.array(margins), persistence)
