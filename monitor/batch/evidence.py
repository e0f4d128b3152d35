"""The layout of the rows of floats in which a batch model keeps its state and its notes."""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from monitor.arrays import Floats, Ints


class Evidence(NamedTuple):
    """Notes on m samples, from which forecasts and diagnoses are made on request."""

    position: Ints  # (m,)
    reached: Ints  # (m,) negative in a batch that was joined midway, which has no forecast
    severity: Floats  # (m,)
    forecast: Floats  # (m, A + qualities)
    latent: Floats  # (m, A)
    lost: Floats  # (m, A)
    residual: Floats  # (m, J)
    blame: Floats  # (m, J)
    since: Floats  # (m, J)
    seen: Floats  # (m, A A) for the isotropic forecast, else (m, 0)

    def packed(self) -> Floats:
        return np.column_stack(self)

    @classmethod
    def unpack(cls, rows: Floats, components: int, qualities: int, tags: int) -> "Evidence":
        sizes = [3, components + qualities, components, components, tags, tags, tags]
        places, *parts = np.split(rows, np.cumsum(sizes), axis=1)
        position, reached = np.nan_to_num(places[:, :2], nan=-1).T.astype(np.int64)
        return cls(position, reached, places[:, 2], *parts)


def side_by_side(parts: Mapping[str, Floats]) -> dict[str, slice]:
    """The columns that each part takes when all are joined into one row."""
    edges = pairwise(accumulate(map(len, parts.values()), initial=0))
    return {name: slice(*edge) for name, edge in zip(parts, edges, strict=True)}
