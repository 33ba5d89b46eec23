FROM node:24-trixie-slim AS package
WORKDIR /source
COPY . .
RUN npm ci && npm pack --pack-destination /tmp

FROM node:24-trixie-slim
# Even on an outside cluster, a supervisor keeps a private nats-server.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates git nats-server && rm -rf /var/lib/apt/lists/*
COPY --from=package /tmp/acpbus-*.tgz /tmp/
RUN npm install --global /tmp/acpbus-*.tgz && rm /tmp/acpbus-*.tgz
# A new volume takes its owner from the folder that it is mounted on. The home folder is emptied, since two containers
# that fill one new volume at the same moment can collide.
RUN install -d -o node -g node -m 700 /var/lib/acpbus /var/lib/acpbus/demo \
  && install -d -o node -g node /workspace \
  && find /home/node -mindepth 1 -delete
ENV HOME=/home/node
ENV ACPBUS_HOME=/var/lib/acpbus
USER node
WORKDIR /workspace
CMD ["acpbus", "supervisor", "run"]
