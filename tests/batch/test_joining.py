import numpy as np
import pytest

from monitor.scoring import Reason, Verdict
from tests.support.recipes import (
    alarming,
    case,
    first_alarms,
    inputs,
    offset,
    output,
    score,
)


@pytest.mark.parametrize("start", [10, 40, 65])
def test_a_batch_joined_midway_is_located_and_raises_no_alarm(each_alignment, start):
    model, phases = each_alignment.model, each_alignment.phases
    batches = [batch[start:] for batch in each_alignment.unseen]
    phases = phases and [batch[start:] for batch in phases]
    runs, scores = inputs(batches).runs, score(model, batches, phases, unannounced=True)
    assert alarming(model, batches, phases, unannounced=True) <= 0.06
    assert alarming(model, batches, phases) > 0.95  # had they been seen to start
    assert (scores.reason[runs.rank < 20] == Reason.joined_midway).mean() > 0.9
    assert (scores.verdict[runs.rank < 20] == Verdict.normal).mean() < 0.02
    assert (scores.verdict[runs.rank > 22] == Verdict.normal).mean() > 0.85
    left = runs.last[runs.run] - np.arange(runs.rows)
    assert np.abs(output(model, scores, "samples_left") - left).mean() < 4


def test_a_joined_batch_alarms_on_a_fault_but_has_no_forecast(each_alignment):
    model = each_alignment.model
    batches = [offset(model, batch[30:], 5, 8, 10) for batch in each_alignment.unseen]
    alarms = first_alarms(model, batches, unannounced=True)
    assert ((alarms >= 12) & (alarms < 20)).mean() > 0.9
    evidence = score(model, batches[:1], unannounced=True).evidence[[int(alarms[0])]]
    why = model.explain(evidence)
    assert why.share.argmax() == 5 and abs(alarms[0] - why.since[0, 5] - 10) <= 2
    assert model.details(evidence)["region"][0] is None


def test_a_joined_batch_that_stalls_alarms():
    model, unseen = case("warp").model, case("warp").unseen
    stalled = [batch[np.minimum(np.arange(20, 80), 45)] for batch in unseen]
    assert alarming(model, stalled, unannounced=True) > 0.95


def test_a_batch_that_is_bad_from_its_first_sample_alarms(each_alignment):
    model, unseen = each_alignment.model, each_alignment.unseen
    batches = [offset(model, batch, 1 + number % 5, 8, 0) for number, batch in enumerate(unseen)]
    assert (
        first_alarms(model, batches, each_alignment.phases, unannounced=True) < 10
    ).mean() > 0.95


def test_a_joined_batch_that_runs_past_the_end_is_not_called_normal():
    model, batch = case("clock").model, case("clock").unseen[0]
    scores = score(model, [batch[np.minimum(np.arange(40, 120), 89)]], unannounced=True)
    assert (scores.verdict[25:45] == Verdict.normal).all()
    assert (scores.reason[55:] == Reason.batch_too_long).all()
