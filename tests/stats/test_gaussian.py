import numpy as np
import pytest
from numpy.testing import assert_allclose

from monitor.stats.gaussian import Gaps, complete


def correlated(rows, rng):
    mixing = rng.standard_normal((9, 9)) + 2 * rng.standard_normal(9)
    mixing /= np.linalg.norm(mixing, axis=0)
    return rng.standard_normal((rows, 9)) @ mixing, mixing.T @ mixing


@pytest.mark.parametrize("pattern", ["same", "random", "mixed"])
def test_conditioning_equals_the_dense_formula(pattern):
    rng = np.random.default_rng(0)
    values, covariance = correlated(60, rng)
    missing = rng.random(values.shape) < 0.3
    missing[: {"same": 60, "random": 0, "mixed": 30}[pattern]] = np.arange(9) % 4 == 0
    weights = rng.standard_normal((9, 2))
    gaps = Gaps(np.linalg.inv(covariance), missing)
    filled, variance = gaps.fill(np.where(missing, np.nan, values)), gaps.variance(weights)
    for row, m in enumerate(missing):
        slopes = covariance[m][:, ~m] @ np.linalg.inv(covariance[~m][:, ~m])
        left = covariance[m][:, m] - slopes @ covariance[~m][:, m]
        assert_allclose(filled[row, m], slopes @ values[row, ~m], atol=1e-8)
        assert_allclose(filled[row, ~m], values[row, ~m])
        assert_allclose(variance[row], np.diag(weights[m].T @ left @ weights[m]), atol=1e-8)


def test_completed_rows_keep_the_covariance():
    rng = np.random.default_rng(1)
    values, _ = correlated(4000, rng)
    filled = complete(np.where(rng.random(values.shape) < 0.25, np.nan, values), rng)
    assert_allclose(np.cov(filled.T), np.cov(values.T), atol=0.04)
