global:
  scrape_interval: 10s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: monitor # WorkerDown looks for this name
    static_configs:
      - targets: [monitor:9464]
        labels:
          # Links to the status page are http://<instance>/, so this is the browser's address for it.
          instance: 127.0.0.1:9464
