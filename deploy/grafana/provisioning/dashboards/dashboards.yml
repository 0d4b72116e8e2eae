apiVersion: 1
providers:
  - name: spatial-health
    type: file
    options: {path: /etc/grafana/dashboards}
