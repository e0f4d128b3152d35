# promtool test rules deploy/prometheus/rules.test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

# Each check lists every alert that fires, so it also shows that all others are quiet.
tests:
  - name: a healthy plant is quiet
    interval: 1m
    input_series:
      - &up { series: 'up{job="monitor", instance="a"}', values: 1x40 }
      - { series: 'monitor_ready{instance="a"}', values: 0 1x39 }
      - { series: 'monitor_reload_ok{instance="a"}', values: 1x40 }
      - { series: 'monitor_uptime_seconds{instance="a"}', values: 9000+60x40 }
      - { series: 'monitor_lag_seconds{instance="a", partition="0"}', values: 0 90 90 0x37 }
      - { series: 'monitor_rejected_total{instance="a", reason="not_json"}', values: 7x40 }
      - { series: 'monitor_incidents_total{instance="a", kind="unit_split"}', values: 1x40 }
      - { series: 'monitor_unit_silent{instance="a", unit="u", model="m"}', values: 0x40 }
      - { series: 'monitor_alarm_active{instance="a", unit="u", model="m", kind="kpi_related"}', values: 0x40 }
      - { series: 'monitor_alarm_active{instance="a", unit="u", model="m", kind="kpi_unrelated"}', values: 0x40 }
      - { series: 'monitor_alarm_active{instance="a", unit="u", model="m", kind="data"}', values: 0x40 }
      - { series: 'monitor_alarm_active{instance="a", unit="b", model="m", kind="batch"}', values: 0x40 }
      - { series: 'monitor_alarms_raised_total{instance="a", unit="u", model="m", kind="data"}', values: 3x40 }
      - { series: 'monitor_alarm_raised_age_seconds{instance="a", unit="u", model="m", kind="data"}', values: 900+60x40 }
    promql_expr_test:
      - &never
        expr: max_over_time(ALERTS{alertstate="firing"}[40m])
        eval_time: 40m
        exp_samples: []

  - name: each kind of alarm fires its own alert, until it clears
    interval: 1m
    input_series:
      - *up
      - { series: 'monitor_alarm_active{instance="a", unit="1", model="m", kind="kpi_related"}', values: 0x4 1x14 0x20 }
      - { series: 'monitor_alarm_active{instance="a", unit="2", model="m", kind="kpi_unrelated"}', values: 0x4 1x14 0x20 }
      - { series: 'monitor_alarm_active{instance="a", unit="3", model="m", kind="batch"}', values: 0x4 1x14 0x20 }
      - { series: 'monitor_alarm_active{instance="a", unit="4", model="m", kind="data"}', values: 0x4 1x14 0x20 }
      - { series: 'monitor_unit_silent{instance="a", unit="5", model="m"}', values: 0x4 1x14 0x20 }
    promql_expr_test:
      - &quiet
        expr: group by (alertname, severity, unit) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - <<: *quiet
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="KpiRelatedFault", severity="critical", unit="1"}', value: 1 }
          - { labels: '{alertname="KpiUnrelatedFault", severity="warning", unit="2"}', value: 1 }
          - { labels: '{alertname="AbnormalBatch", severity="critical", unit="3"}', value: 1 }
          - { labels: '{alertname="DataProblem", severity="warning", unit="4"}', value: 1 }
          - { labels: '{alertname="SilentUnit", severity="warning", unit="5"}', value: 1 }
      - { <<: *quiet, eval_time: 20m }

  - name: a new unit's first alarm came and went before its first scrape
    interval: 1m
    input_series:
      - *up
      - { series: 'monitor_alarm_active{instance="a", unit="u", model="m", kind="batch"}', values: _x10 0x30 }
      - { series: 'monitor_alarms_raised_total{instance="a", unit="u", model="m", kind="batch"}', values: _x10 1x30 }
      - { series: 'monitor_alarm_raised_age_seconds{instance="a", unit="u", model="m", kind="batch"}', values: _x10 5+60x30 }
    promql_expr_test:
      - { <<: *quiet, eval_time: 9m }
      - &fires
        <<: *quiet
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="AbnormalBatch", severity="critical", unit="u"}', value: 1 }
      - { <<: *quiet, eval_time: 15m }

  - name: an alarm came and went, and its worker died before the next scrape
    interval: 1m
    input_series:
      - *up
      - { series: 'monitor_alarms_raised_total{instance="a", unit="u", model="m", kind="batch"}', values: 2x7 stale }
      - { series: 'monitor_alarms_raised_total{instance="b", unit="u", model="m", kind="batch"}', values: _x10 3x30 }
    promql_expr_test:
      - { <<: *quiet, eval_time: 9m }
      - *fires
      - { <<: *quiet, eval_time: 15m }

  - name: a restart, a rebalance, a long outage and lost state fire no old alarm
    interval: 1m
    input_series:
      - *up
      - { series: 'monitor_alarms_raised_total{instance="a", unit="restart", model="m", kind="batch"}', values: 4x9 stale _ 4x28 }
      - { series: 'monitor_alarms_raised_total{instance="a", unit="moved", model="m", kind="batch"}', values: 4x9 stale }
      - { series: 'monitor_alarms_raised_total{instance="b", unit="moved", model="m", kind="batch"}', values: _x11 4x29 }
      - { series: 'monitor_alarms_raised_total{instance="a", unit="outage", model="m", kind="batch"}', values: 4 stale _x30 4x8 }
      - { series: 'monitor_alarms_raised_total{instance="a", unit="lost", model="m", kind="batch"}', values: 4x9 0x30 }
    promql_expr_test:
      - *never

  - name: a raised alarm stays one alert through a rebalance, and links to its new worker
    interval: 1m
    input_series:
      - *up
      - { series: 'monitor_alarm_active{instance="a:1", unit="A&B \"1\"/\\", model="m", kind="kpi_related"}', values: 1x9 stale }
      - { series: 'monitor_unit_info{instance="a:1", unit="A&B \"1\"/\\", model="m"}', values: 1x9 stale }
      - { series: 'monitor_alarm_active{instance="b:2", unit="A&B \"1\"/\\", model="m", kind="kpi_related"}', values: _x12 1x28 }
      - { series: 'monitor_unit_info{instance="b:2", unit="A&B \"1\"/\\", model="m"}', values: _x12 1x28 }
    promql_expr_test:
      - expr: sum(changes(ALERTS_FOR_STATE[40m])) + count(count_over_time(ALERTS[40m]))
        eval_time: 40m
        exp_samples: [{ labels: "{}", value: 1 }]
    alert_rule_test:
      - alertname: KpiRelatedFault
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: critical, unit: 'A&B "1"/\', model: m }
            exp_annotations:
              summary: 'A&B "1"/\: a fault is moving a KPI. Quality is at risk.'
              page_url: http://b:2/unit?name=A%26B+%221%22%2F%5C
              dashboard_url: http://127.0.0.1:3000/d/monitor-continuous?var-unit=A%26B+%221%22%2F%5C
              runbook_url: http://127.0.0.1:3000/d/monitor-runbook?viewPanel=1

  - name: workers in trouble
    interval: 1m
    input_series:
      - { series: 'up{job="monitor", instance="a"}', values: 1x4 0x9 1x25 }
      - { series: 'monitor_ready{instance="b"}', values: 1x4 0x9 1x25 }
      - { series: 'monitor_lag_seconds{instance="c", partition="0"}', values: 0x4 70+60x9 0x25 }
      - { series: 'monitor_reload_ok{instance="d"}', values: 1x4 0x9 1x25 }
      - { series: 'monitor_rejected_total{instance="e", reason="not_json"}', values: 0x4 1x35 }
      - { series: 'monitor_incidents_total{instance="f", kind="offset_expired"}', values: _x5 1x35 }
      - { series: 'monitor_uptime_seconds{instance="f"}', values: _x5 5+60x35 }
    promql_expr_test:
      - &workers
        expr: group by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - <<: *workers
        eval_time: 11m
        exp_samples:
          - { labels: '{alertname="WorkerDown", instance="a"}', value: 1 }
          - { labels: '{alertname="WorkerNotReady", instance="b"}', value: 1 }
          - { labels: '{alertname="WorkerLagging", instance="c"}', value: 1 }
          - { labels: '{alertname="ReloadFailed", instance="d"}', value: 1 }
          - { labels: '{alertname="RejectedMessages", instance="e"}', value: 1 }
          - { labels: '{alertname="TopicIncident", instance="f"}', value: 1 }
      - { <<: *workers, eval_time: 16m }

  - name: no worker is known at all
    interval: 1m
    input_series:
      - { series: 'up{job="other", instance="a"}', values: 1x10 }
    promql_expr_test:
      - { <<: *workers, exp_samples: [{ labels: '{alertname="WorkerDown"}', value: 1 }] }
