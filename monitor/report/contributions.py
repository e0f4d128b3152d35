"""The tags behind one sample."""

import numpy as np

from monitor.arrays import Floats
from monitor.engine.findings import contributor
from monitor.engine.routes import Route
from monitor.events import Contributor


def contributions(route: Route, evidence: Floats, readings: Floats, time: int) -> list[Contributor]:
    """Every tag, largest share first."""
    explanation = route.model.explain(evidence[None])
    return [
        contributor(route.model.tags, explanation, 0, tag, readings, time, route.period)
        for tag in np.argsort(-explanation.share[0], kind="stable")
    ]
