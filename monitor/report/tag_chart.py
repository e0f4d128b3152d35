"""One tag of a batch along its normal trajectory."""

from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats
from monitor.batch.outlook import Band
from monitor.report.plotting import (
    FORECAST_BAND,
    INK,
    MUTED,
    RED,
    Chart,
    band,
    figure,
    line,
    numbers,
    peaks,
    spaced,
)

_MOST_POINTS = 250


@dataclass(frozen=True)
class Trajectories:
    """All tags of a model, with a batch's readings and forecast where there is one."""

    tags: tuple[str, ...]
    normal: Band
    positions: Floats | None = None  # (n,) rows of the normal trajectory
    readings: Floats | None = None  # (n, tags)
    ahead: Band | None = None

    def chart(self, tag: str, *, blamed: bool = False, relative: bool = False) -> Chart:
        """`relative` takes the normal course away, which can dwarf the band and what leaves it."""
        column, length = self.tags.index(tag), len(self.normal.mean)
        last, usual = max(1, length - 1), self.normal.mean[:, column]
        rows = spaced(length, _MOST_POINTS)
        x = numbers(rows / last)

        def parts(whole: Band) -> list[Floats]:
            return [part[rows, column] - relative * usual[rows] for part in whole]

        mean, low, high = parts(self.normal)
        traces = [band("normal band", x, low, high), line("normal", x, mean, MUTED, width=0.8)]
        if self.ahead is not None:
            mean, low, high = parts(self.ahead)
            traces.append(band("forecast band", x, low, high, FORECAST_BAND))
            traces.append(line("forecast", x, mean, dash="dot"))
        if self.positions is not None and self.readings is not None:
            values = numbers(self.readings[:, column])
            offsets = values - np.interp(self.positions, np.arange(length), usual)
            rows = peaks(abs(offsets), _MOST_POINTS)
            x, y = numbers(self.positions[rows] / last), (offsets if relative else values)[rows]
            traces.append(line("reading", x, y, RED if blamed else INK))
        progress = {"tickformat": ".0%", "range": [0, 1], "tickvals": [0, 0.25, 0.5, 0.75, 1]}
        return Chart(tag, figure(traces, progress, {}), "● Look here" if blamed else "")
