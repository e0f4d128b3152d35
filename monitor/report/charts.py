"""The flat charts, shared by the status page and the reports."""

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.batch.model import BatchModel
from monitor.batch.outlook import Band
from monitor.continuous.model import ContinuousModel
from monitor.engine.result import Result
from monitor.engine.views import Trend
from monitor.report import words
from monitor.report.plotting import (
    AMBER,
    FAINT,
    FORECAST_BAND,
    INK,
    MUTED,
    RED,
    Chart,
    Spec,
    band,
    dots,
    figure,
    line,
    moments,
    numbers,
    peaks,
    plain,
    titled,
)
from monitor.scoring import HeldOut, Model, Verdict

_TRAJECTORY_POINTS = 250
_TIME: Spec = {"type": "date"}
_LOG: Spec = {"type": "log", "minorloglabels": "complete", "nticks": 5}
_MARKS = {
    Verdict.kpi_unrelated: (AMBER, "triangle-up"),
    Verdict.kpi_related: (RED, "diamond"),
    Verdict.abnormal: (RED, "diamond"),
}


def trend_of(result: Result) -> Trend:
    """The admitted samples of a result, in input order."""
    model, scores, order = result.route.model, result.scores, np.argsort(result.rows)
    rows = result.rows[order]
    unscored = (scores.verdict[order] == Verdict.unscored)[:, None]
    values, limits, outputs = (
        np.where(unscored, np.nan, column[order])
        for column in (scores.values, scores.limits, scores.outputs)
    )
    kpis = result.samples.select(model.kpis).values[rows]
    return Trend(result.samples.times[rows], scores.verdict[order], values, limits, outputs, kpis)


def control_charts(model: Model, trend: Trend) -> list[Chart]:
    """Each statistic against its limit."""
    return [
        _control_chart(name, trend.times, trend.values[:, i], trend.limits[:, i], trend.verdict)
        for i, name in enumerate(model.statistics)
    ]


def _control_chart(name: str, times: Ints, values: Floats, limits: Floats, verdict: Ints) -> Chart:
    title = words.statistic(name)
    if np.isnan(values).all():
        return Chart(title, {}, "Not given for these samples")
    with np.errstate(all="ignore"):
        rows = peaks(values / limits)
    x, values, limits, verdict = moments(times[rows]), values[rows], limits[rows], verdict[rows]
    # A value near zero would take up most of a logarithmic axis, and says nothing.
    shown = np.maximum(values, limits / 1000)
    trace = dots if np.isnan(values).mean() > 0.5 else line
    hover = {"customdata": numbers(values), "hovertemplate": "%{customdata:.4~g}"}
    traces = [
        line("limit", x, limits, MUTED, dash="dash", width=1) | {"connectgaps": True},
        trace("value", x, shown, MUTED) | hover,
    ]
    for kind, (colour, symbol) in _MARKS.items():
        over = np.flatnonzero((verdict == kind) & (values > limits))
        marks = dots("over", [x[row] for row in over], shown[over], colour, symbol=symbol, size=5)
        traces.append(marks | {"hoverinfo": "skip"})
    return Chart(title, figure(traces, _TIME, _LOG))


def kpi_charts(model: ContinuousModel, trend: Trend) -> list[Chart]:
    """Each KPI's prediction with its interval, its readings, and the bounds that matter."""
    charts = []
    for index, (kpi, bounds) in enumerate(zip(model.kpis, model.kpi_bounds, strict=True)):
        mean, low, high = (
            trend.outputs[:, model.outputs.index(f"predicted_{kpi}{suffix}")]
            for suffix in ("", "_low", "_high")
        )
        known = mean[np.isfinite(mean)]
        rows = peaks(abs(mean - (np.median(known) if len(known) else 0)))
        read = np.flatnonzero(np.isfinite(trend.kpis[:, index]))
        read = read[peaks(np.zeros(len(read)))]
        x = moments(trend.times[rows])
        traces = [
            band("interval", x, low[rows], high[rows]),
            line("predicted", x, mean[rows]),
            dots(
                "reading",
                moments(trend.times[read]),
                trend.kpis[read, index],
                MUTED,
                symbol="circle-open",
                size=5,
            ),
        ]
        for number, bound in enumerate(bounds[np.isfinite(bounds)]):
            edge = line("bounds", x, np.full(len(x), bound), MUTED, dash="dash", width=1)
            traces.append(edge | {"showlegend": number == 0})
        charts.append(Chart(kpi, figure(traces, _TIME, {}, showlegend=True)))
    return charts


def estimate_chart(title: str, times: Ints, mean: Floats, low: Floats, high: Floats) -> Chart:
    """How the forecast of a final quality has developed."""
    rows = peaks(np.zeros(len(times)))
    x = moments(times[rows])
    traces = [band("interval", x, low[rows], high[rows]), line("forecast", x, mean[rows])]
    return Chart(title, figure(traces, _TIME, {}))


def chance_chart(times: Ints, chance: Floats) -> Chart:
    rows = peaks(-chance)
    trace = line("chance", moments(times[rows]), chance[rows]) | {"yhoverformat": ".0%"}
    axis = {"range": [-0.04, 1.04], "tickformat": ".0%"}
    return Chart("Chance of ending in control", figure([trace], _TIME, axis))


def tag_chart(
    model: BatchModel,
    tag: str,
    normal: Band,
    positions: Floats | None = None,
    readings: Floats | None = None,
    ahead: Band | None = None,
    *,
    blamed: bool = False,
) -> Chart:
    """A tag's normal band by progress, and a batch's readings and forecast if they are given."""
    column, length = model.tags.index(tag), len(normal.mean)
    rows = np.union1d(peaks(np.zeros(length), _TRAJECTORY_POINTS), [length - 1])
    x = numbers((rows + 1) / length)
    traces = [
        band("normal band", x, normal.low[rows, column], normal.high[rows, column]),
        line("normal", x, normal.mean[rows, column], FAINT, width=1),
    ]
    if ahead is not None:
        traces += [
            band("band", x, ahead.low[rows, column], ahead.high[rows, column], FORECAST_BAND),
            line("forecast", x, ahead.mean[rows, column], dash="dot"),
        ]
    if positions is not None and readings is not None:
        values = numbers(readings[:, column])
        expected = np.interp(positions, np.arange(length), normal.mean[:, column])
        rows = peaks(abs(values - expected), _TRAJECTORY_POINTS)
        x = numbers((positions[rows] + 1) / length)
        traces.append(line("reading", x, values[rows], RED if blamed else INK))
    progress = {"tickformat": ".0%", "range": [0, 1]}
    return Chart(tag, figure(traces, progress, {}), "● Behind the alarm" if blamed else "")


def explained_chart(explained: Floats) -> Chart:
    x = numbers(np.arange(len(explained)) + 1)
    bars = {"type": "bar", "name": "each", "x": x, "y": numbers(explained)}
    traces = [
        bars | {"marker": {"color": FAINT}},
        line("together", x, np.cumsum(explained)) | {"mode": "lines+markers"},
    ]
    percent = {"tickformat": ".0%", "hoverformat": ".1%", "rangemode": "tozero"}
    components = titled("Component", dtick=-(-len(x) // 15))
    return Chart("Explained variance", figure(traces, components, percent, showlegend=True))


def held_out_chart(held_out: HeldOut, *, batches: bool) -> Chart:
    """Training data as judged by models that had not seen it. Above 1 is a false alarm."""
    severity, what = held_out.severity, "batches" if batches else "samples"
    rows = peaks(severity)
    x, shown = numbers(rows + 1), severity[rows]
    labels = {"text": [plain(held_out.labels[row]) for row in rows]}
    labels["hovertemplate"] = "%{text}: %{y:.3~g} times the limit<extra></extra>"
    traces = [
        line("limit", [0, len(severity) + 1], [1, 1], MUTED, dash="dash", width=1),
        dots("within", x, np.where(shown <= 1, shown, np.nan), MUTED, size=7 if batches else 3),
        dots("over", x, np.where(shown > 1, shown, np.nan), AMBER, symbol="triangle-up", size=9),
    ]
    traces[1:] = [trace | labels for trace in traces[1:]]
    height = titled("Times the limit", rangemode="tozero")
    if np.any(severity > 10):
        height |= _LOG
    return Chart(
        "Held-out false alarms",
        figure(traces, titled(f"Training {what}, in order"), height, hovermode="closest"),
        f"{np.sum(severity > 1):,} of {np.sum(~np.isnan(severity)):,} {what} are over the limit",
    )
