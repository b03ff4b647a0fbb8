apiVersion: 1
providers:
  - name: enricher
    type: file
    options: {path: /etc/grafana/dashboards}
