"""Small synthetic continuous processes, and short ways to fit and score arrays.

Columns are named x0, x1, ..., and the last column of each process is its KPI.
"""

import numpy as np
import pytest
from scipy.signal import lfilter

from monitor.continuous.fit import ContinuousOptions, fit_continuous
from monitor.samples import History, Samples
from monitor.scoring import Inputs, Verdict
from monitor.stats.runs import Runs
from monitor.times import MINUTE

NOISE = 0.3  # of each tag of `linear`


def autoregressive(rng, rows, columns, memory=0.9):
    """Independent series of unit variance."""
    shocks = rng.standard_normal((rows + 300, columns))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)[300:]


def linear(rng, rows, tags=10, memory=0.9, noise=None):
    """Tags driven by three hidden causes, two of which drive the KPI."""
    loadings = rng.standard_normal((3, tags))
    causes = autoregressive(rng, rows, 3, memory)
    errors = NOISE * (noise or rng.standard_normal)((rows, tags))
    kpi = causes[:, 0] + 0.5 * causes[:, 2] + 0.15 * rng.standard_normal(rows)
    return 50 + np.column_stack([causes @ loadings + errors, kpi])


def ring(rng, rows, radii=(1.0,)):
    """A circle and a parabola. Radii of mean square 1 leave every mean and covariance alone."""
    angle, along = rng.uniform(0, 2 * np.pi, rows), rng.uniform(-1, 1, rows)
    radius = rng.choice(radii, rows)
    tags = [radius * np.cos(angle), radius * np.sin(angle), along, along**2]
    return np.column_stack([*tags, along * np.sin(angle)]) + rng.normal(0, 0.02, (rows, 5))


def names(values):
    return tuple(f"x{column}" for column in range(values.shape[1]))


def history_of(values, *, regular=True, units=None, times=None):
    times = MINUTE * np.arange(len(values)) if times is None else times
    samples = Samples(names(values), units or ["unit"] * len(values), times, values)
    return History(samples, MINUTE if regular else None, regular)


def fit(values, *, kpis=1, regular=True, **options):
    chosen = names(values)[values.shape[1] - kpis :]
    history = history_of(values, regular=regular)
    return fit_continuous(history, ContinuousOptions(kpis=chosen, **options))


def score(model, values, steps=None):
    """One unit from a fresh state."""
    values = history_of(values).samples.select(model.tags).values
    steps = np.ones(len(values)) if steps is None else steps
    return model.score(
        Inputs(Runs(np.array([len(values)])), values, steps), model.fresh_state()[None]
    )


def flagged(model, values):
    return score(model, values).verdict > Verdict.normal


def changed(values, rows, columns, *, by=0.0, to=None):
    result = values.copy()
    result[rows, columns] = result[rows, columns] + by if to is None else to
    return result


def told(model):
    """All the text of the model's summary."""
    parts = [[*map(" ".join, s.rows), *s.notes, *s.warnings] for s in model.summary()]
    return "\n".join(line for part in parts for line in part)


@pytest.fixture(scope="session")
def linear_process():
    """A model fitted on 1,000 rows of `linear`, and the 3,000 rows that follow."""
    values = linear(np.random.default_rng(1), 4000)
    return fit(values[:1000]), values[1000:]


@pytest.fixture(scope="session")
def ring_model():
    return fit(ring(np.random.default_rng(2), 800))
