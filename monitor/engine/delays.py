"""On-delay and hysteresis: from each sample's verdict and checks to the moments that alarm.

Each rule counts samples for it since the last sample against it, and signals on the sample at
which the count reaches its delay. An unscored sample is neither for nor against a process rule.

    rule        for                        against          delay       signal
    abnormal    not normal                 normal           on_delay    raise
    related     kpi_related                other verdicts   on_delay    turn kpi_related
    milder      kpi_unrelated              kpi_related      3 x off     turn kpi_unrelated
    calm        normal, below CLEAR_LEVEL  not normal       off_delay   clear
    each check  bad                        good             its own     raise
    each check  good                       bad              off_delay   clear
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from monitor.arrays import Floats, Ints
from monitor.engine.block import Block
from monitor.engine.checks import ON_DELAYS, Check
from monitor.engine.findings import Finding, diagnose
from monitor.engine.routes import Route
from monitor.events import Kind
from monitor.scoring import Scores, Verdict

CLEAR_LEVEL = 0.9  # of the limit
# Long enough that neither a fading fault nor a KPI that hovers at its bound changes the kind.
MILDER_FACTOR = 3
PROCESS = "process"  # a unit has one process alarm, and one data alarm for each check

_ABNORMAL, _RELATED, _MILDER, _CALM, _CHECKS = range(5)


@dataclass(frozen=True)
class Raise:
    row: int
    alarm: str  # PROCESS, or the name of a check
    kind: Kind
    finding: Finding
    when: Literal["clear", "raised"]  # the state that the alarm must be in


@dataclass(frozen=True)
class Clear:
    row: int
    alarm: str
    values: Floats | None = None  # the model's statistics on this row


def delays(route: Route) -> Ints:
    on, off = route.on_delay, route.settings.off_delay
    return np.array(
        [on, on, MILDER_FACTOR * off, off, *ON_DELAYS.values(), *[off] * len(ON_DELAYS)]
    )


def signals(route: Route, block: Block, scores: Scores, checks: list[Check]) -> list[Raise | Clear]:
    """In row order. Advances the counts in the block's memory."""
    normal, abnormal = scores.verdict == Verdict.normal, scores.verdict > Verdict.normal
    related, milder = scores.verdict == Verdict.kpi_related, scores.verdict == Verdict.kpi_unrelated
    calm = normal & (scores.severity < CLEAR_LEVEL)
    bad, good = [check.bad for check in checks], [~check.bad for check in checks]
    add = np.array([abnormal, related, milder, calm, *bad, *good]).T
    reset = np.array([normal, normal | milder, related, abnormal, *good, *bad]).T
    reset |= block.stopped[:, None]
    counts = block.runs.count(add, reset, block.memory["counts"])
    block.memory["counts"] = counts[block.runs.last]

    rows, rules = ((counts == delays(route)) & add).nonzero()
    if not len(rows):
        return []
    findings = diagnose(route, block, scores, np.unique(rows[rules < _CALM]))
    names = list(ON_DELAYS)
    found: list[Raise | Clear] = []
    for row, rule in zip(rows.tolist(), rules.tolist(), strict=True):
        if rule == _ABNORMAL:
            kind: Kind = "batch" if route.fitted.is_batch else "kpi_unrelated"
            if 2 * counts[row, _RELATED] > route.on_delay:
                kind = "kpi_related"
            found.append(Raise(row, PROCESS, kind, findings[row], "clear"))
        elif rule in (_RELATED, _MILDER):
            kind = "kpi_related" if rule == _RELATED else "kpi_unrelated"
            found.append(Raise(row, PROCESS, kind, findings[row], "raised"))
        elif rule == _CALM:
            found.append(Clear(row, PROCESS, scores.values[row]))
        elif (index := rule - _CHECKS) < len(checks):
            found.append(Raise(row, names[index], "data", checks[index].describe(row), "clear"))
        else:
            found.append(Clear(row, names[index - len(checks)]))
    return found
