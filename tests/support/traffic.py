"""What a small site sends, and the events that `monitor score` finds in it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from monitor.cli.main import main
from monitor.demo import plant
from monitor.formats.messages import encode_samples
from monitor.samples import Samples
from tests.support.plant import write_csv


def keyed(*streams: Samples) -> list[tuple[bytes, bytes]]:
    """Native messages, keyed by unit, with the streams interleaved by time."""
    timed = [
        (time, unit.encode(), message)
        for samples in streams
        for time, unit, message in zip(
            samples.times.tolist(), samples.units, encode_samples(samples), strict=True
        )
    ]
    return [(key, message) for _, key, message in sorted(timed, key=lambda item: item[0])]


def scored(model: Path, recordings: list[Path], folder: Path) -> tuple[list[dict], list[dict]]:
    """The alarms and the batch summaries of `monitor score`."""
    alarms, summaries = folder / "alarms.jsonl", folder / "summaries.jsonl"
    outputs = ["-o", folder / "scores.csv", "--alarms", alarms, "--summaries", summaries]
    assert main([str(word) for word in ["score", model, *recordings, *outputs]]) == 0
    return tuple(
        [json.loads(line) for line in file.read_text().splitlines()] for file in (alarms, summaries)
    )


def assert_same(published: list[dict], expected: list[dict]) -> None:
    """Each unit has the same events in the same order. Block sizes change a number's rounding."""
    published, expected = (
        sorted(events, key=lambda e: e["unit"]) for events in (published, expected)
    )
    outline = [
        [(e["unit"], e["time"], e.get("state")) for e in side] for side in (published, expected)
    ]
    assert outline[0] == outline[1]
    assert published == _roughly(expected)


def _roughly(value):
    if isinstance(value, dict):
        return {key: _roughly(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_roughly(item) for item in value]
    return pytest.approx(value, rel=1e-4, abs=1e-6) if isinstance(value, float) else value


@dataclass(frozen=True)
class Traffic:
    models: dict[str, Path]  # by unit pattern
    records: list[tuple[bytes, bytes]]
    alarms: list[dict]
    summaries: list[dict]

    def parts(self, count: int) -> list[list[tuple[bytes, bytes]]]:
        size = -(-len(self.records) // count)
        return [self.records[start : start + size] for start in range(0, len(self.records), size)]

    def assert_published(self, site) -> None:
        assert_same(site.broker.messages(site.alarms), self.alarms)
        assert_same(site.broker.messages(f"{site.alarms}.batches"), self.summaries)


def episodes(unit: str, seed: int, count: int = 8) -> Samples:
    """A continuous unit that has a fault in each hundred samples, and recovers."""
    return Samples.join(
        [
            plant.continuous(
                100,
                seed=100 * seed + n,
                fault=("fouling", "rich_feed")[(n + seed) % 2],
                onset=10 + 5 * seed,
                until=30 + 5 * seed,
                unit=unit,
                start=plant.START + 100 * n * plant.PERIOD,
            )
            for n in range(count)
        ]
    )


def campaign(unit: str, seed: int, count: int = 8) -> Samples:
    """A batch unit on which every second batch goes wrong. The next id ends a batch."""
    parts, start = [], plant.START
    for n in range(count):
        fault = "cooling_loss" if n % 2 else None
        options = {"onset": 30, "unit": unit, "start": start, "first_id": n + 1}
        parts.append(plant.batches(1, seed=100 * seed + n, fault=fault, **options))
        start = int(parts[-1].times[-1]) + plant.TURNAROUND * plant.PERIOD
    return replace(Samples.join(parts), ends=None)


@pytest.fixture(scope="session")
def traffic(continuous_model_file, batch_model_file, tmp_path_factory) -> Traffic:
    """Eight continuous units and four batch units, with alarms from start to end."""
    folder = tmp_path_factory.mktemp("traffic")
    models = {"cstr-*": continuous_model_file, "reactor-*": batch_model_file}
    kinds = [
        [episodes(f"cstr-{seed}", seed) for seed in range(1, 9)],
        [campaign(f"reactor-{seed}", seed) for seed in range(1, 5)],
    ]
    alarms, summaries = [], []
    for model, streams in zip(models.values(), kinds, strict=True):
        files = [write_csv(samples, folder / f"{samples.units[0]}.csv") for samples in streams]
        found = scored(model, files, folder)
        alarms += found[0]
        summaries += found[1]
    assert len(alarms) > 60 and len(summaries) >= 28
    return Traffic(models, keyed(*kinds[0], *kinds[1]), alarms, summaries)
