apiVersion: 1

datasources:
  - name: Monitor Prometheus
    uid: monitor-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
    jsonData:
      timeInterval: 10s # the scrape interval
