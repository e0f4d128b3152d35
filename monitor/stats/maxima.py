"""Limits on several statistics at once, from the peak that each reached in I good trials."""

import numpy as np

from monitor.arrays import Floats

_TAIL = 0.3  # the share of the trials from which the tail is estimated
_CAP = 0.8
_PRIOR = 30
_POWER = 0.0


def joint_limits(peaks: Floats, share: float) -> Floats:
    """Limits, (S,), such that a new trial passes any of them with chance `share`. Peaks are (I, S).

    Log peaks are put on one scale, so a statistic with wild peaks gets a wide limit and does not
    deafen the rest. One level on that scale is then set for the worst of each trial.
    """
    logs = np.log(peaks)
    centre, upper = np.quantile(logs, [0.5, 0.9], axis=0)
    spread = upper - centre
    # A spread from a few trials is noisy, so it is drawn towards that of the other statistics.
    trust = len(logs) / (len(logs) + _PRIOR)
    spread = np.maximum(trust * spread + (1 - trust) * np.median(spread), 0.05)
    worst = ((logs - centre) / spread).max(axis=1)
    limits: Floats = np.exp(centre + spread * tail_limit(worst, share))
    return limits


def tail_limit(values: Floats, share: float) -> float:
    """What one more value passes with chance `share`, allowing for the error of the estimate.

    It passes the (k + 1)-th largest of n with chance (k + 1) / (n + 1). With an exponential tail
    it then passes a further c times the mean excess of the top k with chance (1 + c / k)^-k.
    """
    ordered = np.sort(values)[::-1]
    k = min(max(round(len(values) * max(_TAIL, 2 * share)), 3), len(values) - 1)
    excess = np.minimum(ordered[:k] - ordered[k], _CAP).mean()
    beyond = share * (len(values) + 1) / (k + 1)
    return float(ordered[k] + excess * k * (beyond ** (-1 / k) - 1))
