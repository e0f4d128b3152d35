import numpy as np
import pytest
from scipy.stats import chi2

from monitor.stats.limits import independent_count, upper_limit
from tests.support.processes import autoregressive


@pytest.mark.parametrize("memory", [0.0, 0.5, 0.9])
def test_the_independent_count_of_an_autoregression(memory):
    series = autoregressive(np.random.default_rng(0), 50_000, 1, memory)[:, 0]
    assert independent_count(series) == pytest.approx(50_000 * (1 - memory) / (1 + memory), 0.15)


@pytest.mark.parametrize(("terms", "memory", "rows"), [(1, 0, 500), (20, 0, 200), (5, 0.9, 1000)])
def test_the_limit_holds_on_average_and_is_not_out_of_reach(terms, memory, rows):
    rng = np.random.default_rng(0)
    series = [np.sum(autoregressive(rng, rows, terms, memory) ** 2, axis=1) for _ in range(200)]
    limits = [upper_limit(values, 0.002) for values in series]
    assert chi2.sf(limits, terms).mean() < 0.002
    assert np.median(limits) < 1.4 * chi2.isf(0.002, terms)


def test_the_limit_follows_a_heavy_tail():
    values = np.random.default_rng(0).standard_t(3, 200_000) ** 2
    assert np.mean(values[20_000:] > upper_limit(values[:20_000], 0.002)) < 0.0025
