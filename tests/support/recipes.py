"""Batch processes drawn at random, and a way to run batches through a model."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from monitor.batch.fit import BatchOptions, fit_batch
from monitor.batch.model import BatchModel
from monitor.samples import History, Samples
from monitor.scoring import Inputs, Verdict
from monitor.stats.runs import Runs
from monitor.times import MINUTE


@dataclass(frozen=True)
class Recipe:
    """Three stages of ramps, waves and steps. Tag 0 rises steadily; the last tag is mostly noise.

    Three traits of each batch bend its trajectories, and the noise is correlated in time.
    """

    seed: int = 0
    length: int = 90
    tags: int = 6
    unevenness: float = 0.0  # the relative spread of each stage's duration
    heavy_tails: bool = False

    def batches(self, count: int, seed: int) -> list[np.ndarray]:
        return [values for values, _, _ in self.draw(count, seed)]

    def draw(self, count: int, seed: int):
        """Readings, phases and traits of each batch."""
        design = np.random.default_rng(self.seed)
        slopes, steps, waves = design.normal(size=(3, 3, self.tags))
        steps *= design.random((3, self.tags)) < 0.4
        slopes[:, 0], steps[:, 0], waves[:, 0] = 1, 0, 0
        slopes[:, -1] = steps[:, -1] = waves[:, -1] = 0
        bends = design.normal(size=(3, 2, self.tags)) * 0.04
        bends[:, :, [0, -1]] *= 0.2
        memory = design.uniform(0, 0.9, self.tags)
        memory[-1] = 0
        units, zeros = 10 ** design.uniform(-2, 3, self.tags), design.normal(size=self.tags) * 5

        rng = np.random.default_rng([self.seed, seed])
        for _ in range(count):
            lengths = np.rint(self.length / 3 * np.exp(self.unevenness * rng.normal(size=3)))
            done = np.concatenate([stage + np.arange(n) / n for stage, n in enumerate(lengths)])
            within = np.clip(done[:, None] - np.arange(3), 0, 1)
            values = within @ slopes + (within > 0) @ steps + 0.3 * np.sin(np.pi * within) @ waves
            traits = rng.normal(size=3)
            for order, (trait, bend) in enumerate(zip(traits, bends, strict=True), start=1):
                values += trait * (bend[0] + np.outer(np.sin(order * done), bend[1]))
            noise = rng.standard_t(4 if self.heavy_tails else 1000, values.shape)
            for row in range(1, len(noise)):
                noise[row] = memory * noise[row - 1] + np.sqrt(1 - memory**2) * noise[row]
            phases = [("fill", "react", "drain")[int(stage)] for stage in done]
            yield (values + 0.03 * noise + zeros) * units, phases, traits


def history(batches, phases=None) -> History:
    """Batches b0, b1, ... of tags t0, t1, ... A row that is all infinite is left out, as a gap."""
    values = np.concatenate(batches)
    samples = Samples(
        tags=tuple(f"t{tag}" for tag in range(values.shape[1])),
        units=["reactor"] * len(values),
        times=np.arange(len(values)) * MINUTE,
        values=values,
        batches=[f"b{number}" for number, batch in enumerate(batches) for _ in batch],
        phases=phases and [phase for batch in phases for phase in batch],
    )
    return History(samples.take(np.flatnonzero(~np.isinf(values).all(axis=1))), MINUTE, True)


def fit(batches, phases=None, **options):
    return fit_batch(history(batches, phases), BatchOptions(**options))


def inputs(batches, phases=None, unannounced=False) -> Inputs:
    recorded = history(batches, phases)
    steps, samples = recorded.steps(), recorded.samples
    runs = Runs.starting(np.isinf(steps))
    return Inputs(runs, samples.values, steps, samples.phases, np.full(len(runs), unannounced))


def score(model, batches, phases=None, unannounced=False):
    block = inputs(batches, phases, unannounced)
    return model.score(block, np.tile(model.fresh_state(), (len(batches), 1)))


def first_alarms(model, batches, phases=None, unannounced=False) -> np.ndarray:
    """The row at which each batch first alarms, or infinity."""
    runs = inputs(batches).runs
    abnormal = score(model, batches, phases, unannounced).verdict == Verdict.abnormal
    raised = runs.count(abnormal, ~abnormal, np.zeros(len(runs), dtype=int)) >= model.on_delay
    return np.minimum.reduceat(np.where(raised, runs.rank, np.inf), runs.first)


def alarming(*arguments, **options) -> float:
    """The share of the batches that ever alarm."""
    return float(np.isfinite(first_alarms(*arguments, **options)).mean())


@dataclass(frozen=True)
class Case:
    """A model of 40 batches, and 100 good ones that it has not seen."""

    model: BatchModel
    unseen: list[np.ndarray]
    phases: list[list[str]] | None
    traits: np.ndarray


@cache
def case(kind: str) -> Case:
    """Batches that keep the `clock`, or are aligned by `warp`, `phase` or `indicator`."""
    recipe = Recipe(seed=1, unevenness=0.0 if kind == "clock" else 0.12)
    batches, phases, traits = map(list, zip(*recipe.draw(140, seed=0), strict=True))
    phases = phases if kind == "phase" else None
    quality = {"yield": {f"b{number}": 80 + 2 * traits[number][0] for number in range(40)}}
    indicator = "t0" if kind == "indicator" else None
    model = fit(batches[:40], phases and phases[:40], indicator=indicator, quality=quality)
    return Case(model, batches[40:], phases and phases[40:], np.array(traits[40:]))


@pytest.fixture(params=["clock", "warp", "phase", "indicator"])
def each_alignment(request) -> Case:
    return case(request.param)


def output(model, scores, name: str) -> np.ndarray:
    return scores.outputs[:, model.outputs.index(name)]


def offset(model, batch, tag: int, spreads: float, start: int) -> np.ndarray:
    """A copy of a batch with one sensor off by some of its usual batch-to-batch spreads."""
    faulty = batch.copy()
    faulty[start:, tag] += spreads * np.median(model.projection.scale[:, tag])
    return faulty
