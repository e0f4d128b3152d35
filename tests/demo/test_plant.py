import numpy as np
import pytest

from monitor.demo import plant

KPI = plant.CONTINUOUS_TAGS.index(plant.KPI)


def shift(fault):
    """What the fault does to each tag once it has settled, in normal standard deviations."""
    normal, faulty = plant.continuous(600), plant.continuous(600, fault=fault, onset=100)
    return (faulty.values - normal.values)[130:].mean(axis=0) / normal.values.std(axis=0)


def test_the_seed_decides_the_samples():
    for simulate, count in ((plant.continuous, 50), (plant.batches, 1)):
        first, again, other = (simulate(count, seed=seed).values[:50] for seed in (1, 1, 2))
        assert np.array_equal(first, again)
        assert (first != other).all()


def test_a_fault_acts_and_is_labelled_from_its_onset():
    normal, faulty = plant.continuous(60), plant.continuous(60, fault="fouling", onset=20, until=40)
    assert np.flatnonzero((normal.values != faulty.values).any(axis=1))[0] == 20
    assert faulty.labels == ["normal"] * 20 + ["fouling"] * 20 + ["normal"] * 20


def test_rich_feed_moves_the_kpi():
    assert shift("rich_feed")[KPI] > 6


def test_fouling_moves_the_process_but_not_the_kpi():
    moved = np.abs(shift("fouling"))
    assert moved[KPI] < 0.2
    assert moved.max() > 3


def test_batches_pass_through_their_phases_at_their_own_pace():
    samples = plant.batches(8)
    ids = np.array(samples.batches)
    lengths = [(ids == batch).sum() for batch in dict.fromkeys(samples.batches)]
    assert len(set(lengths)) > 3
    assert np.array_equal(np.flatnonzero(samples.ends) + 1, np.cumsum(lengths))
    assert list(dict.fromkeys(samples.phases[: lengths[0]])) == ["charge", "heat", "react", "cool"]
    assert (np.diff(samples.times) > 0).all()


def test_lost_cooling_spoils_the_batch():
    good = plant.final_quality(plant.batches(5))
    spoilt = plant.final_quality(plant.batches(5, fault="cooling_loss"))
    for batch, viscosity in good.items():
        assert spoilt[batch] == pytest.approx(0.9 * viscosity, rel=0.04)
