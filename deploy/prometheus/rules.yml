# Written by scripts/write-deploy. To change it, edit scripts/deployment/.
groups:
- name: monitor-plant
  interval: 10s
  rules:
  - alert: KpiRelatedFault
    expr: |-
      group by (unit, model) (
        last_over_time(monitor_alarm_active{kind="kpi_related"}[5m]) == 1
        or monitor_alarm_raised_age_seconds{kind="kpi_related"} < 300
        or max by (unit, model) (monitor_alarms_raised_total{kind="kpi_related"})
          > max by (unit, model) (last_over_time(monitor_alarms_raised_total{kind="kpi_related"}[15m] offset 5m))
      )
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.unit }}: a fault is moving a KPI. Quality is at risk.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=1
      dashboard_url: http://127.0.0.1:3000/d/monitor-continuous?var-unit={{ urlquery $labels.unit }}
      page_url: http://{{ with printf "topk by (unit, model) (1, max by (unit, model, instance) (2 * monitor_unit_info{unit=%[1]q} or last_over_time(monitor_unit_info{unit=%[1]q}[5m])))" $labels.unit | query }}{{ . | first | label "instance" }}{{ end }}/unit?name={{ urlquery $labels.unit }}
  - alert: KpiUnrelatedFault
    expr: |-
      group by (unit, model) (
        last_over_time(monitor_alarm_active{kind="kpi_unrelated"}[5m]) == 1
        or monitor_alarm_raised_age_seconds{kind="kpi_unrelated"} < 300
        or max by (unit, model) (monitor_alarms_raised_total{kind="kpi_unrelated"})
          > max by (unit, model) (last_over_time(monitor_alarms_raised_total{kind="kpi_unrelated"}[15m] offset 5m))
      )
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.unit }}: a fault that is not seen to move a KPI.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=2
      dashboard_url: http://127.0.0.1:3000/d/monitor-continuous?var-unit={{ urlquery $labels.unit }}
      page_url: http://{{ with printf "topk by (unit, model) (1, max by (unit, model, instance) (2 * monitor_unit_info{unit=%[1]q} or last_over_time(monitor_unit_info{unit=%[1]q}[5m])))" $labels.unit | query }}{{ . | first | label "instance" }}{{ end }}/unit?name={{ urlquery $labels.unit }}
  - alert: AbnormalBatch
    expr: |-
      group by (unit, model) (
        last_over_time(monitor_alarm_active{kind="batch"}[5m]) == 1
        or monitor_alarm_raised_age_seconds{kind="batch"} < 300
        or max by (unit, model) (monitor_alarms_raised_total{kind="batch"})
          > max by (unit, model) (last_over_time(monitor_alarms_raised_total{kind="batch"}[15m] offset 5m))
      )
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.unit }}: the batch is unlike the good ones. Quality may be at risk.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=3
      dashboard_url: http://127.0.0.1:3000/d/monitor-batch?var-unit={{ urlquery $labels.unit }}
      page_url: http://{{ with printf "topk by (unit, model) (1, max by (unit, model, instance) (2 * monitor_unit_info{unit=%[1]q} or last_over_time(monitor_unit_info{unit=%[1]q}[5m])))" $labels.unit | query }}{{ . | first | label "instance" }}{{ end }}/unit?name={{ urlquery $labels.unit }}
  - alert: DataProblem
    expr: |-
      group by (unit, model) (
        last_over_time(monitor_alarm_active{kind="data"}[5m]) == 1
        or monitor_alarm_raised_age_seconds{kind="data"} < 300
        or max by (unit, model) (monitor_alarms_raised_total{kind="data"})
          > max by (unit, model) (last_over_time(monitor_alarms_raised_total{kind="data"}[15m] offset 5m))
      )
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.unit }}: readings are missing, frozen or unlike the model''s.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=4
      dashboard_url: http://127.0.0.1:3000/d/monitor-plant
      page_url: http://{{ with printf "topk by (unit, model) (1, max by (unit, model, instance) (2 * monitor_unit_info{unit=%[1]q} or last_over_time(monitor_unit_info{unit=%[1]q}[5m])))" $labels.unit | query }}{{ . | first | label "instance" }}{{ end }}/unit?name={{ urlquery $labels.unit }}
  - alert: SilentUnit
    expr: |-
      group by (unit, model) (
        last_over_time(monitor_unit_silent[5m]) == 1
      )
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.unit }} has stopped sending samples, so nothing watches it.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=5
      dashboard_url: http://127.0.0.1:3000/d/monitor-plant
      page_url: http://{{ with printf "topk by (unit, model) (1, max by (unit, model, instance) (2 * monitor_unit_info{unit=%[1]q} or last_over_time(monitor_unit_info{unit=%[1]q}[5m])))" $labels.unit | query }}{{ . | first | label "instance" }}{{ end }}/unit?name={{ urlquery $labels.unit }}
- name: monitor-daemon
  interval: 10s
  rules:
  - alert: WorkerDown
    expr: |-
      group by (instance) (
        up{job="monitor"} == 0 or absent(up{job="monitor"})
      )
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: 'A worker cannot be scraped{{ with $labels.instance }}: {{ . }}{{ end }}.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=6
      dashboard_url: http://127.0.0.1:3000/d/monitor-health
      page_url: '{{ with $labels.instance }}http://{{ . }}/{{ end }}'
  - alert: WorkerNotReady
    expr: |-
      group by (instance) (
        monitor_ready == 0
      )
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.instance }} runs but is not scoring.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=7
      dashboard_url: http://127.0.0.1:3000/d/monitor-health
      page_url: '{{ with $labels.instance }}http://{{ . }}/{{ end }}'
  - alert: WorkerLagging
    expr: |-
      group by (instance) (
        monitor_lag_seconds > 60
      )
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} is behind the plant, so alarms come late.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=8
      dashboard_url: http://127.0.0.1:3000/d/monitor-health
      page_url: '{{ with $labels.instance }}http://{{ . }}/{{ end }}'
  - alert: RejectedMessages
    expr: |-
      group by (instance, reason) (
        increase(monitor_rejected_total[10m]) > 0
        or monitor_rejected_total > 0 and on (instance) monitor_uptime_seconds < 600
      )
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} is refusing messages: {{ $labels.reason }}.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=9
      dashboard_url: http://127.0.0.1:3000/d/monitor-health
      page_url: '{{ with $labels.instance }}http://{{ . }}/{{ end }}'
  - alert: TopicIncident
    expr: |-
      group by (instance, kind) (
        increase(monitor_incidents_total[10m]) > 0
        or monitor_incidents_total > 0 and on (instance) monitor_uptime_seconds < 600
      )
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} met a surprise in the samples topic: {{ $labels.kind }}.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=10
      dashboard_url: http://127.0.0.1:3000/d/monitor-health
      page_url: '{{ with $labels.instance }}http://{{ . }}/{{ end }}'
  - alert: ReloadFailed
    expr: |-
      group by (instance) (
        monitor_reload_ok == 0
      )
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} refused a reload and runs on its old settings and models.'
      runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=11
      dashboard_url: http://127.0.0.1:3000/d/monitor-health
      page_url: '{{ with $labels.instance }}http://{{ . }}/{{ end }}'
