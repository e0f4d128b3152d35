"""Models of the simulated plant, fitted once for the whole suite."""

import csv
from pathlib import Path

import numpy as np
import pytest

from monitor.demo import plant
from monitor.samples import History, Samples
from monitor.times import iso


def history(samples: Samples) -> History:
    return History(samples, plant.PERIOD, regular=True)


def write_csv(samples: Samples, path: Path, *, label: str | None = None) -> Path:
    """A clean wide recording. `label` names a column for the fault labels."""
    columns = {
        "time": [iso(time) for time in samples.times],
        "unit": samples.units,
        "batch": samples.batches,
        "phase": samples.phases,
        label: samples.labels,
    }
    columns = {name: column for name, column in columns.items() if name and column is not None}
    for tag, values in zip(samples.tags, samples.values.T, strict=True):
        columns[tag] = np.where(np.isnan(values), None, values).tolist()
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def _saved(fitted, path: Path) -> Path:
    from monitor.formats.model_file import save_model

    save_model(fitted, path)
    return path


@pytest.fixture(scope="session")
def continuous_fitted():
    """Fitted on `plant.continuous(1500, seed=0)`, with `plant.KPI`."""
    from monitor.continuous.fit import ContinuousOptions, fit_continuous
    from monitor.engine.fitted import Fitted

    normal = history(plant.continuous(1500))
    return Fitted.of(fit_continuous(normal, ContinuousOptions(kpis=(plant.KPI,))), normal)


@pytest.fixture(scope="session")
def batch_fitted():
    """Fitted on `plant.batches(40, seed=0)`, aligned by phase."""
    from monitor.batch.fit import BatchOptions, fit_batch
    from monitor.engine.fitted import Fitted

    good = history(plant.batches(40))
    return Fitted.of(fit_batch(good, BatchOptions()), good)


@pytest.fixture(scope="session")
def continuous_model_file(continuous_fitted, tmp_path_factory) -> Path:
    return _saved(continuous_fitted, tmp_path_factory.mktemp("models") / "cstr.model")


@pytest.fixture(scope="session")
def batch_model_file(batch_fitted, tmp_path_factory) -> Path:
    return _saved(batch_fitted, tmp_path_factory.mktemp("models") / "reactor.model")
