"""Control limits from held-out values of a statistic, which are few and correlated in time."""

import numpy as np

from monitor.arrays import Floats

TAIL = 0.15  # the share of the values that the tail is fitted to
CONFIDENCE = 0.7  # standard errors
PRIOR = 4.0  # independent excesses that the rest of the values are worth


def independent_count(series: Floats) -> float:
    """How many independent values the series is worth, when its mean is estimated."""
    size = len(series)
    if size < 2:
        return 1.0
    spectrum = np.abs(np.fft.rfft(series - series.mean(), 2 * size)) ** 2
    covariances = np.fft.irfft(spectrum)[:size]
    if covariances[0] <= 0:
        return float(size)
    # Beyond the first negative autocorrelation there is mostly noise.
    positive = covariances[: np.argmax(covariances <= 0) or size]
    return float(size / (2 * positive.sum() / covariances[0] - 1))


def upper_limit(values: Floats, rate: float) -> float:
    """A level that at most `rate` of future values exceed, given past ones in time order.

    Squared statistics have an exponential tail, so a rare level is reached by extrapolating from
    the mean excess over a common one. The margin shrinks with the number of independent excesses.
    """
    tail = max(TAIL, 2 * rate)
    threshold = np.quantile(values, 1 - tail)
    excess = np.maximum(values - threshold, 0)
    count = PRIOR + tail * independent_count(excess)
    # Both estimate an exponential's mean. The second is the larger where the tail is heavier.
    scale = max(excess.mean() / tail, np.sqrt(np.mean(excess**2) / tail / 2))
    # The quantile of a new excess, where the exponential's mean is known only from `count`.
    reach = scale * count * ((tail / rate) ** (1 / count) - 1)
    # The observed quantile takes over where the tail is heavier than exponential.
    reach = max(reach, np.quantile(excess, 1 - rate))
    return float(threshold + reach * (1 + CONFIDENCE / np.sqrt(count)))
