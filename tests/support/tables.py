"""Small recordings written in a test, and what is read from them."""

import math

import pytest

from monitor.formats.recordings import ReadOptions, Recordings
from monitor.samples import Samples
from monitor.times import iso


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content: str | bytes, name: str = "plant.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def read(*paths, tags=None, kpis=(), batch=False, **options) -> Samples:
    recordings = Recordings(paths, ReadOptions(**options), tags=tags, kpis=kpis, batch=batch)
    return Samples.join(list(recordings))


def times(samples: Samples) -> list[str]:
    return [iso(time) for time in samples.times]


def cells(samples: Samples) -> list[list[float | None]]:
    return [[None if math.isnan(v) else v for v in row] for row in samples.values.tolist()]


def told(sections) -> str:
    """All that a summary says."""
    return "\n".join(
        line
        for section in sections
        for line in (*map(" ".join, section.rows), *section.notes, *section.warnings)
    )
