# The services that the compose.yaml files extend. This file is not run by itself.
x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}

# These images are built here, and no registry has them.
x-ours: &ours
  <<: *confined
  pull_policy: never

services:
  coordinator:
    <<: *ours
    image: ${DORAMI_IMAGE:-dorami:local}
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: {BASE_IMAGE: "${DORAMI_BASE_IMAGE:-debian:bookworm-slim}"}
    command: [coordinator]
    environment:
      # Prometheus checks the certificate for the first name.
      DORAMI_SAN: coordinator,${DORAMI_SAN:-}
      DORAMI_RETAIN: ${DORAMI_RETAIN:-}
      DORAMI_LOG_FORMAT: ${DORAMI_LOG_FORMAT:-}
    read_only: true
    tmpfs: [/tmp, "/home/dorami:uid=10001,gid=10001,mode=700"]
    volumes: ["dorami-data:/var/lib/dorami"]

  # Runs once at each `up`, and hands tokens to the volumes that other services mount.
  tokens:
    <<: *ours
    restart: "no"
    image: ${DORAMI_IMAGE:-dorami:local}
    entrypoint: [sh, -ec]
    # Root owns a new volume, and may have to read a file that is another user's alone.
    user: "0:0"
    cap_add: [DAC_OVERRIDE]
    read_only: true
    network_mode: none
    healthcheck: {disable: true}

  worker:
    <<: *ours
    image: ${DORAMI_WORKER_IMAGE:-dorami:local}
    # The container's id ends the name, and the data folder is the container's own, so replicas share neither.
    entrypoint: [tini, --, sh, -c, 'exec dorami worker --name "$${DORAMI_NAME:-$$DORAMI_REGION}-$$HOSTNAME"']
    environment:
      DORAMI_TOKEN_FILE: /run/dorami/worker.token
      DORAMI_GRACE: 30s
      DORAMI_LOG_FORMAT: ${DORAMI_LOG_FORMAT:-}
    # The grace, 5 s from SIGTERM to SIGKILL for the tasks that outlast it, and time to report.
    stop_grace_period: 45s
    volumes: ["worker-token:/run/dorami:ro"]

  delay-proxy:
    <<: *ours
    image: ${DORAMI_PROXY_IMAGE:-dorami-delay-proxy:local}
    read_only: true

  prometheus:
    <<: *confined
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command: [--config.file=/etc/prometheus/dorami/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./prometheus:/etc/prometheus/dorami:ro
      - metrics-token:/run/dorami:ro
      - prometheus-data:/prometheus

  # Everything in it is provisioned, so it needs no account and no volume.
  grafana:
    <<: *confined
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.2.1}
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dorami.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
