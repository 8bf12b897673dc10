# Two nodes and one server of each store, on one host. See docs/deploying.md.
name: tickwell

# Docker's default driver never deletes a container's output.
x-rotated: &rotated
  driver: local

x-tickwell: &tickwell
  logging: *rotated
  build:
    context: ..
    dockerfile: docker/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  # A first process that collects the web workers of a master that has died.
  init: true
  environment:
    TICKWELL_POSTGRES_URL: postgresql://tickwell:${POSTGRES_PASSWORD:?see docs/deploying.md}@postgres:5432/tickwell
    TICKWELL_CLICKHOUSE_URL: http://tickwell:${CLICKHOUSE_PASSWORD:?see docs/deploying.md}@clickhouse:8123
    TICKWELL_KAFKA_SERVERS: kafka:9092
    TICKWELL_TOKEN_SECRET: ${TICKWELL_TOKEN_SECRET:?see docs/deploying.md}
    TICKWELL_ALLOWED_NETWORKS: ${TICKWELL_ALLOWED_NETWORKS:-}
    TICKWELL_PROCESSES: "2"

x-node: &node
  <<: *tickwell
  restart: unless-stopped
  # Longer than the drain, and the 4 s that a node takes to close.
  stop_grace_period: 35s
  depends_on:
    migrate: {condition: service_completed_successfully}

x-checked: &checked
  interval: 5s
  timeout: 15s
  retries: 24

services:
  node-1:
    <<: *node
    ports: ["127.0.0.1:8420:8420"]

  node-2:
    <<: *node
    ports: ["127.0.0.1:8421:8420"]

  migrate:
    <<: *tickwell
    command: [migrate]
    healthcheck: {disable: true}
    depends_on:
      postgres: {condition: service_healthy}
      kafka: {condition: service_healthy}
      clickhouse: {condition: service_healthy}

  postgres:
    image: postgres:18
    restart: unless-stopped
    logging: *rotated
    command:
      - postgres
      # Two nodes with all their extra dispatchers need more than the default 100.
      - --max_connections=200
      - --shared_buffers=512MB
      - --max_wal_size=4GB
      # A failed statement's text or row may hold a payload.
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    shm_size: 256mb
    environment:
      POSTGRES_USER: tickwell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      <<: *checked
      # Over TCP, on which the image's first, temporary server does not listen.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tickwell]

  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    logging: *rotated
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *checked
      # Each check starts a JVM.
      interval: 20s
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]

  clickhouse:
    image: clickhouse/clickhouse-server:26.11
    restart: unless-stopped
    logging: *rotated
    environment:
      CLICKHOUSE_USER: tickwell
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD}
      CLICKHOUSE_DEFAULT_ACCESS_MANAGEMENT: "1"
      ANALYST_PASSWORD: ${ANALYST_PASSWORD:?see docs/deploying.md}
    ports: ["127.0.0.1:8123:8123"]
    ulimits:
      nofile: 262144
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./analyst.xml:/etc/clickhouse-server/users.d/analyst.xml:ro
      - ./clickhouse-logs.xml:/etc/clickhouse-server/config.d/logs.xml:ro
    healthcheck:
      <<: *checked
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:8123/ping"]

volumes:
  postgres:
  kafka:
  clickhouse:
