# Two coordinators on a PostgreSQL primary and its synchronous replica, on one machine. See docs/high-availability.md.
#
#   echo "DATABASE_PASSWORD=$(openssl rand -hex 16)" > .env
#   docker compose up -d --build
#   docker compose exec coordinator-b dorami workers
x-password: &password
  PGPASSWORD: ${DATABASE_PASSWORD:?put the password that the database is to have in .env}

x-database: &database
  image: ${DORAMI_DATABASE_IMAGE:-dorami-database:local}
  pull_policy: never
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment: *password
  networks: [database]

x-coordinator: &coordinator
  extends: {file: ../services.yaml, service: coordinator}
  environment:
    <<: *password
    DORAMI_STORE: postgresql://dorami@database-a,database-b/dorami
    DORAMI_SAN: coordinator-a,coordinator-b,${DORAMI_SAN:-}
    # For the commands that you run in the container.
    DORAMI_URL: &urls https://coordinator-a:7420,https://coordinator-b:7420
    DORAMI_TOKEN_FILE: /var/lib/dorami/admin.token
  healthcheck: {test: [CMD, dorami, health, --url, "https://127.0.0.1:7420"]}
  networks: [default, database]

services:
  database-a:
    <<: *database
    build:
      context: .
      args: {BASE_IMAGE: "${DORAMI_BASE_IMAGE:-debian:bookworm-slim}"}
    command: [primary]
    volumes: ["database-a:/var/lib/postgresql"]

  database-b:
    <<: *database
    command: [replica, database-a]
    volumes: ["database-b:/var/lib/postgresql"]
    depends_on: {database-a: {condition: service_healthy}}

  coordinator-a:
    <<: *coordinator
    ports: ["127.0.0.1:${DORAMI_PORT_A:-7420}:7420"]
    volumes: ["coordinator-a:/var/lib/dorami"]
    depends_on: {database-b: {condition: service_healthy}}

  coordinator-b:
    <<: *coordinator
    ports: ["127.0.0.1:${DORAMI_PORT_B:-7421}:7420"]
    volumes: ["coordinator-b:/var/lib/dorami"]
    depends_on: {database-b: {condition: service_healthy}}

  tokens:
    extends: {file: ../services.yaml, service: tokens}
    command:
      - |
        share-token worker /var/lib/dorami/worker.token /worker
        share-token metrics /var/lib/dorami/metrics.token /metrics
        cp /var/lib/dorami/ca.pem /metrics
    volumes: ["coordinator-a:/var/lib/dorami:ro", "worker-token:/worker", "metrics-token:/metrics"]
    depends_on: {coordinator-a: {condition: service_healthy}}

  worker:
    extends: {file: ../services.yaml, service: worker}
    environment: {DORAMI_REGION: local, DORAMI_JOIN: *urls, DORAMI_SLOTS: "${DORAMI_SLOTS:-4}"}
    depends_on: {tokens: {condition: service_completed_successfully}}

  prometheus:
    extends: {file: ../services.yaml, service: prometheus}
    command: [--config.file=/etc/prometheus/coordinators.yml, --storage.tsdb.path=/prometheus]
    volumes: ["./prometheus.yml:/etc/prometheus/coordinators.yml:ro"]
    depends_on: {tokens: {condition: service_completed_successfully}}

# Tasks can't reach the database.
networks: {database: {internal: true}}
volumes:
  database-a: {}
  database-b: {}
  coordinator-a: {}
  coordinator-b: {}
  worker-token: {}
  metrics-token: {}
  prometheus-data: {}
