# The service for a team. See docs/service.md.
x-tfbisect: &tfbisect
  image: ${TFBISECT_IMAGE:-tfbisect:local}
  pull_policy: never
  init: true
  volumes:
    - secrets:/secrets:ro
    # Two optional files of the host's, each given by its absolute path. /dev/null stands in for one that is not set.
    - &authorities ${SSL_CERT_FILE:-/dev/null}:${SSL_CERT_FILE:-/no-authorities}:ro
    - &signing-keys ${TFBISECT_SIGNING_KEYS:-/dev/null}:${TFBISECT_SIGNING_KEYS:-/no-signing-keys}:ro

# A variable with no value is passed on if the host has it.
x-proxies: &proxies
  HTTPS_PROXY:
  https_proxy:
  HTTP_PROXY:
  http_proxy:
  NO_PROXY:
  no_proxy:

x-settings: &settings
  <<: *proxies
  SSL_CERT_FILE:
  TFBISECT_SIGNING_KEYS:
  TFBISECT_DATABASE_URL_FILE: /secrets/database_url
  TFBISECT_BROKER_URL_FILE: /secrets/broker_url
  TFBISECT_SOURCE: ${TFBISECT_SOURCE:-}
  TFBISECT_CHANNEL: ${TFBISECT_CHANNEL:-}
  TFBISECT_RELEASES: ${TFBISECT_RELEASES:-}
  TFBISECT_MIRRORS: ${TFBISECT_MIRRORS:-}
  TFBISECT_PUBLIC_URL: ${TFBISECT_PUBLIC_URL:-}
  TFBISECT_WEBHOOK_URL: ${TFBISECT_WEBHOOK_URL:-}

x-checked: &checked
  interval: 3s
  timeout: 10s
  retries: 10
  start_period: 60s

services:
  # Builds the image, and makes the passwords once. Each installation has its own.
  secrets:
    <<: *tfbisect
    build:
      context: .
      args:
        <<: *proxies
        PYTHON_IMAGE: ${TFBISECT_PYTHON_IMAGE:-python:3.11}
    user: "0"
    network_mode: none
    volumes:
      - secrets:/secrets
    command:
      - python
      - -c
      - |
        from pathlib import Path
        from secrets import token_hex

        for name, url_name, url in (
            ("postgres", "database_url", "postgresql://tfbisect:{}@postgres/tfbisect"),
            ("redis", "broker_url", "redis://:{}@redis/0"),
        ):
            password = Path("/secrets", name)
            if not password.exists():
                password.write_text(token_hex(24))
            Path("/secrets", url_name).write_text(url.format(password.read_text()))

  postgres:
    image: ${TFBISECT_POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    environment:
      POSTGRES_USER: tfbisect
      POSTGRES_PASSWORD_FILE: /secrets/postgres
    volumes:
      - secrets:/secrets:ro
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *checked
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, tfbisect]
    depends_on:
      secrets: {condition: service_completed_successfully}

  # Holds only wake-up calls, so it saves nothing.
  redis:
    image: ${TFBISECT_REDIS_IMAGE:-redis:7}
    restart: unless-stopped
    user: "65534"
    command: [sh, -c, 'exec redis-server --save "" --requirepass "$$(cat /secrets/redis)"']
    volumes:
      - secrets:/secrets:ro
    healthcheck:
      <<: *checked
      test: [CMD-SHELL, 'test "$$(REDISCLI_AUTH=$$(cat /secrets/redis) redis-cli ping)" = PONG']
    depends_on:
      secrets: {condition: service_completed_successfully}

  migrate:
    <<: *tfbisect
    command: [tfbisect, migrate, --lock]
    environment: *settings
    depends_on:
      postgres: {condition: service_healthy}

  api:
    <<: *tfbisect
    restart: unless-stopped
    command: [tfbisect, serve, --no-workers, --host, 0.0.0.0]
    environment:
      <<: *settings
      TFBISECT_REPOSITORIES: ${TFBISECT_REPOSITORIES:-}
    ports:
      - "${TFBISECT_LISTEN:-127.0.0.1:8080}:8080"
    healthcheck:
      <<: *checked
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8080/healthz')
    depends_on: &prepared
      migrate: {condition: service_completed_successfully}
      redis: {condition: service_healthy}

  worker:
    <<: *tfbisect
    restart: unless-stopped
    user: "0"
    command: [tfbisect, worker]
    environment:
      <<: *settings
      TFBISECT_REPOSITORIES: ${TFBISECT_REPOSITORIES:-}
      GOPROXY:
      GOPRIVATE:
      GONOPROXY:
      TFBISECT_SANDBOX: docker
      TFBISECT_SLOTS: ${TFBISECT_SLOTS:-}
      TFBISECT_MEMORY: ${TFBISECT_MEMORY:-}
      TFBISECT_CACHE_LIMIT: ${TFBISECT_CACHE_LIMIT:-}
      TFBISECT_CACHE: ${TFBISECT_HOST_CACHE:-/var/cache/tfbisect}
      TFBISECT_ALIVE_FILE: /tmp/alive
    volumes:
      - secrets:/secrets:ro
      - *authorities
      - *signing-keys
      # Whoever holds this socket is root on the host. Sandboxes never get it.
      - /var/run/docker.sock:/var/run/docker.sock
      # The engine mounts binaries into sandboxes by their path on the host, so both paths are the same.
      - ${TFBISECT_HOST_CACHE:-/var/cache/tfbisect}:${TFBISECT_HOST_CACHE:-/var/cache/tfbisect}:z
    # SELinux would keep the worker from the socket. The :z above lets sandboxes, which keep their labels, read.
    security_opt: [label=disable]
    healthcheck:
      <<: *checked
      test: [CMD, python, -c, "import os, time; exit(time.time() - os.stat('/tmp/alive').st_mtime > 30)"]
    depends_on: *prepared

volumes:
  database:
  secrets:
