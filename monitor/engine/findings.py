"""What an alarm says about its cause."""

import math
from dataclasses import dataclass

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.engine.block import Block
from monitor.engine.routes import Route
from monitor.events import Contributor
from monitor.scoring import Explanation, Scores
from monitor.times import iso

MOST_CONTRIBUTORS = 5
LEAST_SHARE = 0.03
DIGITS, MOST_DIGITS = 7, 11

# Statistics for which no tag is to blame.
_TIMING = {
    "pace": "the batch is off its usual pace",
    "stall": "the batch has stalled",
    "overrun": "the batch has run too long",
}


@dataclass(frozen=True)
class Finding:
    statistic: str
    value: float | None
    limit: float | None
    contributors: tuple[Contributor, ...]
    message: str


def rounded(number: float, digits: int = DIGITS) -> float | None:
    """A number for an event. Its last digits depend on the size of the block, so they are cut."""
    return float(f"{number:.{digits}g}") if math.isfinite(number) else None


def reading(value: float) -> float | None:
    """A reading for an event, whole."""
    return float(value) if math.isfinite(value) else None


def telling_digits(value: float | None, expected: float | None, least: int = 5) -> int:
    """Enough significant digits to show how two numbers differ, such as 1000000.05 and 1e6."""
    if value is None or not expected:
        return least
    gap = abs(value / 2 - expected / 2)  # halved, so that it cannot overflow
    if not 0 < gap < math.inf:
        return least
    return min(max(least, 2 + math.ceil(math.log10(abs(expected)) - math.log10(gap))), MOST_DIGITS)


def contributor(
    tags: tuple[str, ...],
    explanation: Explanation,
    index: int,
    tag: int,
    readings: Floats,
    time: int,
    period: int | None,
) -> Contributor:
    """One tag's part in row `index` of the explanation, whose sample had these readings."""
    value, expected = float(readings[tag]), float(explanation.expected[index, tag])
    periods = math.nan if explanation.since is None else explanation.since[index, tag]
    return Contributor(
        tags[tag],
        round(float(explanation.share[index, tag]), 3),
        reading(value),
        rounded(expected, telling_digits(value, expected, DIGITS)),
        iso(time - round(periods) * period) if period and math.isfinite(periods) else None,
    )


def diagnose(route: Route, block: Block, scores: Scores, rows: Ints) -> dict[int, Finding]:
    """The statistic and the top tags behind each of some abnormal rows."""
    if not len(rows):
        return {}
    model = route.model
    explanation = model.explain(scores.evidence[rows])
    shares = explanation.share.round(3)
    ranked = np.argsort(-shares, axis=1, kind="stable")[:, :MOST_CONTRIBUTORS].tolist()

    findings = {}
    for index, row in enumerate(rows.tolist()):
        time, period = int(block.times[row]), route.period or int(block.elapsed[row])
        least = min(LEAST_SHARE, shares[index].max())
        contributors = tuple(
            contributor(model.tags, explanation, index, tag, block.values[row], time, period)
            for tag in ranked[index]
            if shares[index, tag] >= least > 0
        )
        cause = scores.cause[row]
        statistic = model.statistics[cause]
        value, limit = rounded(scores.values[row, cause]), rounded(scores.limits[row, cause])
        message = _sentence(statistic, contributors)
        findings[row] = Finding(statistic, value, limit, contributors, message)
    return findings


def _sentence(statistic: str, contributors: tuple[Contributor, ...]) -> str:
    if not contributors:
        return _TIMING.get(statistic, f"{statistic} is over its limit")
    top = contributors[0]
    if top.value is None or top.expected is None:
        return f"{statistic} is over its limit, mostly through {top.tag}"
    form = f".{telling_digits(top.value, top.expected)}g"
    return f"{top.tag} reads {top.value:{form}} where {top.expected:{form}} is expected"
