"""The laboratory's final results: a row for each batch and a column for each quality."""

from pathlib import Path

import numpy as np

from monitor.errors import InputError
from monitor.formats.recordings import ReadOptions, read_keyed

_LARGEST = 1e30


def read_quality(path: Path, options: ReadOptions) -> dict[str, dict[str, float]]:
    """Results by quality and then by batch id. A batch that was tested twice gets the mean."""
    ids, names, values = read_keyed(path, options)
    if not names:
        raise InputError(f"{path}: holds no numbers; give a column of results for each quality")
    quality = {}
    for name, column in zip(names, values.T, strict=True):
        tests: dict[str, list[float]] = {}
        for row in np.flatnonzero(~np.isnan(column)):
            if abs(column[row]) > _LARGEST:
                raise InputError(
                    f"{path}: {name} of batch {ids[row]} is {column[row]:g}, which is no real "
                    "result; leave the cell empty"
                )
            tests.setdefault(ids[row], []).append(column[row])
        quality[name] = {batch: float(np.mean(results)) for batch, results in tests.items()}
    return quality
