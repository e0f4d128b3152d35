"""Limits on several statistics at once, from the peak that each reached in I good trials."""

import numpy as np

from monitor.arrays import Floats

_TAIL = 0.3  # the share of the trials from which the tail is estimated
_SPREAD_PRIOR = 30  # trials
_COUNTABLE = 8  # trials

# On the common scale the median is 0 and the 90 % point is 1. The mean excess in the tail is then
# about 0.5 for a normal distribution and 0.6 for an exponential one, and less for the worst of
# several. This much is known beforehand, and is worth as many trials as _EXCESS_PRIOR.
_USUAL_EXCESS = 0.45
_EXCESS_PRIOR = 10
_WILD_EXCESS = 1.3  # a trial further out counts as this far, so that it cannot deafen the rest


def joint_limits(peaks: Floats, share: float) -> Floats:
    """Limits, (S,), such that a new trial passes one with a chance near `share`. Peaks are (I, S).

    Log peaks are put on one scale, so that only a statistic with wild peaks gets a wide limit.
    One level on that scale is then set for the worst statistic of each trial. With few trials
    the scale is partly a guess, and a tail far wilder than the others can double the chance.
    """
    logs = np.log(peaks)
    centre, upper = np.quantile(logs, [0.5, 0.9], axis=0)
    spread = upper - centre
    # A spread from a few trials is noisy, so it is drawn towards that of the other statistics.
    trust = len(logs) / (len(logs) + _SPREAD_PRIOR)
    usual = np.median(spread[spread > 0]) if spread.any() else 0.0
    spread = np.maximum(trust * spread + (1 - trust) * usual, 0.05)
    worst = ((logs - centre) / spread).max(axis=1)
    limits: Floats = np.exp(centre + spread * _tail_limit(worst, share))
    return limits


def _tail_limit(values: Floats, share: float) -> float:
    """What one more value passes with chance `share`, allowing for the error of the estimate.

    It passes the (k + 1)-th largest of n with chance (k + 1) / (n + 1). With an exponential tail
    it then passes a further c times the mean of m excesses with chance (1 + c / m)^-m.
    """
    ordered = np.sort(values)[::-1]
    k = min(max(round(len(values) * max(_TAIL, 2 * share)), 3), len(values) - 1)
    excess = np.minimum(ordered[:k] - ordered[k], _WILD_EXCESS).sum()
    beyond = share * (len(values) + 1) / (k + 1)
    total = excess + _EXCESS_PRIOR * _USUAL_EXCESS
    fitted = ordered[k] + total * (beyond ** (-1 / (k + _EXCESS_PRIOR)) - 1)
    # With enough values beyond the limit, counting them holds whatever the tail's shape.
    rank = int(share * (len(values) + 1))
    return float(max(fitted, ordered[rank - 1]) if rank >= _COUNTABLE else fitted)
