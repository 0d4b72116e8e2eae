global:
  scrape_interval: 15s

rule_files:
  - alert_rules/*.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: spatial-health
    static_configs:
      - targets: ["exporter:9466"]
