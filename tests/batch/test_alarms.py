import numpy as np
import pytest

from monitor.scoring import Inputs, Reason, Verdict
from monitor.stats.runs import Runs
from tests.support.recipes import Recipe, alarming, case, first_alarms, fit, inputs, offset, score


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
    assert alarming(fit(batches[:40], align="none"), late) > 0.5
    assert alarming(fit(batches[:40], align="warp"), late) < 0.25


def test_an_unwarped_model_follows_a_batch_that_is_plainly_a_little_late():
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(4, 6)).repeat(20, axis=0)
    batches = list(steps + 0.05 * rng.normal(size=(100, 80, 6)))

    def late(samples):
        return [np.vstack([batch[samples:0:-1], batch]) for batch in batches[40:]]

    model = fit(batches[:40])
    assert alarming(model, late(3)) < 0.15 and alarming(model, late(8)) == 1
    assert (score(model, late(3)).verdict != Verdict.unscored).all()
    assert alarming(fit(batches[:40], align="none"), late(3)) == 1


@pytest.mark.parametrize("size", [1, 7])
def test_blocks_and_neighbours_change_nothing(each_alignment, size):
    model, unseen = each_alignment.model, each_alignment.unseen
    batches = [offset(model, unseen[0], 2, 8, 20)[:50], unseen[1][20:70], unseen[2][:56].copy()]
    batches[2][10:16], batches[2][20:30, 1] = np.inf, np.nan
    batches[2][36:44] = np.nan
    batches += [unseen[3][np.r_[:20, 18:48]], unseen[4][4:54]]
    block, whole = inputs(batches), score(model, batches, unannounced=True)
    state = np.tile(model.fresh_state(), (5, 1))
    for start in range(0, 50, size):
        rows = np.flatnonzero((block.runs.rank >= start) & (block.runs.rank < start + size))
        runs = Runs(np.full(5, len(rows) // 5))
        part = Inputs(runs, block.values[rows], block.steps[rows], None, np.full(5, True))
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
