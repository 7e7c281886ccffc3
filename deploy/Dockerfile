# From the repository's root: docker build -f deploy/Dockerfile -t skillhost .

FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p skillhost

FROM debian:bookworm-slim
# git is for syncing skills from a repository.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --no-create-home skillhost \
    && install -d -o skillhost -m 700 /data
COPY --from=build /src/target/release/skillhost /usr/local/bin/
USER 10001
ENV SKILLHOST_DATA_DIR=/data SKILLHOST_LISTEN=0.0.0.0:8080 SKILLHOST_LOG_FORMAT=json
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["skillhost"]
CMD ["serve"]
