import numpy as np
import pytest

from monitor.batch.alignment import Clock
from monitor.errors import InputError
from monitor.scoring import Verdict
from tests.support.recipes import Recipe, case, first_alarms, fit, offset, score


def findings(model) -> dict[str, tuple[str, str]]:
    rows = [s.rows for s in model.summary() if s.title == "Batches to look at"]
    return {batch: (finding, fate) for table in rows for batch, finding, fate in table}


def warnings(model) -> str:
    return " ".join(warning for section in model.summary() for warning in section.warnings)


def assert_works(model, unseen):
    assert np.isfinite(first_alarms(model, unseen)).mean() <= 0.15
    faulty = [offset(model, batch, 2, 6, 30) for batch in unseen]
    assert np.isfinite(first_alarms(model, faulty)).mean() > 0.9


@pytest.fixture
def good():
    return [batch.copy() for batch in case("clock").unseen]


def test_cross_validation_finds_the_three_traits():
    assert case("clock").model.components == 3


def test_an_abnormal_training_batch_is_named_and_does_not_deafen(good):
    good[7] = offset(case("clock").model, good[7], 2, 40, 20)
    model = fit(good[:40])
    finding, fate = findings(model)["b7"]
    assert "t2 strays most" in finding and fate == "left out"
    assert "b7" not in model.training_ids and model.held_out.severity.argmax() == 7
    assert_works(model, good[40:])


def test_batches_cut_by_the_edges_of_the_data_are_left_out(good):
    model = fit([good[0][8:], *good[1:30], good[30][:70]], exclude=("b5",))
    assert isinstance(model.alignment, Clock) and model.longest == 90
    assert "cut short" in findings(model)["b0"][0] and "cut short" in findings(model)["b30"][0]
    assert {"b0", "b5", "b30"}.isdisjoint(model.training_ids) and len(model.training_ids) == 28


@pytest.mark.parametrize("kind", ["clock", "warp"])
def test_training_data_may_have_holes_gaps_and_absurd_readings(kind):
    rng, unseen = np.random.default_rng(0), case(kind).unseen
    batches = [np.where(rng.random(b.shape) < 0.1, np.nan, b) for b in unseen[:40]]
    for batch in batches[::4]:
        batch[30:40] = np.inf
    for batch in batches:
        batch[:3, 4] = np.nan
    batches[1][:, 1], batches[2][50, 2], batches[3][5:] = np.nan, 1e308, np.nan
    model = fit(batches)
    assert isinstance(model.alignment, Clock) == (kind == "clock")
    assert "t2 (1)" in warnings(model) and "missing" in findings(model)["b3"][0]
    assert_works(model, unseen[40:])


def test_a_tag_with_hardly_any_readings_is_left_out(good):
    for batch in good[2:]:
        batch[:, 1] = np.nan
    model = fit(good[:20])
    assert "t1" not in model.tags and "t1" in warnings(model)


def test_a_timer_does_not_pin_the_warp_to_the_clock():
    batches = [np.column_stack([b, 0.1 * np.arange(len(b))]) for b in case("warp").unseen[:20]]
    assert 6 not in fit(batches).alignment.columns


def test_uneven_batches_can_be_left_unaligned():
    unseen = case("warp").unseen
    model = fit(unseen[:40], align="none")
    assert isinstance(model.alignment, Clock)
    assert np.isfinite(first_alarms(model, unseen[40:])).mean() <= 0.15


def test_plant_units_do_not_matter(good):
    units = 10.0 ** np.arange(-9, 9, 3)
    converted = [batch * units + 50 * units for batch in good]
    plain, other = (score(fit(b[:20]), b[20:22]).values for b in (good, converted))
    np.testing.assert_allclose(plain, other, rtol=1e-4)


@pytest.mark.parametrize("unevenness", [0, 0.2])
@pytest.mark.parametrize(
    ("count", "length", "tags"), [(5, 60, 6), (8, 6, 2), (8, 30, 1), (6, 9, 120)]
)
def test_small_histories_fit_with_a_warning(count, length, tags, unevenness):
    *batches, batch = Recipe(0, length, tags, unevenness).batches(count + 1, seed=3)
    model = fit(batches)
    assert "few" in warnings(model)
    assert (score(model, [offset(model, batch, 0, 1000, 0)]).verdict[:4] == Verdict.abnormal).all()


def test_a_quality_that_is_noise_is_called_so(good):
    noise = np.random.default_rng(0).normal(size=40)
    model = fit(good[:40], quality={"haze": {f"b{n}": noise[n] for n in range(0, 40, 2)}})
    assert "haze cannot be forecast" in warnings(model)


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (4, {}, "4 usable batches"),
        (10, {"exclude": ("b77",)}, "no batch 'b77'"),
        (10, {"components": 9}, "support 7 at most"),
        (10, {"components": 0}, "give 1 to"),
        (10, {"false_alarm_rate": 5}, "like 0.05 or 5%"),
        (10, {"indicator": "t9"}, "no tag 't9'"),
        (10, {"indicator": "t5"}, "no steady course"),
        (10, {"indicator": "t0", "align": "none"}, "cannot go with"),
        (10, {"quality": {"yield": {"7": 1.0}}}, "such as 'b0'"),
    ],
)
def test_bad_requests_say_what_to_do(good, count, options, message):
    with pytest.raises(InputError, match=message):
        fit(good[:count], **options)


def test_useless_histories_are_refused(good):
    with pytest.raises(InputError, match="all alike"):
        fit([good[0]] * 10)
    with pytest.raises(InputError, match="--batch-column"):
        fit([batch[:1] for batch in good])
    with pytest.raises(InputError, match="--phase-column"):
        fit(good[:10], [[str(row) for row in range(90)]] * 10, align="warp")
