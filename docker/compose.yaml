# A monitored cluster on one machine, with workers in three emulated regions. See docs/deploy.md.
#
#   docker compose up -d --build
#   docker compose exec coordinator dorami workers
#
# Each region is a network of its own, whose only way to the coordinator is a proxy that delays every byte.
x-link: &link
  extends: {file: services.yaml, service: delay-proxy}

x-worker: &worker
  extends: {file: services.yaml, service: worker}

x-ready:
  - &handed-out {condition: service_completed_successfully}
  - &started {condition: service_started}

services:
  coordinator:
    extends: {file: services.yaml, service: coordinator}
    ports: ["127.0.0.1:${DORAMI_PORT:-7420}:7420"]

  tokens:
    extends: {file: services.yaml, service: tokens}
    command:
      - |
        share-token worker /var/lib/dorami/worker.token /worker
        share-token metrics /var/lib/dorami/metrics.token /metrics
        cp /var/lib/dorami/ca.pem /metrics
    volumes: ["dorami-data:/var/lib/dorami:ro", "worker-token:/worker", "metrics-token:/metrics"]
    depends_on: {coordinator: {condition: service_healthy}}

  # It builds the image of all three links, so the other two wait for it.
  link-us:
    <<: *link
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: delay-proxy
      args: {BASE_IMAGE: "${DORAMI_BASE_IMAGE:-debian:bookworm-slim}"}
    command: [--listen, "0.0.0.0:7420", --to, "coordinator:7420", --rtt, "${RTT_US:-11}"]
    networks: [default, us]
    depends_on: {coordinator: *started}
  worker-us:
    <<: *worker
    environment: {DORAMI_REGION: us, DORAMI_JOIN: "https://link-us:7420", DORAMI_SLOTS: "${DORAMI_SLOTS:-4}"}
    networks: [us]
    depends_on: {tokens: *handed-out, link-us: *started}

  link-eu:
    <<: *link
    command: [--listen, "0.0.0.0:7420", --to, "coordinator:7420", --rtt, "${RTT_EU:-86}"]
    networks: [default, eu]
    depends_on: {link-us: *started}
  worker-eu:
    <<: *worker
    environment: {DORAMI_REGION: eu, DORAMI_JOIN: "https://link-eu:7420", DORAMI_SLOTS: "${DORAMI_SLOTS:-4}"}
    networks: [eu]
    depends_on: {tokens: *handed-out, link-eu: *started}

  link-asia:
    <<: *link
    command: [--listen, "0.0.0.0:7420", --to, "coordinator:7420", --rtt, "${RTT_ASIA:-182}"]
    networks: [default, asia]
    depends_on: {link-us: *started}
  worker-asia:
    <<: *worker
    environment: {DORAMI_REGION: asia, DORAMI_JOIN: "https://link-asia:7420", DORAMI_SLOTS: "${DORAMI_SLOTS:-4}"}
    networks: [asia]
    depends_on: {tokens: *handed-out, link-asia: *started}

  prometheus:
    extends: {file: services.yaml, service: prometheus}
    depends_on: {tokens: *handed-out}

  grafana:
    extends: {file: services.yaml, service: grafana}
    depends_on: {prometheus: *started}

networks: {us: {}, eu: {}, asia: {}}
volumes: {dorami-data: {}, worker-token: {}, metrics-token: {}, prometheus-data: {}}
