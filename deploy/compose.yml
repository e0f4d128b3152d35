# The whole path on one machine, fed by a replay of the simulated plant. See docs/deploy.md.
name: monitor

x-monitor: &monitor
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  volumes:
    - ./compose:/etc/monitor:ro
    - plant:/var/lib/monitor:ro
  depends_on:
    kafka: { condition: service_healthy }
    fit: { condition: service_completed_successfully }

services:
  # It has no authentication, so no port is published.
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --list
      interval: 15s
      start_period: 60s

  fit:
    <<: *monitor
    entrypoint: [python, /etc/monitor/prepare.py, /var/lib/monitor]
    healthcheck: { disable: true }
    volumes:
      - ./compose:/etc/monitor:ro
      - plant:/var/lib/monitor
    depends_on: {}

  monitor:
    <<: *monitor
    restart: unless-stopped
    stop_grace_period: 30s
    ports: [127.0.0.1:9464:9464]

  replay:
    <<: *monitor
    healthcheck: { disable: true }
    command: >-
      replay /var/lib/monitor/cstr-live.csv /var/lib/monitor/reactor-live.csv
      --config /etc/monitor/monitor.toml --speed 60 --start now

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    cap_drop: [ALL]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: [127.0.0.1:9090:9090]

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    cap_drop: [ALL]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it to the password that you want for admin}
      GF_SERVER_ROOT_URL: http://127.0.0.1:3000
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/plant.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      PROMETHEUS_URL: http://prometheus:9090
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: [127.0.0.1:3000:3000]

volumes:
  kafka:
  plant:
  prometheus:
  grafana:
