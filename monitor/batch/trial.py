"""Every training batch, run as if live through an alignment and a PCA that never saw it."""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.batch.alignment import Clock, Warp
from monitor.batch.decomposition import (
    MAX_CHOSEN,
    Decomposition,
    choose_components,
    decompose,
    spread_floor,
    unfold,
)
from monitor.batch.fit_warp import Lessons
from monitor.batch.projection import Projection
from monitor.batch.training import Batches
from monitor.errors import InputError
from monitor.stats.pca import nearest_rotation
from monitor.stats.scans import running_peak


@dataclass(frozen=True)
class Trial:
    """The model of all I batches, and what the models of the folds made of their n rows."""

    batches: Batches
    alignment: Clock | Warp
    projection: Projection
    spectrum: Floats
    cells: Floats  # (I, K, J) the aligned readings
    floor: Floats  # (K, J) the least spread of each tag
    folds: list[tuple[Ints, Projection]]  # the batches held out, and the model without them
    position: Ints  # (n,)
    reached: Ints  # (n,)
    arrivals: Ints  # (I, K) the row at which each batch reached each position
    # As in `Projected`, with scores on the full model's axes.
    deviation: Floats
    residual: Floats
    forecast: Floats
    latent: Floats


def run_trial(
    batches: Batches,
    aligner: Clock | Lessons,
    components: int | None,
    exact: bool,
    qualities: Floats,
) -> Trial:
    # Neighbouring batches share raw materials and weather, so they are held out together.
    count = min(len(batches), 20 if batches.values.size < 1_000_000 else 10)
    folds = np.array_split(np.arange(len(batches)), count)
    parts = [batches.take(fold) for fold in folds]
    alignment = aligner if isinstance(aligner, Clock) else aligner.warp()
    places = [
        _locate(aligner if isinstance(aligner, Clock) else aligner.warp(without=fold), part)
        for fold, part in zip(folds, parts, strict=True)
    ]
    position = np.concatenate(places)
    peaks = running_peak(batches.runs, position[:, None].astype(float), np.zeros((len(batches), 1)))
    reached = peaks[:, 0].astype(np.int64)
    cells = unfold(batches, position, reached, alignment.positions)
    floor = spread_floor(batches.values, cells)

    most = components or min(MAX_CHOSEN, max(len(batches) // 4, 1))
    whole = decompose(cells, floor, exact, most, qualities)
    most = _supported(whole, components, len(batches) - len(folds[0]))
    fits = [
        decompose(np.delete(cells, fold, 0), floor, exact, most, np.delete(qualities, fold, 0))
        for fold in folds
    ]
    a = components or choose_components(fits, folds, cells)
    projection, models = whole.keep(a), [fit.keep(a) for fit in fits]

    axes = projection.loadings.reshape(-1, a)
    rotations = [nearest_rotation(model.loadings.reshape(-1, a), axes) for model in models]
    results = []
    for model, rotation, part, place in zip(models, rotations, parts, places, strict=True):
        state = np.tile(model.fresh_state(), (len(part), 1))
        result = model.project(part.runs, part.values, place, part.steps, state)
        result.forecast[:, :a] = result.forecast[:, :a] @ rotation
        results.append((result.deviation, result.residual, result.forecast, result.latent))
    deviation, residual, forecast, latent = map(np.concatenate, zip(*results, strict=True))
    return Trial(
        batches=batches,
        alignment=alignment,
        projection=projection,
        spectrum=whole.spectrum,
        cells=cells,
        floor=floor,
        folds=list(zip(folds, models, strict=True)),
        position=position,
        reached=reached,
        arrivals=batches.rows_at(reached, alignment.positions),
        deviation=deviation,
        residual=residual,
        forecast=forecast,
        latent=latent,
    )


def _locate(alignment: Clock | Warp, batches: Batches) -> Ints:
    state = np.tile(alignment.fresh_state(), (len(batches), 1))
    return alignment.locate(batches.inputs(), batches.age, state)[0]


def _supported(whole: Decomposition, asked: int | None, batches_in_fold: int) -> int:
    """The components to try. Some variation must be left over, in every fold, to serve as noise."""
    rank = int((whole.spectrum > 1e-9).sum())
    if rank == 0:
        raise InputError("the batches are all alike, so there is no normal variation to learn")
    most = min(rank, batches_in_fold - 2)
    if asked and asked > most:
        raise InputError(f"--components {asked}: these batches support {most} at most")
    return min(whole.full.components, most)
