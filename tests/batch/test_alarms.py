import numpy as np
import pytest

from monitor.scoring import Inputs, Reason, Verdict
from monitor.stats.runs import Runs
from tests.support.recipes import Recipe, case, first_alarms, fit, inputs, offset, score


def alarming(*arguments, **options) -> float:
    return float(np.isfinite(first_alarms(*arguments, **options)).mean())


@pytest.mark.parametrize("traits", [{}, {"heavy_tails": True}, {"unevenness": 0.15}], ids=str)
def test_the_stated_share_holds_and_small_offsets_are_still_seen(traits):
    false, caught = [], []
    for seed in range(6):
        batches = Recipe(seed, length=60, **traits).batches(130, seed=1)
        model, unseen = fit(batches[:30]), batches[30:]
        false.append(alarming(model, unseen))
        caught.append(alarming(model, [offset(model, batch, -1, 1.5, 15) for batch in unseen[:20]]))
    assert 0.01 < np.mean(false) < 0.07
    assert np.mean(caught) > 0.8


def test_the_share_can_be_chosen():
    batches = Recipe(length=45).batches(500, seed=0)
    strict, lax = (
        alarming(fit(batches[:100], false_alarm_rate=share), batches[100:])
        for share in (0.01, 0.25)
    )
    assert strict < 0.03 and 0.15 < lax < 0.35


def test_a_fault_is_named_with_its_expected_value_and_start(each_alignment):
    model, phases = each_alignment.model, each_alignment.phases
    batch = each_alignment.unseen[0]
    faulty = offset(model, batch, 3, 8, 40)
    (row,) = first_alarms(model, [faulty], phases and phases[:1]).astype(int)
    assert 42 <= row <= 45
    why = model.explain(score(model, [faulty], phases and phases[:1]).evidence[[row]])
    assert why.share[0].argmax() == 3 and why.share.sum() == pytest.approx(1)
    assert abs(why.expected[0, 3] - batch[row, 3]) < 0.5 * (faulty - batch)[row, 3]
    assert abs(row - why.since[0, 3] - 40) <= 2


@pytest.mark.parametrize("size", [1e9, 1e308, -1e308])
@pytest.mark.parametrize("start", [0, 40])
def test_a_huge_fault_never_looks_normal(each_alignment, size, start):
    model = each_alignment.model
    for tags in ([0], slice(None)):
        batch = each_alignment.unseen[0].copy()
        batch[start:, tags] = size
        scores = score(model, [batch], unannounced=True)
        assert (scores.verdict[start:] == Verdict.abnormal).all()
        assert np.isfinite(model.details(scores.evidence)["p_in_control"]).all()
        assert np.isfinite(scores.severity).all() and np.isfinite(scores.outputs).all()


def test_a_tag_that_never_moved_is_seen_to_move():
    batches = [np.column_stack([b, np.zeros(90), np.full(90, 7.3)]) for b in case("clock").unseen]
    model = fit(batches[:30])
    for tag in (6, 7):
        moved = batches[30].copy()
        moved[50:, tag] += 0.01
        assert first_alarms(model, [batches[30], moved]).tolist() == [np.inf, 52]


@pytest.mark.parametrize("kind", ["warp", "phase", "indicator"])
def test_a_stalled_batch_alarms_for_its_pace(kind):
    model, batch, phases = case(kind).model, case(kind).unseen[0], case(kind).phases
    rows = np.minimum(np.arange(70), 45)
    phases = phases and [[phases[0][row] for row in rows]]
    assert 45 < first_alarms(model, [batch[rows]], phases)[0] < 65
    scores = score(model, [batch[rows]], phases)
    assert model.statistics[scores.cause[-1]] in ("stall", "pace")
    assert not model.explain(scores.evidence[-1:]).share.any()


def test_a_batch_past_the_usual_length_is_unscored_and_then_overruns():
    model, batch = case("clock").model, case("clock").unseen[0]
    scores = score(model, [batch[np.minimum(np.arange(200), 89)]])
    assert (scores.reason[90:95] == Reason.batch_too_long).all()
    assert (scores.verdict[90:95] == Verdict.unscored).all()
    assert (scores.verdict[95:] == Verdict.abnormal).all()
    assert {model.statistics[cause] for cause in scores.cause[95:]} == {"overrun"}


def test_warping_on_request_forgives_a_late_batch():
    batches = case("clock").unseen
    late = [batch[np.r_[:15, 14, 15:20, 19, 20:90]] for batch in batches[40:]]
    assert alarming(fit(batches[:40]), late) > 0.5
    assert alarming(fit(batches[:40], align="warp"), late) < 0.25


def test_missing_readings_and_gaps_raise_no_alarms(each_alignment):
    model, rng = each_alignment.model, np.random.default_rng(0)
    batches = [np.where(rng.random(b.shape) < 0.1, np.nan, b) for b in each_alignment.unseen]
    for batch in batches[::2]:
        batch[:, 4] = np.nan
    for batch in batches[::3]:
        batch[35:47] = np.inf
    assert alarming(model, batches) <= 0.1
    assert alarming(model, [offset(model, batch, 3, 6, 50) for batch in batches]) > 0.95


def test_a_blackout_of_every_tag_raises_no_alarms(each_alignment):
    batches = [batch.copy() for batch in each_alignment.unseen]
    for batch in batches:
        batch[25:45] = np.nan
    assert alarming(each_alignment.model, batches, each_alignment.phases) <= 0.1


def test_a_tag_that_is_logged_seldom_can_raise_an_alarm():
    batches = [batch.copy() for batch in case("clock").unseen]
    for batch in batches:
        batch[np.arange(90) % 5 > 0, 3] = np.nan
    model, unseen = fit(batches[:40]), batches[40:]
    assert alarming(model, unseen) <= 0.1
    faulty = [batch + 8 * model.projection.scale[40] * (np.arange(6) == 3) for batch in unseen]
    assert alarming(model, faulty) > 0.9


def test_too_few_tags_are_unscored_and_scoring_resumes(each_alignment):
    batch = each_alignment.unseen[0].copy()
    batch[:2, :4] = batch[20:25] = np.nan
    scores = score(each_alignment.model, [batch], unannounced=True)
    assert np.flatnonzero(scores.reason == Reason.too_few_tags).tolist() == [0, 1, *range(20, 25)]
    assert (scores.verdict[25:50] == Verdict.normal).all()


def test_a_live_batch_may_lack_phases_or_have_an_unknown_one():
    model, unseen, phases = case("phase").model, case("phase").unseen, case("phase").phases
    assert alarming(model, unseen) <= 0.12
    strange = [*phases[0][:40], "rinse", "rinse", *phases[0][42:]]
    scores = score(model, unseen[:1], [strange])
    assert np.flatnonzero(scores.verdict == Verdict.unscored).tolist() == [40, 41]
    assert (scores.reason[40:42] == Reason.unknown_phase).all()


@pytest.mark.parametrize("start", [10, 40, 65])
def test_a_batch_joined_midway_is_unscored(each_alignment, start):
    model, phases = each_alignment.model, each_alignment.phases
    batches = [batch[start:] for batch in each_alignment.unseen]
    phases = phases and [batch[start:] for batch in phases]
    scores = score(model, batches, phases, unannounced=True)
    assert alarming(model, batches, phases, unannounced=True) <= 0.06
    assert (scores.reason == Reason.joined_midway).mean() > 0.93
    assert (scores.verdict == Verdict.normal).mean() < 0.01
    assert alarming(model, batches, phases) > 0.95  # had they been seen to start


def test_a_joined_batch_still_alarms_on_a_plain_fault(each_alignment):
    model = each_alignment.model
    batch = offset(model, each_alignment.unseen[0][30:], 5, 30, 10)
    assert first_alarms(model, [batch], unannounced=True)[0] == 12
    evidence = score(model, [batch], unannounced=True).evidence[[12]]
    assert model.explain(evidence).share.argmax() == 5
    assert model.details(evidence)["region"][0] is None


def test_a_batch_that_is_bad_from_its_first_sample_alarms(each_alignment):
    model, unseen = each_alignment.model, each_alignment.unseen
    batches = [offset(model, batch, 1 + number % 5, 8, 0) for number, batch in enumerate(unseen)]
    assert (
        first_alarms(model, batches, each_alignment.phases, unannounced=True) < 10
    ).mean() > 0.95


@pytest.mark.parametrize("size", [1, 7])
def test_blocks_and_neighbours_change_nothing(each_alignment, size):
    model, unseen = each_alignment.model, each_alignment.unseen
    batches = [offset(model, unseen[0], 2, 8, 20)[:50], unseen[1][20:70], unseen[2][:56].copy()]
    batches[2][10:16], batches[2][20:30, 1] = np.inf, np.nan
    block, whole = inputs(batches), score(model, batches, unannounced=True)
    state = np.tile(model.fresh_state(), (3, 1))
    for start in range(0, 50, size):
        rows = np.flatnonzero((block.runs.rank >= start) & (block.runs.rank < start + size))
        runs = Runs(np.full(3, len(rows) // 3))
        part = Inputs(runs, block.values[rows], block.steps[rows], None, np.full(3, True))
        scores = model.score(part, state)
        for name in ("verdict", "reason", "values", "limits", "outputs", "evidence"):
            got, wanted = getattr(scores, name), getattr(whole, name)[rows]
            np.testing.assert_allclose(got, wanted, rtol=1e-7, atol=1e-7, err_msg=name)


def test_the_state_does_not_grow_with_the_length_of_a_batch():
    short, long = (
        fit(Recipe(length=length, unevenness=0.1).batches(8, seed=0), components=2)
        for length in (150, 600)
    )
    assert short.fresh_state().nbytes == long.fresh_state().nbytes < 2000
