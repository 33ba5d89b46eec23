# A supervisor with its embedded bus, for a server where agents keep running. Its state is in a volume.
#   docker compose up --detach --build
#   docker compose exec acpbus acpbus demo exec 'echo hello'
services:
  acpbus:
    build: .
    init: true
    restart: unless-stopped
    # Longer than the supervisor's own shutdown deadlines.
    stop_grace_period: 20s
    volumes:
      - home:/home/node
      - ${ACPBUS_WORKSPACE:-.}:/workspace
    healthcheck:
      test: ["CMD-SHELL", 'test "$$(acpbus --format quiet supervisor status)" = running']
      interval: 30s
      start_period: 10s

volumes:
  home:
