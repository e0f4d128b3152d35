import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeCV

from monitor.stats.pca import nearest_rotation, principal_axes, ridge_weights


def centred(rows: int, columns: int):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, columns)) + rng.normal(
        size=(rows, columns)
    )
    return x - x.mean(axis=0)


def test_axes_match_scikit_learn():
    x = centred(20, 300)
    axes, variances = principal_axes(x, x @ x.T, 3)
    oracle = PCA(3, svd_solver="full").fit(x)
    np.testing.assert_allclose(axes.T, oracle.components_, atol=1e-10)
    np.testing.assert_allclose(variances[:3], oracle.explained_variance_)


def test_ridge_matches_scikit_learn_on_the_rows_with_a_result():
    x = centred(30, 80)
    y = x[:, :5].sum(axis=1) + 7 + 3 * np.random.default_rng(1).normal(size=30)
    y[::4] = np.nan
    known = ~np.isnan(y)
    unit = x[known].var(axis=0).sum()
    oracle = RidgeCV(alphas=unit * np.logspace(-3, 2, 16)).fit(x[known], y[known])
    weights, offset = ridge_weights(x, x @ x.T, y)
    np.testing.assert_allclose(x @ weights + offset, oracle.predict(x))


def test_a_rotation_is_recovered():
    rng = np.random.default_rng(0)
    axes, rotation = (np.linalg.qr(rng.normal(size=(rows, 3)))[0] for rows in (50, 3))
    np.testing.assert_allclose(nearest_rotation(axes, axes @ rotation), rotation, atol=1e-12)
