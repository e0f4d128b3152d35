"""A sample that crashed the engine would do so again after every restart, so none may."""

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.demo import plant
from monitor.engine.engine import Engine
from monitor.engine.routes import Routes
from monitor.formats.scores import score_messages
from monitor.formats.words import EARLIEST, LATEST
from monitor.scoring import Verdict
from tests.support.engine import Store, route_of, rows

EXTREMES = [np.nan, 0.0, 5e-324, 1e30, -1e155, 1.7e308, -1.7e308]


@pytest.mark.parametrize("kind", ["continuous", "batch"])
@settings(max_examples=30)
@given(seed=st.integers(0, 10_000), share=st.sampled_from([0.01, 0.1, 0.9]))
def test_no_reading_time_or_name_stops_the_engine(
    continuous_fitted, batch_fitted, kind, seed, share
):
    rng = np.random.default_rng(seed)
    route = route_of(batch_fitted if kind == "batch" else continuous_fitted)
    samples = plant.batches(2, seed=seed) if kind == "batch" else plant.continuous(200, seed=seed)
    odd = rng.random(samples.values.shape) < share
    samples.values[odd] = rng.choice(EXTREMES, odd.sum())
    for row in np.flatnonzero(rng.random(len(samples)) < share / 3):
        samples.times[row] = rng.choice([EARLIEST, LATEST - 1, samples.times[row - 1] + 1])
    for names in filter(None, (samples.batches, samples.phases)):
        for row in np.flatnonzero(rng.random(len(samples)) < share / 3):
            names[row] = rng.choice([None, "\n", "other"])

    engine, store = Engine(Routes([route])), Store()
    for start in range(0, len(samples), 50):
        result = engine.process(route, rows(samples, slice(start, start + 50)))
        assert len(score_messages(result)) == len(result.samples)
        assert all(orjson.loads(orjson.dumps(event))["id"] for event in result.events)
        huge = (abs(result.samples.select(route.model.tags[:5]).values) > 1e20).any(axis=1)
        assert Verdict.normal not in result.verdict[huge]
        store.save(engine)
        engine, _ = store.restored(route)
