"""Telling walks from noise, and from series that settle."""

import numpy as np

from monitor.stats.walks import walk_evidence
from tests.support.processes import autoregressive

SHAPE = (1500, 200)


def test_noise_is_no_walk():
    walks, _ = walk_evidence(np.random.default_rng(0).standard_normal(SHAPE))
    assert walks.max() < 15


def test_a_walk_smaller_than_its_noise_is_found_and_does_not_seem_to_settle():
    steps, noise = np.random.default_rng(0).standard_normal((2, *SHAPE))
    walks, settles = walk_evidence(0.05 * steps.cumsum(axis=0) + noise)
    assert (walks > 15).mean() > 0.97
    assert (settles < 3).mean() > 0.85


def test_a_slow_series_that_settles_is_told_from_a_walk():
    _, settles = walk_evidence(autoregressive(np.random.default_rng(0), *SHAPE, memory=0.95))
    assert (settles > 3).mean() > 0.85
