# A worker host. It dials out, and publishes no port. See docs/deploy.md.
#
#   printf '%s\n' DORAMI_URL=https://dorami.example.com:7420 DORAMI_REGION=eu-west > .env
#   cp …/worker.token .
#   docker compose up -d --build
services:
  # Workers are not root, so they could not read a file that is yours alone.
  tokens:
    extends: {file: ../services.yaml, service: tokens}
    build:
      context: ../..
      dockerfile: docker/Dockerfile
      args: {BASE_IMAGE: "${DORAMI_BASE_IMAGE:-debian:bookworm-slim}"}
    command: [share-token worker /run/secrets/worker.token /worker]
    secrets: [worker.token]
    volumes: ["worker-token:/worker"]

  worker:
    extends: {file: ../services.yaml, service: worker}
    environment:
      DORAMI_JOIN: ${DORAMI_URL:?put the coordinator's https://HOST:PORT in .env}
      DORAMI_REGION: ${DORAMI_REGION:?put the name of this host's region in .env}
      DORAMI_NAME: ${DORAMI_NAME:-}
      DORAMI_SLOTS: ${DORAMI_SLOTS:-}
      DORAMI_LABEL: ${DORAMI_LABEL:-}
      DORAMI_RESOURCE: ${DORAMI_RESOURCE:-}
    # 0 is no limit.
    cpus: ${WORKER_CPUS:-0}
    depends_on: {tokens: {condition: service_completed_successfully}}

volumes: {worker-token: {}}

# Not a volume, since Compose would make a folder in place of a file that was forgotten.
secrets:
  worker.token: {file: "${WORKER_TOKEN_FILE:-./worker.token}"}
