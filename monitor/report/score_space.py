"""A batch's forecast against the in-control region, in the space of its leading scores.

Both regions are ellipsoids in all A components: the points t with (t - m)' S^-1 (t - m) <= c. The
shadow of one on the first d axes is the same expression with the leading d x d block of S, and the
same c. So regions that are drawn apart are apart, but those drawn nested may not be.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from monitor.arrays import Floats
from monitor.batch.model import BatchModel
from monitor.report.plotting import (
    FAINT,
    GRID,
    INK,
    MUTED,
    NORMAL_BAND,
    RED,
    Chart,
    Spec,
    dots,
    figure,
    line,
    numbers,
    plain,
    titled,
)

_COVERAGE = 0.95
_IN_CONTROL, _TRAINING, _FORECAST = "In-control region", "Training batches", "Forecast region"
_NAMED = {"hoverinfo": "text"}
_SILENT = {"hoverinfo": "skip"}


@dataclass(frozen=True)
class Forecast:
    path: Floats  # (n, A) the mean, from the start until now
    covariance: Floats  # (A, A) now
    alarmed: bool

    @property
    def shape(self) -> Floats:
        """c S of the 95 % region."""
        return np.asarray(chdtri(len(self.covariance), 1 - _COVERAGE) * self.covariance)

    @property
    def colour(self) -> str:
        return RED if self.alarmed else INK


def score_space(title: str, model: BatchModel, forecast: Forecast | None = None) -> Chart:
    if model.components == 1:
        return Chart(title, _one(model, forecast))
    if model.components == 2:
        return Chart(title, _two(model, forecast))
    note = "Drag to rotate"
    if model.components > 3:
        note += f". The first 3 of {model.components} scores"
    # The flat one is for browsers with no WebGL, which is usual over a remote desktop.
    return Chart(title, _three(model, forecast) | {"flat": _two(model, forecast)}, note)


def outline(centre: Floats, shape: Floats, sphere: Floats) -> Floats:
    """Map points of the unit sphere, (d, ...), onto the shadow of an ellipsoid on d axes."""
    axes = len(sphere)
    lengths, directions = np.linalg.eigh(shape[:axes, :axes])
    stretch = directions * np.sqrt(lengths.clip(0))
    return numbers((np.tensordot(stretch, sphere, 1).T + centre[:axes]).T)


def _in_control(model: BatchModel, sphere: Floats) -> Floats:
    return outline(np.zeros(model.components), np.diag(model.in_control * model.variances), sphere)


def _training(model: BatchModel, y: Floats) -> Spec:
    names = {"text": [plain(batch) for batch in model.training_ids]}
    return dots(_TRAINING, numbers(model.training_scores[:, 0]), y, MUTED) | names | _NAMED


def _layout(traces: list[Spec], y: Spec, **layout: object) -> Spec:
    x = titled("Score 1", showgrid=True)
    return figure(traces, x, y, showlegend=True, hovermode="closest", **layout)


def _one(model: BatchModel, forecast: Forecast | None) -> Spec:
    """Intervals on one axis."""
    ends = np.array([[-1.0, 1.0]])
    region = line(_IN_CONTROL, _in_control(model, ends)[0], [0, 0], NORMAL_BAND, width=90)
    traces = [region | _SILENT, _training(model, np.full(len(model.training_ids), -0.06))]
    if forecast:
        reach = outline(forecast.path[-1], forecast.shape, ends)[0]
        traces.append(line(_FORECAST, reach, [0.06, 0.06], forecast.colour, width=6) | _SILENT)
        traces.append(_end(forecast, forecast.path[-1:, 0], np.array([0.06])))
    return _layout(traces, {"visible": False, "range": [-1, 1], "fixedrange": True})


def _two(model: BatchModel, forecast: Forecast | None) -> Spec:
    angle = np.linspace(0, 2 * np.pi, 73)
    circle = np.array([np.cos(angle), np.sin(angle)])
    filled = {"fill": "toself"} | _SILENT
    x, y = _in_control(model, circle)
    region = line(_IN_CONTROL, x, y, FAINT) | {"fillcolor": NORMAL_BAND}
    traces = [region | filled, _training(model, model.training_scores[:, 1])]
    if forecast:
        x, y = outline(forecast.path[-1], forecast.shape, circle)
        traces.append(line(_FORECAST, x, y, forecast.colour) | filled | {"opacity": 0.7})
        traces += [_path(forecast), _end(forecast, *forecast.path[-1:, :2].T)]
    return _layout(traces, titled("Score 2"))


def _three(model: BatchModel, forecast: Forecast | None) -> Spec:
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 37), np.linspace(0, np.pi, 19))
    sphere = np.array([np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)])

    def solid(trace: Spec, z: Floats) -> Spec:
        return trace | {"type": "scatter3d", "z": numbers(z)}

    scores = model.training_scores
    training = _training(model, scores[:, 1]) | {"marker": {"color": MUTED, "size": 1.8}}
    traces = [
        _surface(_IN_CONTROL, _in_control(model, sphere), FAINT, 0.25),
        solid(training, scores[:, 2]),
    ]
    if forecast:
        mean = forecast.path[-1]
        traces += [
            _surface(_FORECAST, outline(mean, forecast.shape, sphere), forecast.colour, 0.5),
            solid(_path(forecast), forecast.path[:, 2]),
            solid(_end(forecast, mean[:1], mean[1:2], size=4), mean[2:3]),
        ]
    scene: Spec = {
        f"{axis}axis": {"title": {"text": f"Score {number}"}, "gridcolor": GRID, "zeroline": False}
        | {"showspikes": False, "nticks": 6}
        for number, axis in enumerate("xyz", start=1)
    }
    scene |= {
        "aspectmode": "manual",
        "aspectratio": {"x": 1.5, "y": 1.1, "z": 0.85},
        "camera": {"eye": {"x": 1.1, "y": -1.7, "z": 0.62}, "center": {"z": -0.15}},
    }
    return _layout(traces, {}, scene=scene, margin={"l": 0, "r": 0, "t": 0, "b": 0})


def _surface(name: str, points: Floats, colour: str, opacity: float) -> Spec:
    return {
        "type": "surface",
        "name": name,
        **dict(zip("xyz", points, strict=True)),
        "colorscale": [[0, colour], [1, colour]],
        "opacity": opacity,
        "showscale": False,
        "showlegend": True,
        "lighting": {"ambient": 0.7, "diffuse": 0.6, "specular": 0.2},
        "contours": {axis: {"highlight": False} for axis in "xyz"},
    } | _SILENT


def _path(forecast: Forecast) -> Spec:
    x, y = forecast.path[:, :2].T
    return line("Path so far", numbers(x), y, forecast.colour, width=2) | _SILENT


def _end(forecast: Forecast, x: Floats, y: Floats, size: int = 9) -> Spec:
    """The region shrinks to nothing as the batch ends, so its centre is marked."""
    mark = dots("Expected end", numbers(x), y, forecast.colour, symbol="diamond", size=size)
    return mark | {"text": ["Expected end"], "showlegend": False} | _NAMED
