# Three NATS servers, and two workers in the pool "default". See docs/operating.md.
#   deploy/make-secrets.sh
#   docker compose up --build --wait
#   docker compose exec worker-1 acpbus --on default demo exec 'echo hello'
name: acpbus

x-nats: &nats
  image: nats:2.14-alpine
  command: [nats-server, --config, /etc/nats/acpbus.conf]
  restart: unless-stopped
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 30s

# nats-server parses a variable's value as config text, so each secret is given in quotes of its own.
x-nats-environment: &nats-environment
  CLIENT_TOKEN: '"${ACPBUS_BUS_TOKEN:?run deploy/make-secrets.sh}"'
  ROUTE_PASSWORD: '"${NATS_ROUTE_PASSWORD:?run deploy/make-secrets.sh}"'
  ROUTES: >-
    ["nats://route:${NATS_ROUTE_PASSWORD:?run deploy/make-secrets.sh}@nats-1:6222",
    "nats://route:${NATS_ROUTE_PASSWORD:?run deploy/make-secrets.sh}@nats-2:6222",
    "nats://route:${NATS_ROUTE_PASSWORD:?run deploy/make-secrets.sh}@nats-3:6222"]

x-mounts:
  - &nats-config ./deploy/nats.conf:/etc/nats/acpbus.conf:ro
  - &nats-tls ./deploy/tls:/etc/nats/tls:ro
  - &worker-config ./deploy/worker.json:/var/lib/acpbus/config.json:ro
  - &worker-ca ./deploy/tls/ca.pem:/etc/acpbus/ca.pem:ro
  - &workspace ${ACPBUS_WORKSPACE:-workspace}:/workspace
  # A worker that takes a session over loads the agent's own history. Most agents keep it in the home folder.
  - &history history:/home/node
  - &demo-history demo-history:/var/lib/acpbus/demo

x-worker: &worker
  build: .
  init: true
  restart: unless-stopped
  # Longer than the supervisor's own shutdown deadlines.
  stop_grace_period: 20s
  environment:
    ACPBUS_BUS: tls://nats-1:4222,tls://nats-2:4222,tls://nats-3:4222
    ACPBUS_BUS_CA: /etc/acpbus/ca.pem
    ACPBUS_BUS_TOKEN: ${ACPBUS_BUS_TOKEN:?run deploy/make-secrets.sh}
    # Passed on from .env or the shell, where they are set.
    ANTHROPIC_API_KEY:
    OPENAI_API_KEY:
  depends_on:
    nats-1: { condition: service_healthy }
    nats-2: { condition: service_healthy }
    nats-3: { condition: service_healthy }
  healthcheck:
    test: [CMD-SHELL, 'acpbus --format json supervisor status | grep -q ''"farm":"connected"''']
    interval: 10s
    start_period: 30s

services:
  nats-1:
    <<: *nats
    environment: { <<: *nats-environment, SERVER_NAME: nats-1 }
    ports: ["${ACPBUS_PUBLISH_ON:-127.0.0.1}:4222:4222"]
    volumes: [*nats-config, *nats-tls, "nats-1:/data"]
  nats-2:
    <<: *nats
    environment: { <<: *nats-environment, SERVER_NAME: nats-2 }
    ports: ["${ACPBUS_PUBLISH_ON:-127.0.0.1}:4223:4222"]
    volumes: [*nats-config, *nats-tls, "nats-2:/data"]
  nats-3:
    <<: *nats
    environment: { <<: *nats-environment, SERVER_NAME: nats-3 }
    ports: ["${ACPBUS_PUBLISH_ON:-127.0.0.1}:4224:4222"]
    volumes: [*nats-config, *nats-tls, "nats-3:/data"]
  worker-1:
    <<: *worker
    hostname: worker-1
    volumes: ["worker-1:/var/lib/acpbus", *worker-config, *worker-ca, *workspace, *history, *demo-history]
  worker-2:
    <<: *worker
    hostname: worker-2
    volumes: ["worker-2:/var/lib/acpbus", *worker-config, *worker-ca, *workspace, *history, *demo-history]

volumes:
  nats-1:
  nats-2:
  nats-3:
  worker-1:
  worker-2:
  workspace:
  history:
  demo-history:
