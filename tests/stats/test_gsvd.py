import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh

from monitor.stats.gsvd import gsvd


def pair(kind):
    rng = np.random.default_rng(0)
    h, a = rng.standard_normal((4, 4)), rng.standard_normal((30, 4))
    if kind == "singular h":
        h[:, 3] = h[:, 0]
    elif kind == "singular a":
        a[:, 3] = a[:, 1] - a[:, 2]
    elif kind == "tiny a":
        a *= 1e-10
    elif kind == "tiny h":
        h *= 1e-10
    elif kind == "one column":
        h, a = h[:1, :1], a[:, :1]
    return h, a


@pytest.mark.parametrize(
    "kind", ["general", "singular h", "singular a", "tiny a", "tiny h", "one column"]
)
def test_the_identities_that_define_it(kind):
    h, a = pair(kind)
    parts, identity = gsvd(h, a), np.eye(h.shape[1])
    assert_allclose(parts.u * parts.c @ parts.w.T, h, atol=1e-13)
    assert_allclose(parts.v * parts.s @ parts.w.T, a, atol=1e-13)
    assert_allclose(parts.u.T @ parts.u, identity, atol=1e-13)
    assert_allclose(parts.v.T @ parts.v, identity, atol=1e-13)
    assert_allclose(parts.c**2 + parts.s**2, 1)
    assert np.linalg.matrix_rank(parts.w) == h.shape[1]
    assert (np.diff(parts.c) > -1e-13).all()


@pytest.mark.parametrize("kind", ["general", "tiny a"])
def test_its_ratios_solve_the_generalised_eigenproblem(kind):
    h, a = pair(kind)
    parts = gsvd(h, a)
    expected = eigh(a.T @ a, h.T @ h, eigvals_only=True)[::-1]
    assert_allclose((parts.s / parts.c) ** 2, expected, rtol=1e-4)
