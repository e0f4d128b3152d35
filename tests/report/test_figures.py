import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from monitor.demo import plant
from monitor.report.batch_story import BatchStory
from monitor.report.charts import control_charts, trend_of
from monitor.report.plotting import band, peaks
from monitor.report.score_space import Forecast, outline, score_space
from tests.support.engine import edited, rows, run


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_an_outline_is_the_shadow_of_the_whole_region(axes):
    """In every direction it reaches as far as the 95 % ellipsoid in five dimensions does."""
    rng = np.random.default_rng(axes)
    root, mean = rng.normal(size=(5, 5)), rng.normal(size=5)
    forecast = Forecast(mean[None], root @ root.T, alarmed=False)
    sphere = stats.uniform_direction(axes).rvs(20_000, random_state=rng).T
    drawn = outline(mean, forecast.shape, sphere)

    directions = rng.normal(size=(20, axes))
    radius = np.sqrt(stats.chi2(5).ppf(0.95))
    reach = radius * np.linalg.norm(directions @ root[:axes], axis=1)
    assert (directions @ (drawn.T - mean[:axes]).T).max(axis=1) == pytest.approx(reach, rel=2e-3)


def test_the_in_control_surface_is_the_models(batch_fitted):
    model = batch_fitted.model
    surface = score_space("", model).figure["data"][0]
    points = np.stack([surface[axis] for axis in "xyz"], axis=-1)
    assert (points**2 / model.variances[:3]).sum(axis=-1) == pytest.approx(model.in_control)


@given(st.lists(st.floats(), max_size=200), st.integers(1, 20))
def test_thinning_keeps_order_and_the_highest_point(heights, most):
    heights = np.array(heights, dtype=float)
    kept = peaks(heights, most)
    assert len(kept) <= most
    assert np.all(np.diff(kept) > 0)
    assert np.nanmax(heights[kept], initial=-np.inf) == np.nanmax(heights, initial=-np.inf)


def test_a_statistic_of_every_other_sample_is_visible(continuous_fitted):
    result = run(
        continuous_fitted, edited(plant.continuous(40), slice(0, 40, 2), plant.KPI, np.nan)
    )
    chart = control_charts(result.route, trend_of(result))[1]
    marks = [y for trace in chart.figure["data"] if trace["mode"] == "markers" for y in trace["y"]]
    assert set(marks) == set(result.columns()["spe_related"][1::2])


def test_a_band_does_not_cross_a_gap():
    low = np.array([0, 0, np.nan, 0, 0])
    assert band("", np.arange(5), low, low + 1)["x"] == [0, 1, 1, 0, None, 3, 4, 4, 3, None]


@pytest.mark.parametrize("first", [True, False], ids=["first batch", "later batch"])
def test_a_batch_scored_again_has_its_live_scores(desk, first):
    """One that starts oddly counts as joined midway only if it is the unit's first."""
    samples = plant.batches(2, seed=7)
    start = samples.batches.index("B0002")
    odd = rows(samples, slice(0 if first else start), slice(start + 45, start + 70))
    live = desk.feed(edited(odd, -3, plant.BATCH_TAGS[2], np.nan))
    story = BatchStory.of(desk.status.engines[0].view("reactor-1"))
    assert story.result.verdict.tolist() == live.verdict[-25:].tolist()
    np.testing.assert_allclose(story.result.scores.values, live.scores.values[-25:], rtol=1e-6)
    assert bool(len(story.scored)) is not first
