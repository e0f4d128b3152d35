"""The look of every chart. A figure is plain data for plotly.js, which draws it in the browser."""

import html
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from monitor.arrays import Floats, Ints

Spec = dict[str, Any]

# Everything is grey but alarms. static/style.css has the same colours.
INK, MUTED, FAINT, GRID = "#26323d", "#66727e", "#aab3bc", "#e9ecef"
RED, AMBER = "#c22525", "#c77700"
NORMAL_BAND, FORECAST_BAND = "rgba(102,114,126,0.16)", "rgba(38,50,61,0.3)"

MOST_POINTS = 500  # in one line; about one for each pixel
LARGEST = 1e30  # plotly.js cannot lay out an axis that reaches the end of the floats


@dataclass(frozen=True)
class Chart:
    title: str
    figure: Spec
    note: str = ""


def figure(traces: list[Spec], x: Spec, y: Spec, **layout: Any) -> Spec:
    axis = {"gridcolor": GRID, "zeroline": False, "automargin": True, "exponentformat": "power"}
    return {
        "data": traces,
        "layout": {
            "xaxis": axis | {"showgrid": False, "linecolor": FAINT} | x,
            "yaxis": axis | {"ticklabelstandoff": 4} | y,
            "font": {"family": "system-ui, sans-serif", "size": 11, "color": MUTED},
            "margin": {"l": 48, "r": 20, "t": 8, "b": 28},
            "showlegend": False,
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "hovermode": "x unified",
            "uirevision": "kept",  # zoom and rotation survive a live update
            **layout,
        },
    }


def plain(text: str) -> str:
    """A user's text for a figure, where plotly.js would follow its tags and links."""
    return html.escape(text, quote=False)


def titled(title: str, **axis: Any) -> Spec:
    return {"title": {"text": title, "standoff": 6}, **axis}


def numbers(values: ArrayLike) -> Floats:
    return np.ascontiguousarray(np.clip(np.asarray(values, dtype=float), -LARGEST, LARGEST))


def moments(times: Ints) -> list[str]:
    """Times for a date axis. As numbers, they would be moved into the browser's zone."""
    return list(map(str, np.datetime_as_string(times.astype("datetime64[us]"), unit="auto")))


def line(name: str, x: Any, y: ArrayLike, colour: str = INK, **style: Any) -> Spec:
    return {
        "name": name,
        "x": x,
        "y": numbers(y),
        "mode": "lines",
        "line": {"color": colour, "width": 1.5, **style},
        "yhoverformat": ".5~g",
    }


def dots(name: str, x: Any, y: ArrayLike, colour: str = INK, **style: Any) -> Spec:
    marker = {"color": colour, "size": 4, **style}
    return line(name, x, y) | {"mode": "markers", "marker": marker}


def band(name: str, x: Any, low: Floats, high: Floats, colour: str = NORMAL_BAND) -> Spec:
    """One closed outline for each stretch without a gap, so that no gap is filled in."""
    known = np.flatnonzero(np.isfinite(low) & np.isfinite(high))
    outline_x: list[Any] = []
    outline_y: list[float] = []
    for rows in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
        edge = np.asarray(x)[rows].tolist()
        outline_x += [*edge, *edge[::-1], None]
        outline_y += [*low[rows], *high[rows][::-1], np.nan]
    shape = {"fill": "toself", "fillcolor": colour, "hoverinfo": "skip"}
    return line(name, outline_x, outline_y, width=0) | shape


def peaks(height: Floats, most: int = MOST_POINTS) -> Ints:
    """At most `most` rows: the highest of each stretch, so that thinning hides no excursion."""
    size = max(1, -(-len(height) // most))
    padded = np.full(-(-len(height) // size) * size, -np.inf)
    padded[: len(height)] = np.where(np.isnan(height), -np.inf, height)
    rows: Ints = np.arange(0, len(padded), size) + padded.reshape(-1, size).argmax(axis=1)
    return rows


def spaced(count: int, most: int = MOST_POINTS) -> Ints:
    """At most `most` rows, evenly spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)
