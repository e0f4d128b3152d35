import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import subspace_angles
from sklearn.cross_decomposition import CCA

from monitor.stats.cca import SPLITS, cca


def centred_data(twin=False):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 6)) @ rng.standard_normal((6, 6))
    y = x[:, :3] @ rng.standard_normal((3, 3)) + 2 * rng.standard_normal((200, 3))
    if twin:
        y[:, 2] = y[:, 0] + 1e-5 * rng.standard_normal(200)
    return x - x.mean(axis=0), y - y.mean(axis=0)


def pairs_of(x, y, ridge=0.0):
    return cca(x.T @ x + ridge * np.eye(x.shape[1]), x.T @ y, y.T @ y)


def test_it_is_ordinary_cca():
    x, y = centred_data()
    pairs = pairs_of(x, y)
    x_scores, y_scores = CCA(3, tol=1e-14, max_iter=5000).fit_transform(x, y)
    assert_allclose(pairs.correlations, np.diag(np.corrcoef(x_scores.T, y_scores.T), 3), 1e-6)
    agreement = np.diag(np.corrcoef((x @ pairs.a).T, x_scores.T), 3)
    assert_allclose(np.abs(agreement), 1, atol=1e-6)


def test_linear_kernel_rows_give_the_correlations_of_ordinary_cca():
    x, y = centred_data()
    pairs = pairs_of(x @ x.T, y, ridge=1e-5)
    assert_allclose(pairs.correlations, np.cos(subspace_angles(x, y))[::-1], rtol=1e-4)


@pytest.mark.parametrize("method", SPLITS)
def test_with_no_ridge_the_coefficients_are_least_squares(method):
    x, y = centred_data()
    split = SPLITS[method](pairs_of(x, y))
    assert_allclose(split.coefficients, np.linalg.lstsq(x, y)[0], atol=1e-10)


@pytest.mark.parametrize("method", SPLITS)
def test_the_unrelated_part_predicts_nothing(method):
    x, y = centred_data()
    split = SPLITS[method](pairs_of(x, y, ridge=3.0))
    assert_allclose(split.related.T @ split.related, np.eye(3), atol=1e-12)
    unrelated = x - x @ split.related @ split.related.T
    assert_allclose(unrelated @ split.coefficients, 0, atol=1e-10)


@pytest.mark.parametrize(("twin", "directions"), [(False, 3), (True, 2)])
def test_both_splits_span_one_subspace_and_count_twin_kpis_once(twin, directions):
    pairs = pairs_of(*centred_data(twin))
    by_svd, by_gsvd = (split(pairs).related for split in SPLITS.values())
    assert by_svd.shape == by_gsvd.shape == (6, directions)
    assert subspace_angles(by_svd, by_gsvd).max() < 1e-6
