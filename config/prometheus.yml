# Prometheus on the same machine as the example daemon, with the shipped alert rules.
global:
  scrape_interval: 10s

rule_files:
  - ../deploy/prometheus/rules.yml

scrape_configs:
  - job_name: monitor
    static_configs:
      - targets: [127.0.0.1:9464]
