# An example of a worker image with tasks' own tools. See "Your tasks' tools" in docs/deploy.md.
ARG DORAMI_IMAGE=dorami:local
FROM ${DORAMI_IMAGE}
USER root
RUN apt-get update \
 && apt-get install -y --no-install-recommends jq \
 && rm -rf /var/lib/apt/lists/*
USER 10001:10001
