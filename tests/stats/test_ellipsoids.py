import numpy as np
import pytest
from scipy.stats import ncx2

from monitor.stats.ellipsoids import against_ball, chance_in_ball, on_own_axes


def gaussians(axes: int, count: int = 60):
    rng = np.random.default_rng(axes)
    roots = rng.normal(size=(count, axes, axes)) * 10 ** rng.uniform(-2, 0, (count, 1, axes))
    return rng.normal(size=(count, axes)) * 0.8 / axes**0.5, roots / axes**0.5


@pytest.mark.parametrize("axes", [1, 2, 3, 8])
def test_chance_matches_monte_carlo(axes):
    centres, roots = gaussians(axes)
    draws = np.random.default_rng(0).normal(size=(axes, 50_000))
    counted = [
        (((centre[:, None] + root @ draws) ** 2).sum(axis=0) <= 1).mean()
        for centre, root in zip(centres, roots, strict=True)
    ]
    chance = chance_in_ball(*on_own_axes(centres, roots @ roots.swapaxes(1, 2)))
    assert ((chance > 0.1) & (chance < 0.9)).any()
    np.testing.assert_allclose(chance, counted, atol=0.01)


@pytest.mark.parametrize("axes", [1, 3, 20])
@pytest.mark.parametrize("variance", [1e-6, 1e-3, 0.05, 1, 100])
def test_chance_for_a_round_gaussian_is_noncentral_chi_squared(axes, variance):
    distances = np.array([1e-3, 0.5, 0.95, 0.999, 1, 1.001, 1.05, 3])
    centres = distances[:, None] * np.ones(axes) / axes**0.5
    chance = chance_in_ball(centres, np.full(centres.shape, variance))
    exact = ncx2.cdf(1 / variance, axes, distances**2 / variance)
    np.testing.assert_allclose(chance, exact, atol=1e-4)


def test_a_certain_forecast_is_in_or_out():
    centres = np.array([[0, 0], [0.6, 0.79], [0.6, 0.81], [1e9, -1e9]])
    m, v = on_own_axes(centres, np.zeros((4, 2, 2)))
    np.testing.assert_allclose(chance_in_ball(m, v), [1, 1, 0, 0], atol=1e-4)
    inside, outside = against_ball(m, v)
    assert inside.tolist() == [True, True, False, False] == (~outside).tolist()


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_inside_and_outside_match_points_on_the_surface(axes):
    centres, roots = gaussians(axes, 300)
    centres[:20] = 0
    sphere = np.random.default_rng(0).normal(size=(axes, 10_000))
    sphere /= np.linalg.norm(sphere, axis=0)
    reach = np.linalg.norm(centres[:, :, None] + roots @ sphere, axis=1)
    holds_origin = np.linalg.norm(np.linalg.solve(roots, centres[:, :, None]), axis=(1, 2)) <= 1
    clear = (abs(reach.max(axis=1) - 1) > 0.005) & (abs(reach.min(axis=1) - 1) > 0.005)

    inside, outside = against_ball(*on_own_axes(centres, roots @ roots.swapaxes(1, 2)))
    assert inside.any() and outside.any() and not (inside | outside).all()
    assert (inside == (reach.max(axis=1) <= 1))[clear].all()
    assert (outside == ((reach.min(axis=1) > 1) & ~holds_origin))[clear].all()
