# The coordinator's host, with Prometheus and Grafana. See docs/deploy.md.
#
#   echo DORAMI_BIND=0.0.0.0 > .env      or the one address of this host that workers can reach
#   docker compose up -d --build
services:
  coordinator:
    extends: {file: ../services.yaml, service: coordinator}
    ports: ["${DORAMI_BIND:?put the address that workers reach, or 0.0.0.0 for all, in .env}:${DORAMI_PORT:-7420}:7420"]

  tokens:
    extends: {file: ../services.yaml, service: tokens}
    command:
      - |
        share-token metrics /var/lib/dorami/metrics.token /metrics
        cp /var/lib/dorami/ca.pem /metrics
    volumes: ["dorami-data:/var/lib/dorami:ro", "metrics-token:/metrics"]
    depends_on: {coordinator: {condition: service_healthy}}

  prometheus:
    extends: {file: ../services.yaml, service: prometheus}
    depends_on: {tokens: {condition: service_completed_successfully}}

  grafana:
    extends: {file: ../services.yaml, service: grafana}
    depends_on: {prometheus: {condition: service_started}}

volumes: {dorami-data: {}, metrics-token: {}, prometheus-data: {}}
