# From the top of the checkout: docker build -f docker/Dockerfile -t dorami:local .
#
# Any image that has Debian 12's packages will do as the base.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS toolchain
WORKDIR /src
COPY scripts/packages/build.txt /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive xargs -a /tmp/build.txt apt-get install -y --no-install-recommends dpkg-dev file \
 && rm -rf /var/lib/apt/lists/*

FROM toolchain AS delay-proxy-build
COPY tests/support/delay_proxy.cpp .
RUN g++ -std=c++20 -O2 -s -o /delay_proxy delay_proxy.cpp

# For compose.yaml's emulated regions alone.
FROM ${BASE_IMAGE} AS delay-proxy
COPY --from=delay-proxy-build /delay_proxy /usr/local/bin/
USER 65534:65534
ENTRYPOINT ["delay_proxy"]

FROM toolchain AS build
COPY . .
# Files are compiled in batches, so that Boost is read once for each.
RUN cmake --preset release -DDORAMI_TESTS=OFF -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16 \
 && cmake --build build/release --target dorami --parallel "$(nproc)" \
 && cpack --config build/release/CPackConfig.cmake -B build/package \
 && mv build/package/*.deb /dorami.deb \
 && rm -rf build

FROM ${BASE_IMAGE} AS runtime
COPY --from=build /dorami.deb /tmp/
# The ids are fixed, so that a volume stays usable from one image to the next.
RUN groupadd --gid 10001 dorami \
 && useradd --uid 10001 --gid dorami --create-home dorami \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/dorami.deb tini \
 && rm -rf /var/lib/apt/lists/* /tmp/dorami.deb
COPY docker/share-token /usr/local/bin/
ENV DORAMI_DATA=/var/lib/dorami DORAMI_LISTEN=0.0.0.0:7420
USER 10001:10001
WORKDIR /home/dorami
HEALTHCHECK --interval=5s --timeout=10s --start-period=30s CMD ["dorami", "health"]
ENTRYPOINT ["tini", "--", "dorami"]
CMD ["coordinator"]
