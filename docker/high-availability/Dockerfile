# Debian's PostgreSQL, for compose.yaml in this folder.
ARG BASE_IMAGE=debian:bookworm-slim
FROM ${BASE_IMAGE}
RUN mkdir /etc/postgresql-common \
 && echo "create_main_cluster = false" > /etc/postgresql-common/createcluster.conf \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-confold \
    postgresql openssl \
 && ln -s /usr/lib/postgresql/*/bin/* /usr/local/bin/ \
 && rm -rf /var/lib/apt/lists/*
COPY run-database /usr/local/bin/
ENV PGDATA=/var/lib/postgresql/data
USER postgres
WORKDIR /var/lib/postgresql
# A fast shutdown: on SIGTERM it would wait for the coordinators to leave.
STOPSIGNAL SIGINT
HEALTHCHECK --interval=2s --start-period=60s CMD ["pg_isready", "-q"]
ENTRYPOINT ["run-database"]
