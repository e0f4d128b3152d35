"""The alerts in the words of Prometheus and of Grafana."""

import json
from dataclasses import dataclass

from .alerts import ALERTS, GROUPS, UNIT, Alert, owner
from .panels import PROMETHEUS


@dataclass(frozen=True)
class Links:
    grafana: str
    runbook: str | None  # a published copy of docs/runbook.md; by default, Grafana shows it


def prometheus_rules(links: Links) -> dict:
    # Go's %q is PromQL's quoting too.
    lookup = json.dumps(owner("{unit=%[1]q}"))
    worker = (
        f"{{{{ with printf {lookup} $labels.unit | query }}}}"
        '{{ . | first | label "instance" }}{{ end }}'
    )

    def rule(alert: Alert) -> dict:
        return {"alert": alert.name, "expr": alert.query, **_common(alert, links, worker)}

    return {
        "groups": [
            {"name": f"monitor-{name}", "interval": "10s", "rules": list(map(rule, alerts))}
            for name, alerts in GROUPS.items()
        ]
    }


def grafana_rules(links: Links) -> dict:
    def rule(alert: Alert) -> dict:
        data = [_query("A", alert.query), _ABOVE_ZERO]
        if alert.by == UNIT:
            # Grafana offers a template the results of other queries whose labels match the alert's.
            data.append(_query("WORKER", f"{owner()}\nand on (unit, model) {alert.query}"))
        return {
            "uid": f"monitor-{alert.name}",
            "title": alert.name,
            "condition": "FIRING",
            "data": data,
            "noDataState": "OK",  # a query has results only while its alert holds
            "execErrState": "Error",
            **_common(alert, links, "{{ $values.WORKER.Labels.instance }}"),
        }

    return {
        "apiVersion": 1,
        "groups": [
            {"name": name, "folder": "Monitor", "interval": "10s", "rules": list(map(rule, alerts))}
            for name, alerts in GROUPS.items()
        ],
    }


def runbook_panel(alert: Alert) -> int:
    return ALERTS.index(alert) + 1


def _common(alert: Alert, links: Links, worker: str) -> dict:
    runbook = f"{links.grafana}/d/monitor-runbook?viewPanel={runbook_panel(alert)}"
    annotations = {
        "summary": alert.summary,
        "runbook_url": f"{links.runbook}#{alert.name.lower()}" if links.runbook else runbook,
        "dashboard_url": f"{links.grafana}/d/{alert.dashboard}",
    }
    if alert.by == UNIT:
        unit = "{{ urlquery $labels.unit }}"
        annotations["page_url"] = f"http://{worker}/unit?name={unit}"
        if alert.dashboard != "monitor-plant":
            annotations["dashboard_url"] += f"?var-unit={unit}"
    else:
        annotations["page_url"] = "{{ with $labels.instance }}http://{{ . }}/{{ end }}"
    return {"for": alert.wait, "labels": {"severity": alert.severity}, "annotations": annotations}


def _query(name: str, query: str) -> dict:
    return {
        "refId": name,
        "datasourceUid": PROMETHEUS["uid"],
        "relativeTimeRange": {"from": 600, "to": 0},
        "model": {"refId": name, "expr": query, "instant": True, "range": False},
    }


_ABOVE_ZERO = {
    "refId": "FIRING",
    "datasourceUid": "__expr__",
    "relativeTimeRange": {"from": 0, "to": 0},
    "model": {
        "refId": "FIRING",
        "type": "threshold",
        "expression": "A",
        "conditions": [{"evaluator": {"type": "gt", "params": [0]}}],
    },
}
