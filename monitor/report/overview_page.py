"""The overview: every unit, worst first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.events import Alarm
from monitor.report.condition import CONDITIONS, Unit, ranks
from monitor.report.paging import Part
from monitor.report.rendering import Frame, render
from monitor.report.watched import Watched

UNITS_PER_PAGE = 50
RECENT_ALARMS = 20


@dataclass(frozen=True)
class Filter:
    text: str = ""  # in a unit's or its model's name
    condition: str = ""


def overview_page(
    frame: Frame, groups: Sequence[Watched], recent: Sequence[Alarm], wanted: Filter, page: int
) -> str:
    text = wanted.text.strip().casefold()
    counts = dict.fromkeys(CONDITIONS, 0)
    matches = []
    for group, watched in enumerate(groups):
        overview = watched.overview
        whole = text in overview.route.name.casefold()
        # Names order the calm units, so that rows do not change places with every sample.
        urgency = np.where([bool(alarms) for alarms in overview.alarms], overview.severity, 0)
        columns = overview.units, ranks(watched).tolist(), np.nan_to_num(urgency).tolist()
        for row, (name, rank, severity) in enumerate(zip(*columns, strict=True)):
            counts[CONDITIONS[rank]] += 1
            if (whole or text in name.casefold()) and wanted.condition in (
                "",
                CONDITIONS[rank].name,
            ):
                matches.append((rank, -_magnitude(severity), name, group, row))
    part = Part.nearest(page, UNITS_PER_PAGE, len(matches))
    return render(
        "overview.html",
        frame=frame,
        wanted=wanted,
        counts=counts,
        part=part,
        units=[
            Unit(groups[group], row, CONDITIONS[rank])
            for rank, _, _, group, row in sorted(matches)[part.rows]
        ],
        recent=list(recent)[::-1][:RECENT_ALARMS],
    )


def _magnitude(severity: float) -> int:
    """Severity in doublings, which is steady enough to sort a live list by."""
    return int(severity).bit_length()
