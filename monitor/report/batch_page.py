"""The page of a batch unit, and its tags' forecasts as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.events import Alarm
from monitor.report.batch_story import BatchStory
from monitor.report.charts import (
    chance_chart,
    control_charts,
    estimate_chart,
    trend_of,
)
from monitor.report.condition import Unit
from monitor.report.paging import Part
from monitor.report.rendering import Frame, render
from monitor.report.score_space import score_space
from monitor.report.tag_chart import Trajectories
from monitor.times import iso

TAGS_PER_PAGE = 16
_BLAMED_SHARE = 0.1


@dataclass(frozen=True)
class TagView:
    """How the tags are shown. These are the page's query parameters."""

    page: int = 1
    relative: bool = False  # as the difference from normal


def batch_page(
    frame: Frame, unit: Unit, story: BatchStory | None, recent: Sequence[Alarm], view: TagView
) -> str:
    content: dict[str, Any] = {"batch": None, "outlook": None, "contributions": []}
    if story:
        samples = story.result.samples
        content["batch"] = {
            "id": samples.batches and samples.batches[0],
            "phase": samples.phases and samples.phases[-1],
            "start": samples.times[0],
            "end": samples.times[-1],
            "alarmed": story.alarmed,
        }
    if story and len(story.scored):
        alarmed = any(alarm.kind == "batch" for alarm in unit.alarms)
        alarmed |= story.alarmed and not unit.batch
        content |= _outlook(story, alarmed) | _tags(story, view, alarmed, bool(unit.batch))
    return render("batch.html", frame=frame, unit=unit, recent=recent, **content)


def _outlook(story: BatchStory, alarmed: bool) -> dict[str, Any]:
    model, times = story.model, story.times[story.detailed]
    forecast = story.forecast(alarmed=alarmed)
    content: dict[str, Any] = {
        "space": score_space("Where the batch will end", model, forecast),
        "chance": chance_chart(times, story.details["p_in_control"]),
        "qualities": [
            estimate_chart(f"Forecast {name}", times, *story.quality(name))
            for name in model.qualities
        ],
        "controls": control_charts(story.result.route, trend_of(story.result)),
    }
    if forecast:
        period, left = story.result.route.period, story.output("samples_left")[-1]
        content["outlook"] = {
            "progress": story.output("progress")[-1],
            "end": period and times[-1] + round(left) * period,
            "chance": story.details["p_in_control"][-1],
            "region": story.details["region"][-1],
            "qualities": {name: story.quality(name)[:, -1] for name in model.qualities},
            # Forecasts are learnt from good batches, and a fault need not move the scores at all.
            "doubtful": alarmed,
        }
    return content


def _tags(story: BatchStory, view: TagView, alarmed: bool, running: bool) -> dict[str, Any]:
    model, contributions = story.model, story.contributions()
    blamed = {each.tag for each in contributions if alarmed and each.share >= _BLAMED_SHARE}
    tags = sorted(model.tags, key=lambda tag: tag not in blamed)
    part = Part.nearest(view.page, TAGS_PER_PAGE, len(tags))
    ahead = model.trajectory(story.evidence) if running else None
    courses = Trajectories(
        model.tags, model.normal_band(), story.output("position"), story.readings, ahead
    )
    return {
        "contributions": contributions,
        "view": view,
        "part": part,
        "trajectories": [
            courses.chart(tag, blamed=tag in blamed, relative=view.relative)
            for tag in tags[part.rows]
        ],
    }


def tag_forecasts(story: BatchStory) -> dict[str, Any]:
    """The rest of each tag's trajectory, at each remaining position of the normal one."""
    ahead, samples = story.model.trajectory(story.evidence), story.result.samples
    rows = np.flatnonzero(np.isfinite(ahead.mean).any(axis=1))
    parts = {"mean": ahead.mean, "low": ahead.low, "high": ahead.high}
    return {
        "unit": samples.units[0],
        "batch": samples.batches and samples.batches[0],
        "time": iso(story.times[-1]),
        "positions": rows.tolist(),
        "tags": {
            tag: {name: values[rows, column].tolist() for name, values in parts.items()}
            for column, tag in enumerate(story.model.tags)
        },
    }
