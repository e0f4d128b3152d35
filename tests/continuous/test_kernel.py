"""The low-rank kernel model against dense computations with the whole kernel matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import KernelPCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer

from monitor.continuous.kernel import Design, Features, fit_kernel
from monitor.stats.cca import SPLITS

ROWS, TAGS, WIDTH, RIDGE = 60, 4, 0.8, 1e-3
RNG = np.random.default_rng(0)
TRAINING, NEW = RNG.standard_normal((ROWS, TAGS)), 2 * RNG.standard_normal((15, TAGS))
KPIS = np.column_stack([np.sin(TRAINING[:, 0]), TRAINING[:, 1] * TRAINING[:, 2]])
FEATURES = Features.of(TRAINING, np.zeros((TAGS, 0)), Design(ROWS, WIDTH, 0.9, ()))


def dense(points, others=TRAINING):
    gamma = 1 / (WIDTH * np.mean(np.sum(TRAINING**2, axis=1)))
    return rbf_kernel(points, others, gamma) + points @ others.T / TAGS


@pytest.mark.parametrize("method", SPLITS)
def test_predictions_equal_kernel_ridge_regression(method):
    readings = [(FEATURES(TRAINING), kpi) for kpi in KPIS.T]
    design = Design(ROWS, WIDTH, 0.9, (RIDGE, RIDGE))
    predicted = fit_kernel(FEATURES, TRAINING, readings, design, method).project(NEW)[0]
    centre = KernelCenterer().fit(dense(TRAINING)).transform
    oracle = KernelRidge(alpha=RIDGE * ROWS, kernel="precomputed")
    oracle.fit(centre(dense(TRAINING)), KPIS - KPIS.mean(axis=0))
    assert_allclose(predicted, oracle.predict(centre(dense(NEW))) + KPIS.mean(axis=0), atol=1e-6)


def test_with_no_kpi_the_statistics_are_those_of_kernel_pca():
    design = Design(ROWS, WIDTH, 0.9, (), components=6)
    statistics = fit_kernel(FEATURES, TRAINING, [], design).project(NEW)[1]
    oracle = KernelPCA(6, kernel="precomputed").fit(dense(TRAINING))
    scores = oracle.transform(dense(NEW))
    length = np.diag(dense(NEW, NEW)) - 2 * dense(NEW).mean(axis=1) + dense(TRAINING).mean()
    assert_allclose(statistics[:, 1], np.sum(scores**2 * ROWS / oracle.eigenvalues_, axis=1), 1e-6)
    assert_allclose(statistics[:, 2], length - np.sum(scores**2, axis=1), 1e-6)


def test_the_related_t2_is_the_distance_of_the_predictions():
    readings = [(FEATURES(TRAINING), kpi) for kpi in KPIS.T]
    kernel = fit_kernel(FEATURES, TRAINING, readings, Design(ROWS, WIDTH, 0.9, (RIDGE, 0.1)))
    usual, (predicted, statistics) = kernel.project(TRAINING)[0], kernel.project(NEW)
    moves = predicted - usual.mean(axis=0)
    expected = np.sum(moves @ np.linalg.inv(np.cov(usual.T, bias=True)) * moves, axis=1)
    assert_allclose(statistics[:, 0], expected, 1e-6)
