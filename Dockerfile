FROM node:24-trixie-slim AS package
WORKDIR /source
COPY . .
RUN npm ci && npm pack --pack-destination /tmp

FROM node:24-trixie-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates git nats-server && rm -rf /var/lib/apt/lists/*
COPY --from=package /tmp/acpbus-*.tgz /tmp/
RUN npm install --global /tmp/acpbus-*.tgz && rm /tmp/acpbus-*.tgz
USER node
WORKDIR /workspace
CMD ["acpbus", "supervisor", "run"]
