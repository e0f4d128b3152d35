"""The tags behind one sample."""

import numpy as np

from monitor.arrays import Floats
from monitor.engine.routes import Route
from monitor.events import Contributor
from monitor.times import iso


def contributions(route: Route, evidence: Floats, readings: Floats, time: int) -> list[Contributor]:
    """Every tag, largest share first."""
    explanation = route.model.explain(evidence[None])
    share, expected = explanation.share[0], explanation.expected[0]

    def since(tag: int) -> str | None:
        periods = np.nan if explanation.since is None else explanation.since[0, tag]
        if route.period is None or not np.isfinite(periods):
            return None
        return iso(time - round(periods) * route.period)

    return [
        Contributor(route.model.tags[tag], share[tag], readings[tag], expected[tag], since(tag))
        for tag in np.argsort(-share, kind="stable")
    ]
