"""What each dashboard shows."""

import re

from monitor.scoring import Verdict

from .alerts import ALERTS
from .panels import (
    AMBER,
    CALM,
    RED,
    VIOLET,
    chart,
    dashboard,
    stat,
    table,
    text,
    timeline,
    variable,
)

_VERDICTS = {
    Verdict.unscored.value: ("? Unscored", "#4d565f"),
    Verdict.normal.value: ("Normal", CALM),
    Verdict.kpi_unrelated.value: ("Fault", AMBER),
    Verdict.kpi_related.value: ("Quality at risk", RED),
    Verdict.abnormal.value: ("Abnormal", RED),
}
_ROW_UNIT = "${__data.fields.unit:percentencode}"
_ROW_LINKS = [
    {"title": "Status page", "url": "http://${__data.fields.instance}/unit?name=" + _ROW_UNIT}
]


def plant() -> dict:
    def in_alarm(kind: str) -> str:
        return f'sum(monitor_alarm_active{{kind="{kind}"}}) or 0 * sum(monitor_units)'

    def units(title: str, query: str, value: str, **field) -> dict:
        return table(title, query, value, links=_ROW_LINKS, **field)

    panels = [
        stat("Quality at risk", in_alarm("kpi_related"), alarm=RED),
        stat("Abnormal batches", in_alarm("batch"), alarm=RED),
        stat("Other faults", in_alarm("kpi_unrelated"), alarm=AMBER),
        stat("Data problems", in_alarm("data"), alarm=VIOLET),
        stat("Silent units", "sum(monitor_unit_silent)", alarm=VIOLET),
        stat("Units", "sum(monitor_units)"),
        units(
            "Active alarms",
            "max by (unit, kind, instance) (monitor_alarm_active == 1)",
            "raised",
            noValue="None",
        ),
        units(
            "Tags to look at",
            "max by (unit, tag, instance) (monitor_alarm_contribution_ratio)",
            "share",
            unit="percentunit",
            noValue="None",
        ),
        units(
            "Nearest to a limit, or furthest over",
            "topk(50, max by (unit, model, instance) (monitor_unit_severity_ratio))",
            "times the limit",
            decimals=2,
        ),
        units(
            "Silent or unscored",
            "max by (unit, instance) (monitor_unit_silence_seconds"
            " and (monitor_unit_silent == 1 or monitor_unit_verdict == 0))",
            "since last heard",
            unit="s",
            noValue="None",
        ),
        chart(
            "Active alarms by kind", {"{{kind}}": "sum by (kind) (monitor_alarm_active)"}, width=24
        ),
    ]
    return dashboard("monitor-plant", "Plant overview", panels)


def _of(metric: str, by: str = "", match: str = "") -> str:
    """A metric of the chosen unit, whichever worker has it."""
    selector = 'unit="${quoted:raw}"' + (f", {match}" if match else "")
    return f"max by ({by}) (monitor_{metric}{{{selector}}})"


def _statistic(name: str, title: str) -> dict:
    match = f'statistic="{name}"'
    lines = {title: _of("statistic", match=match), "limit": _of("statistic_limit", match=match)}
    return chart(title, lines, log=True)


def _unit_dashboard(kind: str, figures: list[dict], charts: list[dict]) -> dict:
    # A name cannot be quoted for PromQL by Grafana alone, so the worker publishes it quoted.
    info = 'monitor_unit_info{url_name="${unit:percentencode}"}'
    variables = [
        variable("unit", f'monitor_unit_info{{type="{kind}"}}', "unit"),
        variable("quoted", info, "promql_name", hidden=True),
        variable("worker", info, "instance"),
    ]
    page = "http://${worker:raw}/unit?name=${unit:percentencode}"
    over_limit = f"{_of('statistic', 'statistic')} / {_of('statistic_limit', 'statistic')}"
    panels = [
        stat("Verdict", _of("unit_verdict"), names=_VERDICTS),
        stat("Times the limit", _of("unit_severity_ratio"), alarm=AMBER, decimals=2),
        stat("Since last heard", _of("unit_silence_seconds"), unit="s"),
        *figures,
        timeline(
            "Alarms",
            {"{{kind}}": _of("alarm_active", "kind")},
            {0: ("-", CALM), 1: ("Raised", RED)},
        ),
        *charts,
        chart("Every statistic over its limit", {"{{statistic}}": over_limit}, log=True),
        table(
            "Tags to look at",
            _of("alarm_contribution_ratio", "tag, kind"),
            "share",
            unit="percentunit",
            noValue="None",
        ),
    ]
    links = [{"type": "link", "title": "Status page", "url": page, "targetBlank": True}]
    return dashboard(f"monitor-{kind}", f"{kind.capitalize()} unit", panels, variables, links)


def continuous() -> dict:
    figures = [
        stat("Quality alarm", _of("alarm_active", match='kind="kpi_related"'), names=_raised(RED)),
        stat("Data alarm", _of("alarm_active", match='kind="data"'), names=_raised(VIOLET)),
        stat("Missing tags", _of("unit_missing_tags")),
    ]
    kpis = {
        "{{kpi}} predicted {{estimate}}": _of("kpi_predicted", "kpi, estimate"),
        "{{kpi}} reading": _of("kpi_reading", "kpi"),
        "{{kpi}} bound {{side}}": "max by (kpi, side) (monitor_kpi_bound"
        f" and on (model) {_of('unit_verdict', 'model')})",
    }
    charts = [
        chart("KPIs", kpis, width=24),
        _statistic("t2_related", "T², KPI-related"),
        _statistic("spe_related", "SPE, KPI-related"),
        _statistic("t2_unrelated", "T², unrelated"),
        _statistic("spe_unrelated", "SPE, unrelated"),
    ]
    return _unit_dashboard("continuous", figures, charts)


def _raised(colour: str) -> dict:
    return {0: ("None", CALM), 1: ("Raised", colour)}


def batch() -> dict:
    progress, chance = _of("batch_progress_ratio"), _of("batch_in_control_ratio")
    figures = [
        stat("Batch", _of("batch_running"), names={0: ("Idle", CALM), 1: ("Running", CALM)}),
        stat("Progress", progress, unit="percentunit"),
        stat("Chance of ending in control", chance, unit="percentunit"),
    ]
    shares = {"progress": progress, "chance of ending in control": chance}
    quality = {"{{quality}} {{estimate}}": _of("batch_quality_predicted", "quality, estimate")}
    charts = [
        chart("Outlook", shares, unit="percentunit", min=0, max=1),
        chart("Final quality forecast", quality),
        _statistic("t2", "T²"),
        _statistic("spe", "SPE"),
    ]
    return _unit_dashboard("batch", figures, charts)


def health() -> dict:
    def rate(counter: str, by: str) -> dict[str, str]:
        return {f"{{{{{by}}}}}": f"sum by ({by}) (rate(monitor_{counter}_total[$__rate_interval]))"}

    def each(query: str) -> dict[str, str]:
        return {"{{instance}}": f"max by (instance) ({query})"}

    panels = [
        stat("Workers ready", "sum(monitor_ready)"),
        stat("Workers down", 'sum(1 - up{job="monitor"})', alarm=RED),
        stat("Workers not ready", "sum(1 - monitor_ready)", alarm=RED),
        stat(
            "Partitions with no worker",
            "max(monitor_partitions) - sum(monitor_partitions_owned)",
            alarm=RED,
        ),
        stat("Failed reloads", "sum(1 - monitor_reload_ok)", alarm=AMBER),
        stat("Behind by", "max(monitor_lag_seconds)", unit="s"),
        chart("Samples a second, by verdict", rate("samples", "verdict")),
        chart("Unscored samples a second", rate("unscored", "reason")),
        chart("Rejected messages a second", rate("rejected", "reason")),
        chart("Topic incidents a second", rate("incidents", "kind")),
        chart("Lag in records", {"{{instance}}": "sum by (instance) (monitor_lag_records)"}),
        chart("Lag in time", each("monitor_lag_seconds"), unit="s"),
        chart("Commits a second", rate("commits", "instance"), width=8),
        chart("Failed commits a second", rate("commit_failures", "instance"), width=8),
        chart("Slowest restore", each("monitor_restore_seconds"), width=8, unit="s"),
        chart("Units", each("monitor_units"), width=8),
        chart("CPU", rate("process_cpu_seconds", "instance"), width=8, unit="percentunit"),
        chart("Memory", each("monitor_process_resident_memory_bytes"), width=8, unit="bytes"),
    ]
    return dashboard("monitor-health", "Daemon health", panels)


def runbook(markdown: str) -> dict:
    """The runbook inside Grafana, which is there when the worker and the internet are not."""
    sections = dict(re.findall(r"^## (\w+)\n+(.*?)\s*(?=^## |\Z)", markdown, re.M | re.S))
    panels = [text(alert.name, sections[alert.name]) for alert in ALERTS]
    return dashboard("monitor-runbook", "Runbook", panels)
