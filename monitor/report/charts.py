"""The flat charts, shared by the status page and the reports."""

import numpy as np

from monitor.arrays import Bools, Floats, Ints
from monitor.continuous.model import ContinuousModel
from monitor.engine.result import Result
from monitor.engine.routes import Route
from monitor.engine.views import Trend
from monitor.report import words
from monitor.report.plotting import (
    AMBER,
    FAINT,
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
    spaced,
    titled,
)
from monitor.scoring import HeldOut, Verdict

_TIME: Spec = {"type": "date"}
_LINEAR_UP_TO = 10  # times the limit; above it, normal running would be a flat line
_MARKS = {
    Verdict.normal: (INK, "triangle-up-open"),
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


def control_charts(route: Route, trend: Trend) -> list[Chart]:
    """Each statistic against its limit."""
    # Colour is for alarms, so not for a blip that is too short to raise one.
    abnormal = trend.verdict > Verdict.normal
    stretch = np.cumsum(~abnormal)
    lasting = np.bincount(stretch, weights=abnormal)[stretch] >= route.on_delay
    verdict = np.where(lasting, trend.verdict, Verdict.normal)
    return [
        _control_chart(name, trend.times, trend.values[:, i], trend.limits[:, i], verdict)
        for i, name in enumerate(route.model.statistics)
    ]


def _control_chart(name: str, times: Ints, values: Floats, limits: Floats, verdict: Ints) -> Chart:
    title = words.statistic(name)
    if np.isnan(values).all():
        return Chart(title, {}, "Not given for these samples")
    with np.errstate(all="ignore"):
        ratios = values / limits
    rows = peaks(ratios)
    times, values, limits, verdict = times[rows], values[rows], limits[rows], verdict[rows]
    height = _height(ratios)
    # A value near zero would take up most of a logarithmic axis, and says nothing.
    shown = np.maximum(values, limits / 100) if height.get("type") == "log" else values
    hover = {"customdata": numbers(values), "hovertemplate": "%{customdata:.4~g}"}
    steps = _corners(limits)
    traces = [
        line("limit", moments(times[steps]), limits[steps], MUTED, dash="dash", width=1),
        line("value", moments(times), shown, MUTED) | hover,
    ]

    def mark(where: Bools, colour: str, **style: object) -> None:
        marks = dots("marks", moments(times[where]), shown[where], colour, **style)
        traces.append(marks | {"hoverinfo": "skip"})

    gaps = np.pad(np.isnan(values), 1, constant_values=True)
    mark(gaps[:-2] & ~gaps[1:-1] & gaps[2:], MUTED, size=3)  # a line needs two points in a row
    for kind, (colour, symbol) in _MARKS.items():
        mark((verdict == kind) & (values > limits), colour, symbol=symbol, size=5)
    return Chart(title, figure(traces, _TIME, height), words.meaning(name))


def _corners(limits: Floats) -> Ints:
    """The rows that it takes to draw a limit, which seldom changes."""
    known = np.flatnonzero(np.isfinite(limits))
    changed = np.pad(np.diff(limits[known]) != 0, 1, constant_values=True)
    return known[changed[:-1] | changed[1:]] if len(known) else known


def _height(ratios: Floats) -> Spec:
    """The axis for values that are so many times their limits."""
    highest = np.nanmax(numbers(ratios), initial=0)
    if highest <= _LINEAR_UP_TO:
        return {"rangemode": "tozero"}
    return {"type": "log", "dtick": 1 + int(np.log10(highest) / 4), "tickformat": "~g"}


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
        read = read[spaced(len(read))]
        x, read_at = moments(trend.times[rows]), moments(trend.times[read])
        size = 5 if len(read) < 200 else 2.5
        traces = [
            band("interval", x, low[rows], high[rows]),
            dots("reading", read_at, trend.kpis[read, index], MUTED, size=size, opacity=0.6),
            line("predicted", x, mean[rows]),
        ]
        for number, bound in enumerate(bounds[np.isfinite(bounds)]):
            edge = line("bounds", x[:1] + x[-1:], [bound, bound], MUTED, dash="dash", width=1)
            traces.append(edge | {"showlegend": number == 0})
        charts.append(Chart(kpi, figure(traces, _TIME, {}, showlegend=True), "KPI"))
    return charts


def estimate_chart(title: str, times: Ints, mean: Floats, low: Floats, high: Floats) -> Chart:
    """How the forecast of a final quality has developed."""
    rows = spaced(len(times))
    x = moments(times[rows])
    traces = [band("interval", x, low[rows], high[rows]), line("forecast", x, mean[rows])]
    return Chart(title, figure(traces, _TIME, {}))


def chance_chart(times: Ints, chance: Floats) -> Chart:
    rows = peaks(-chance)
    trace = line("chance", moments(times[rows]), chance[rows]) | {"yhoverformat": ".0%"}
    axis = {"range": [-0.04, 1.04], "tickformat": ".0%"}
    return Chart("Chance of ending in control", figure([trace], _TIME, axis))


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
    labels: Spec = {"text": [plain(held_out.labels[row]) for row in rows]}
    labels["hovertemplate"] = "%{text}: %{y:.3~g} times the limit<extra></extra>"
    traces = [
        line("limit", [0, len(severity) + 1], [1, 1], MUTED, dash="dash", width=1),
        dots("within", x, np.where(shown <= 1, shown, np.nan), MUTED, size=7 if batches else 3),
        dots("over", x, np.where(shown > 1, shown, np.nan), AMBER, symbol="triangle-up", size=9),
    ]
    traces[1:] = [trace | labels for trace in traces[1:]]
    height = titled("Times the limit", **_height(severity))
    return Chart(
        "Held-out false alarms",
        figure(traces, titled(f"Training {what}, in order"), height, hovermode="closest"),
        f"{np.sum(severity > 1):,} of {np.sum(~np.isnan(severity)):,} {what} are over the limit",
    )
