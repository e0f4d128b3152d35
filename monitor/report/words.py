"""Names and numbers as an operator reads them."""

import math

from monitor.scoring import Reason
from monitor.times import SECOND, iso

_STATISTICS = {
    "t2": "T²",
    "spe": "SPE",
    "t2_related": "T², KPI-related",
    "spe_related": "SPE, KPI-related",
    "t2_unrelated": "T², unrelated",
    "spe_unrelated": "SPE, unrelated",
}
_MEANINGS = {
    "t2": "How unusual the forecast scores are",
    "spe": "What the model cannot explain",
    "t2_related": "Variation that moves a KPI",
    "spe_related": "A KPI's reading against its prediction",
    "t2_unrelated": "Variation that leaves the KPIs alone",
    "spe_unrelated": "What the model cannot explain",
    "distance": "From normal running, over all tags",
    "innovation": "A sudden change",
    "shift": "A small offset that lasts",
    "unrest": "More noise or oscillation",
    "kpi_shift": "Readings that stay off the prediction",
    "jump": "A sudden change in one tag",
    "drift": "A lasting offset in one tag",
    "pattern": "Tags out of step with each other",
    "pace": "Ahead of or behind schedule",
    "stall": "Time without progress",
    "overrun": "Periods since the start",
}
_REASONS = {
    Reason.too_few_tags: "Too few tags have a reading",
    Reason.joined_midway: "The batch began before it was watched",
    Reason.unknown_phase: "The model does not know this phase",
    Reason.not_running: "The unit is not running",
    Reason.duplicate: "The latest sample repeats a time",
    Reason.late: "The latest sample came out of order",
    Reason.time_jump: "The latest sample is dated far ahead",
    Reason.no_batch: "Samples come with no batch id",
    Reason.batch_too_long: "The batch is far longer than any good one",
    Reason.restored: "No sample has come since this worker took the unit over",
}
_UNKNOWN = "–"


def statistic(name: str) -> str:
    return _STATISTICS.get(name) or _spelled(name).replace("Kpi", "KPI")


def meaning(statistic: str) -> str:
    return _MEANINGS.get(statistic, "")


def reason(code: int) -> str:
    return _REASONS.get(Reason(code)) or _spelled(Reason(code).name)


def _spelled(name: str) -> str:
    return name.replace("_", " ").capitalize()


def number(value: float | None, digits: int = 5) -> str:
    if value is None or math.isnan(value):
        return _UNKNOWN
    if 10 ** (digits - 1) <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return f"{value:.{digits}g}"


def percent(share: float) -> str:
    return _UNKNOWN if math.isnan(share) else f"{share * 100:.0f} %"


def chance(probability: float) -> str:
    """Never rounded to a certainty."""
    if probability < 0.01:
        return "< 1 %"
    return "> 99 %" if probability > 0.99 else percent(probability)


def moment(time: int | str | None) -> str:
    """A time in UTC, to the second."""
    if time is None:
        return _UNKNOWN
    return (time if isinstance(time, str) else iso(time // SECOND * SECOND))[:19].replace("T", " ")


def span(seconds: float) -> str:
    """Rounded down, and coarse, so that a page does not flicker."""
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds // 1:.0f} s"
