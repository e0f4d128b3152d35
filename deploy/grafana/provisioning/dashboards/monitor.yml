apiVersion: 1

providers:
  - name: monitor
    folder: Monitor
    type: file
    options:
      path: /etc/grafana/dashboards
