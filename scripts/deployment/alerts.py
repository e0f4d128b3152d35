"""Every alert, stated once. The engine decides alarms, so no process threshold appears here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Alert:
    name: str  # also its heading in docs/runbook.md
    severity: str
    summary: str
    condition: str  # PromQL that has a result while the alert holds
    by: tuple[str, ...]  # the labels that tell one instance of it from another
    wait: str = "0s"
    dashboard: str = "monitor-health"

    @property
    def query(self) -> str:
        """1 for each instance."""
        indented = self.condition.replace("\n", "\n  ")
        return f"group by ({', '.join(self.by)}) (\n  {indented}\n)"


# The worker is not among them, so an alert stays the same alert when its unit changes worker.
UNIT = ("unit", "model")


def owner(selector: str = "") -> str:
    """A series for each unit with the `instance` of its worker, or else of a recent one."""
    info = f"monitor_unit_info{selector}"
    candidates = f"max by (unit, model, instance) (2 * {info} or last_over_time({info}[5m]))"
    return f"topk by (unit, model) (1, {candidates})"


def _alarm(kind: str) -> str:
    count = f'monitor_alarms_raised_total{{kind="{kind}"}}'
    return "\nor ".join(
        [
            # It is raised. Looking back bridges a restart, in which the series is absent.
            f'last_over_time(monitor_alarm_active{{kind="{kind}"}}[5m]) == 1',
            # It came and went between two scrapes. A counter could not show a new unit's first.
            f'monitor_alarm_raised_age_seconds{{kind="{kind}"}} < 300',
            # The same, but that worker lost the unit before it was scraped. The count is restored
            # with the unit, so only new alarms add to it.
            f"max by (unit, model) ({count})\n"
            f"  > max by (unit, model) (last_over_time({count}[15m] offset 5m))",
        ]
    )


def _counted(counter: str) -> str:
    """A worker's counter has risen lately, be it before the worker's first scrape."""
    return (
        f"increase({counter}[10m]) > 0\n"
        f"or {counter} > 0 and on (instance) monitor_uptime_seconds < 600"
    )


PLANT = (
    Alert(
        "KpiRelatedFault",
        "critical",
        "{{ $labels.unit }}: a fault is moving a KPI. Quality is at risk.",
        _alarm("kpi_related"),
        UNIT,
        dashboard="monitor-continuous",
    ),
    Alert(
        "KpiUnrelatedFault",
        "warning",
        "{{ $labels.unit }}: a fault that is not seen to move a KPI.",
        _alarm("kpi_unrelated"),
        UNIT,
        dashboard="monitor-continuous",
    ),
    Alert(
        "AbnormalBatch",
        "critical",
        "{{ $labels.unit }}: the batch is unlike the good ones. Quality may be at risk.",
        _alarm("batch"),
        UNIT,
        dashboard="monitor-batch",
    ),
    Alert(
        "DataProblem",
        "warning",
        "{{ $labels.unit }}: readings are missing, frozen or unlike the model's.",
        _alarm("data"),
        UNIT,
        dashboard="monitor-plant",
    ),
    Alert(
        "SilentUnit",
        "warning",
        "{{ $labels.unit }} has stopped sending samples, so nothing watches it.",
        "last_over_time(monitor_unit_silent[5m]) == 1",
        UNIT,
        dashboard="monitor-plant",
    ),
)

DAEMON = (
    Alert(
        "WorkerDown",
        "critical",
        "A worker cannot be scraped{{ with $labels.instance }}: {{ . }}{{ end }}.",
        'up{job="monitor"} == 0 or absent(up{job="monitor"})',
        ("instance",),
        wait="1m",
    ),
    Alert(
        "WorkerNotReady",
        "critical",
        "{{ $labels.instance }} runs but is not scoring.",
        "monitor_ready == 0",
        ("instance",),
        wait="2m",
    ),
    Alert(
        "WorkerLagging",
        "warning",
        "{{ $labels.instance }} is behind the plant, so alarms come late.",
        "monitor_lag_seconds > 60",
        ("instance",),
        wait="5m",
    ),
    Alert(
        "RejectedMessages",
        "warning",
        "{{ $labels.instance }} is refusing messages: {{ $labels.reason }}.",
        _counted("monitor_rejected_total"),
        ("instance", "reason"),
    ),
    Alert(
        "TopicIncident",
        "warning",
        "{{ $labels.instance }} met a surprise in the samples topic: {{ $labels.kind }}.",
        _counted("monitor_incidents_total"),
        ("instance", "kind"),
    ),
    Alert(
        "ReloadFailed",
        "warning",
        "{{ $labels.instance }} refused a reload and runs on its old settings and models.",
        "monitor_reload_ok == 0",
        ("instance",),
    ),
)

GROUPS = {"plant": PLANT, "daemon": DAEMON}
ALERTS = PLANT + DAEMON
