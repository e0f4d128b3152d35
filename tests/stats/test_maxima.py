import numpy as np
import pytest

from monitor.stats.maxima import joint_limits


def peaks(rng, count, wildness=0.25):
    """A light tail, a power-law one, and one that partly follows the first."""
    light = rng.gumbel(10, 2, count)
    heavy = np.exp(rng.exponential(wildness, count))
    return np.column_stack([light, heavy, light * rng.lognormal(0, 0.2, count)])


@pytest.mark.parametrize(("trials", "share"), [(40, 0.05), (200, 0.05), (40, 0.2), (200, 0.01)])
def test_new_trials_pass_at_about_the_share(trials, share):
    rng = np.random.default_rng(trials)
    unseen = peaks(rng, 5000)
    passed = [(unseen > joint_limits(peaks(rng, trials), share)).any(axis=1) for _ in range(200)]
    assert 0.5 * share < np.mean(passed) < 1.5 * share


def test_one_far_wilder_statistic_at_most_doubles_the_share():
    rng = np.random.default_rng(0)
    unseen = peaks(rng, 5000, wildness=0.7)
    limits = [joint_limits(peaks(rng, 40, wildness=0.7), 0.05) for _ in range(200)]
    assert np.mean([(unseen > limit).any(axis=1) for limit in limits]) < 0.1


def test_one_wild_trial_does_not_deafen():
    calm = peaks(np.random.default_rng(0), 40)
    wild = np.vstack([calm, [1e12, 1e12, 1e12]])
    assert joint_limits(wild, 0.05)[0] < 1.5 * joint_limits(calm, 0.05)[0]
