"""The reports of `fit` and `evaluate`: one page each, which needs no other file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from monitor.batch.model import BatchModel
from monitor.continuous.model import ContinuousModel
from monitor.engine.fitted import Fitted
from monitor.engine.result import Result
from monitor.engine.routes import Route
from monitor.engine.views import Trend
from monitor.events import Alarm
from monitor.formats.atomic import atomic_write
from monitor.report import charts
from monitor.report.plotting import Chart
from monitor.report.rendering import render
from monitor.report.score_space import score_space
from monitor.report.tag_chart import Trajectories
from monitor.scoring import Verdict
from monitor.summary import Section

# These bound a report's size. Its tables are always whole.
MOST_GROUPS = 40
MOST_ALARMS = 4  # in a group
MOST_TAGS = 48

Key = tuple[str, str | None]  # a unit, and a batch


@dataclass(frozen=True)
class Group:
    """Charts that are folded away under one heading."""

    title: str
    note: str
    charts: list[Chart]
    alarms: Sequence[Alarm] = ()


@dataclass
class Stretch:
    """One unit's recording, or one batch, gathered from many blocks."""

    unit: str
    batch: str | None
    pieces: list[tuple[Trend, list[int]]] = field(default_factory=list)  # a block, and rows of it
    raised: list[Alarm] = field(default_factory=list)

    @property
    def end(self) -> int:
        block, rows = self.pieces[-1]
        return int(block.times[rows[-1]])

    def trend(self) -> Trend:
        def joined(name: str) -> Any:
            return np.concatenate([getattr(block, name)[rows] for block, rows in self.pieces])

        return Trend(*(joined(column.name) for column in fields(Trend)))


def write_fit_report(path: Path, fitted: Fitted) -> None:
    model = fitted.model
    figures = [
        charts.held_out_chart(model.held_out, batches=fitted.is_batch),
        charts.explained_chart(model.explained),
    ]
    groups, omitted = [], ""
    if isinstance(model, BatchModel):
        figures.append(score_space("Training batches in score space", model))
        normal = Trajectories(model.tags, model.normal_band())
        bands = [normal.chart(tag) for tag in model.tags[:MOST_TAGS]]
        groups = [Group("Normal trajectories", "Each tag's mean and band, by progress", bands)]
        if len(model.tags) > MOST_TAGS:
            omitted = f"The first {MOST_TAGS} of {len(model.tags)} tags are drawn."
    title = "Batch model" if fitted.is_batch else "Continuous model"
    _write(path, title, fitted.summary(), figures, groups, omitted)


def write_evaluation_report(
    path: Path, sections: Sequence[Section], results: Sequence[Result]
) -> None:
    """`results` are those of one model, in order."""
    stretches = sorted(_stretches(results), key=lambda stretch: not stretch.raised)
    groups = [_group(results[0].route, stretch) for stretch in stretches[:MOST_GROUPS]]
    omitted = ""
    if len(stretches) > MOST_GROUPS:
        omitted = f"{MOST_GROUPS} of {len(stretches):,} are drawn, those with alarms first."
    _write(path, "Evaluation", sections, [], groups, omitted)


def _stretches(results: Sequence[Result]) -> list[Stretch]:
    stretches: list[Stretch] = []
    latest: dict[Key, Stretch] = {}
    for result in results:
        samples, trend = result.samples, charts.trend_of(result)
        batches = samples.batches if result.route.fitted.is_batch else None
        places: defaultdict[Key, list[int]] = defaultdict(list)
        for place, row in enumerate(np.sort(result.rows).tolist()):
            places[samples.units[row], batches[row] if batches else None].append(place)
        for key, rows in places.items():
            # Time goes back only where another recording uses the same name.
            if key not in latest or trend.times[rows[0]] <= latest[key].end:
                latest[key] = Stretch(*key)
                stretches.append(latest[key])
            latest[key].pieces.append((trend, rows))
        for event in result.events:
            if isinstance(event, Alarm) and event.state == "raised":
                latest[event.unit, event.batch].raised.append(event)
    return stretches


def _group(route: Route, stretch: Stretch) -> Group:
    unit, batch, trend, raised = stretch.unit, stretch.batch, stretch.trend(), stretch.raised
    figures = charts.control_charts(route, trend)
    if isinstance(route.model, ContinuousModel):
        figures = charts.kpi_charts(route.model, trend) + figures
    abnormal = np.count_nonzero(trend.verdict > Verdict.normal)
    note = f"Abnormal samples: {abnormal:,} of {len(trend.times):,}. Alarms: {len(raised):,}"
    if len(raised) > MOST_ALARMS:
        note += f", of which {MOST_ALARMS} are shown"
    shown = sorted(raised, key=lambda alarm: alarm.kind == "data")[:MOST_ALARMS]
    return Group(f"{unit}, batch {batch}" if batch else unit, note, figures, shown)


def _write(
    path: Path,
    title: str,
    sections: Sequence[Section],
    figures: list[Chart],
    groups: list[Group],
    omitted: str,
) -> None:
    page = render(
        "report.html",
        title=title,
        sections=sections,
        charts=figures,
        groups=groups,
        omitted=omitted,
    )
    with atomic_write(path) as file:
        file.write(page.encode())
