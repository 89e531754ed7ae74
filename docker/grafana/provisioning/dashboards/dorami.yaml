apiVersion: 1
providers:
  - name: Dorami
    type: file
    options: {path: /etc/grafana/dashboards}
