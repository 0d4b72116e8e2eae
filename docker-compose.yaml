# A stack to try things on one machine. It has no logins, so every port is bound to loopback.
name: spatial-health

x-warehouse: &warehouse postgresql://gis:${POSTGRES_PASSWORD:-local-only}@postgis:5432/gis

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 12
  start_period: 30s

x-our-image: &our-image
  build: {context: ., dockerfile: deploy/Dockerfile}

services:
  postgis:
    image: postgis/postgis:15-3.3
    platform: linux/amd64
    environment:
      POSTGRES_USER: gis
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-local-only}
    ports: ["127.0.0.1:5432:5432"]
    volumes:
      - postgis:/var/lib/postgresql/data
      - ./deploy/airflow_database.sql:/docker-entrypoint-initdb.d/20_airflow.sql:ro
      - ./sql/demo/schema.sql:/docker-entrypoint-initdb.d/30_demo.sql:ro
    healthcheck:
      <<: *health
      # Over TCP: while it runs the scripts above, the server answers on its socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, gis]

  airflow:
    <<: *our-image
    command: standalone
    environment:
      AIRFLOW__CORE__EXECUTOR: LocalExecutor
      AIRFLOW__CORE__LOAD_EXAMPLES: "false"
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS: "true"
      AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://gis:${POSTGRES_PASSWORD:-local-only}@postgis:5432/airflow
      AIRFLOW__TRACES__OTEL_ON: "true"
      AIRFLOW_CONN_GIS_WAREHOUSE: *warehouse
      SPATIAL_HEALTH_LEDGER: *warehouse
      OTEL_EXPORTER_OTLP_ENDPOINT: http://otel-collector:4317
      OTEL_EXPORTER_OTLP_PROTOCOL: grpc
      OTEL_SERVICE_NAME: airflow
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./dags:/opt/airflow/dags:ro"]
    depends_on:
      postgis: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, "http://127.0.0.1:8080/api/v2/monitor/health"]

  exporter:
    <<: *our-image
    entrypoint: [spatial-health, exporter, --host, 0.0.0.0, --port, "9466"]
    environment:
      SPATIAL_HEALTH_LEDGER: *warehouse
    ports: ["127.0.0.1:9466:9466"]
    depends_on:
      postgis: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, "http://127.0.0.1:9466/metrics"]

  otel-collector:
    image: otel/opentelemetry-collector:0.111.0
    command: [--config=/etc/otel-collector.yml]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    volumes: ["./deploy/otel-collector.yml:/etc/otel-collector.yml:ro"]
    healthcheck:
      <<: *health
      # The image has no shell and no HTTP client, so this shows only that its config is sound.
      test: [CMD, /otelcol, validate, --config=/etc/otel-collector.yml]

  jaeger:
    image: jaegertracing/all-in-one:1.62.0
    ports: ["127.0.0.1:16686:16686"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:14269/"]

  prometheus:
    image: prom/prometheus:v2.42.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alert_rules:/etc/prometheus/alert_rules:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    image: prom/alertmanager:v0.25.0
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./alert_rules/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9093/-/ready"]

  alert-log:
    image: python:3.11.9-alpine
    command: [python, /alert_log.py, 0.0.0.0, "9099"]
    volumes: ["./deploy/alert_log.py:/alert_log.py:ro"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9099/"]

  grafana:
    image: grafana/grafana:11.3.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

volumes:
  postgis:
