import numpy as np
import pytest

from monitor.scoring import Reason, Verdict
from tests.support.recipes import (
    Recipe,
    alarming,
    case,
    fit,
    offset,
    output,
    score,
)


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


@pytest.mark.parametrize("hole", [np.inf, np.nan], ids=["gap", "blackout"])
def test_time_out_of_sight_is_not_taken_for_a_stall_or_a_change_of_pace(hole):
    batches = Recipe(seed=2, length=450, unevenness=0.12).batches(90, seed=1)
    model, unseen = fit(batches[:30]), batches[30:]
    whole = alarming(model, unseen)
    for number, batch in enumerate(unseen):
        batch[50 + 3 * number :][:90] = hole
    assert alarming(model, unseen) <= whole + 0.04
    stalled = [batch[np.minimum(np.arange(450), 340)] for batch in unseen[:10]]
    assert alarming(model, stalled) == 1


def test_other_tags_align_a_batch_that_has_lost_its_indicator():
    model, batches = case("indicator").model, [batch.copy() for batch in case("indicator").unseen]
    indicated = output(model, score(model, batches), "position")
    for batch in batches:
        batch[10:, 0] = np.nan
    assert np.abs(output(model, score(model, batches), "position") - indicated).mean() < 1.5
    assert alarming(model, batches) <= 0.15
