"""The page of a continuous unit."""

from collections.abc import Sequence

from monitor.continuous.model import ContinuousModel
from monitor.engine.views import Trend
from monitor.events import Alarm
from monitor.report.charts import control_charts, kpi_charts
from monitor.report.condition import Unit
from monitor.report.contributions import contributions
from monitor.report.rendering import Frame, render


def continuous_page(
    frame: Frame, unit: Unit, model: ContinuousModel, trend: Trend, recent: Sequence[Alarm]
) -> str:
    overview = unit.watched.overview
    latest = []
    if unit.watched.scored[0]:
        latest = contributions(
            overview.route, overview.evidence[0], overview.readings[0], unit.time
        )
    controls = control_charts(overview.route, trend)
    return render(
        "continuous.html",
        frame=frame,
        unit=unit,
        recent=recent,
        contributions=latest,
        kpis=kpi_charts(model, trend),
        principal=controls[:4],
        further=controls[4:],
    )
