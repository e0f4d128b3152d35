import numpy as np
import pytest
from scipy.stats import chi2

from tests.support.recipes import Recipe, case, fit, inputs, offset, output, score


def forecasts(model, scores):
    axes, columns = range(1, model.components + 1), model.details(scores.evidence)
    covariance = [[columns[f"score_cov_{min(i, j)}_{max(i, j)}"] for j in axes] for i in axes]
    return scores.outputs[:, : model.components], np.array(covariance).T


@pytest.mark.parametrize("components", [1, 2, 3])
@pytest.mark.parametrize("holes", [False, True])
def test_isotropic_is_the_dense_conditional_gaussian(components, holes):
    *training, batch = Recipe(length=24, tags=5).batches(21, seed=0)
    if holes:
        batch[::2, 1] = batch[5:, 3] = np.nan
        batch[9:13] = np.inf
    model = fit(training, components=components, forecast="isotropic", align="none")
    means, covariances = forecasts(model, score(model, [batch]))

    unfolded = np.array([run.ravel() for run in training])
    centre, scale = unfolded.mean(axis=0), unfolded.std(axis=0, ddof=1)
    values, vectors = np.linalg.eigh(np.cov(((unfolded - centre) / scale).T))
    values[:-components] = values[:-components].mean()
    full, axes = (vectors * values) @ vectors.T, vectors[:, ::-1][:, :components]
    axes = axes * np.sign(axes[abs(axes).argmax(axis=0), range(components)])
    x = (batch.ravel() - centre) / scale
    for row, sample in enumerate(np.flatnonzero(~np.isinf(batch[:, 0]))):
        seen = np.isfinite(x) & (np.arange(len(x)) < 5 * (sample + 1))
        gain = np.linalg.solve(full[np.ix_(seen, seen)], full[seen]).T
        np.testing.assert_allclose(means[row], axes.T @ gain @ x[seen], atol=1e-8)
        covariance = axes.T @ (full - gain @ full[seen]) @ axes
        np.testing.assert_allclose(covariances[row], covariance, atol=1e-8)


def coverage(model, whole, shown, phases=None):
    """The share of 95 % regions from `shown` batches that hold the final scores of `whole` ones."""
    runs = inputs(whole).runs
    final = score(model, whole, phases).outputs[runs.last, None, : model.components]
    means, covariances = forecasts(model, score(model, shown, phases))
    rows = runs.first[:, None] + runs.lengths[:, None] * np.arange(1, 4) // 4
    errors = (final - means[rows])[..., None]
    distance = (errors * np.linalg.solve(covariances[rows], errors)).sum(axis=(2, 3))
    return (distance <= chi2.ppf(0.95, model.components)).mean()


def test_the_calibrated_region_holds_the_end(each_alignment):
    model, unseen = each_alignment.model, each_alignment.unseen
    assert 0.88 <= coverage(model, unseen, unseen, each_alignment.phases) < 1


def test_an_early_forecast_is_no_worse_than_none():
    model, unseen = case("warp").model, case("warp").unseen
    means, runs = score(model, unseen).outputs[:, : model.components], inputs(unseen).runs
    final = means[runs.last]
    for row in (0, 2, 10):
        errors = ((final - means[runs.first + row]) ** 2).mean(axis=0)
        assert (errors < 1.15 * (final**2).mean(axis=0)).all()


def test_the_region_still_holds_the_end_without_a_tag():
    model, unseen = case("clock").model, case("clock").unseen
    partial = [np.where(np.arange(6) == number % 6, np.nan, b) for number, b in enumerate(unseen)]
    assert coverage(model, unseen, partial) >= 0.9


def test_chance_of_ending_in_control_matches_monte_carlo():
    model, unseen = case("clock").model, case("clock").unseen
    scores = score(model, [batch[:5] for batch in unseen[:20]])
    chance = model.details(scores.evidence)["p_in_control"]
    draws = np.random.default_rng(0).normal(size=(model.components, 40_000))
    means, covariances = forecasts(model, scores)
    ends = means[:, :, None] + np.linalg.cholesky(covariances) @ draws
    counted = ((ends**2 / model.variances[:, None]).sum(axis=1) <= model.in_control).mean(axis=1)
    assert np.ptp(counted) > 0.3
    np.testing.assert_allclose(chance, counted, atol=0.012)


def test_the_region_settles_inside_or_outside():
    model, unseen, traits = case("clock").model, case("clock").unseen, case("clock").traits
    usual, mean = unseen[abs(traits).sum(axis=1).argmin()], model.normal_band().mean
    extreme = mean + 4 * (unseen[abs(traits).sum(axis=1).argmax()] - mean)
    regions = model.details(score(model, [usual, extreme]).evidence)["region"]
    assert (regions[70], regions[90 + 70]) == ("inside", "outside")


def test_quality_is_forecast_with_an_honest_interval(each_alignment):
    model, unseen = each_alignment.model, each_alignment.unseen
    runs, truth = inputs(unseen).runs, 80 + 2 * each_alignment.traits[:, 0]
    columns = model.details(score(model, unseen, each_alignment.phases).evidence)
    low, middle, high = (columns[f"predicted_yield{end}"] for end in ("_low", "", "_high"))
    assert 0.88 <= ((low <= truth[runs.run]) & (truth[runs.run] <= high)).mean() < 1
    assert np.sqrt(np.mean((middle[runs.last] - truth) ** 2)) < 0.3 * truth.std()
    assert (high - low)[runs.last].mean() < 0.7 * (high - low)[runs.first].mean()


def test_the_rest_of_each_trajectory_is_forecast_within_its_band():
    model, unseen = case("clock").model, np.array(case("clock").unseen)
    evidence = score(model, list(unseen[:, :31])).evidence[30::31]
    mean, low, high = np.array([model.trajectory(row) for row in evidence]).swapaxes(0, 1)
    assert np.isnan(mean[:, :30]).all()
    np.testing.assert_allclose(mean[:, 30], unseen[:, 30])
    assert 0.9 < ((low <= unseen) & (unseen <= high))[:, 31:].mean() < 0.99
    normal = model.normal_band()
    assert 0.9 < ((normal.low <= unseen) & (unseen <= normal.high)).mean() < 0.99
    assert np.median((high - low)[:, 31:] / (normal.high - normal.low)[31:]) < 0.8


@pytest.mark.parametrize("kind", ["warp", "phase", "indicator"])
def test_progress_and_the_time_left_follow_the_batch(kind):
    model, unseen = case(kind).model, case(kind).unseen
    scores, runs = score(model, unseen, case(kind).phases), inputs(unseen).runs
    progress = output(model, scores, "progress")
    assert progress[runs.first].max() < 0.1 and progress[runs.last].min() > 0.85
    rows = runs.last - 10
    error = output(model, scores, "samples_left")[rows] - 10
    assert error.std() < 0.5 * runs.lengths.std()


def test_a_biased_sensor_does_not_move_the_position():
    model, batch = case("warp").model, case("warp").unseen[0]
    sound, biased = (score(model, [b]) for b in (batch, offset(model, batch, 2, 10, 30)))
    assert np.median(abs(output(model, sound, "position") - output(model, biased, "position"))) <= 1


def test_details_of_no_rows(each_alignment):
    model = each_alignment.model
    evidence = score(model, each_alignment.unseen[:1]).evidence
    assert model.details(evidence[:0]).keys() == model.details(evidence).keys()


def test_a_gross_fault_that_the_components_miss_casts_doubt_on_the_forecast(each_alignment):
    model, batch = each_alignment.model, each_alignment.unseen[0]
    good, bad = (score(model, [run]) for run in (batch, offset(model, batch, 5, 25, 40)))
    assert bad.severity[43] > 10
    good, bad = (model.details(scores.evidence[[43]]) for scores in (good, bad))
    assert good["p_in_control"][0] > 0.9 and bad["p_in_control"][0] < 0.4
    assert bad["region"][0] == "overlapping"
