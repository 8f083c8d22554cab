# Kafka, MySQL, Redis and two members that run the jobs in ./jobs, for a trial on one machine:
#
#   export DB_PASSWORD=$(openssl rand -hex 16) SPILLWAY_TOKEN=$(openssl rand -hex 16)
#   docker compose -f configs/deploy/compose.yaml up --build
#
# Kafka is then at localhost:9092, and the consoles at localhost:7745 and localhost:7746. An edit in ./jobs takes
# effect within seconds.

name: spillway

services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      retries: 12

  orders-topic: &topic
    image: apache/kafka:4.1.0
    entrypoint: [/opt/kafka/bin/kafka-topics.sh]
    command: [--bootstrap-server, "kafka:19092", --create, --if-not-exists, --topic, orders, --partitions, "4"]
    depends_on:
      kafka: { condition: service_healthy }

  clicks-topic:
    <<: *topic
    command: [--bootstrap-server, "kafka:19092", --create, --if-not-exists, --topic, clicks, --partitions, "4"]

  mysql:
    image: mysql:8.4
    command: [--local-infile=1]
    environment:
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
      MYSQL_DATABASE: shop
      MYSQL_USER: etl
      MYSQL_PASSWORD_FILE: /run/secrets/db-password
    secrets: [db-password]
    volumes: ["../orders-mysql.sql:/docker-entrypoint-initdb.d/orders.sql:ro"]
    healthcheck:
      # Over TCP, which the server opens only once it has made the table.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1]
      interval: 5s
      retries: 24

  redis:
    image: redis:7

  member-1: &member
    build: { context: ../.., dockerfile: configs/deploy/Dockerfile }
    command: [run, /etc/spillway/jobs, --memory-limit, 512MiB]
    mem_limit: 768m
    ports: ["127.0.0.1:7745:7745"]
    # The whole folder: a file that is mounted alone keeps its old content when an editor replaces it.
    volumes: ["./jobs:/etc/spillway/jobs:ro"]
    secrets:
      - { source: db-password, target: /etc/spillway/secrets/db-password }
      - { source: console-token, target: /etc/spillway/secrets/console-token }
    environment:
      KAFKA_BROKERS: kafka:19092
      DB_URL: jdbc:mysql://mysql:3306/shop
      DB_USER: etl
      REDIS_URL: redis://redis:6379/0
      SPILLWAY_LISTEN: 0.0.0.0:7745
    restart: on-failure
    stop_grace_period: 45s
    depends_on:
      orders-topic: { condition: service_completed_successfully }
      clicks-topic: { condition: service_completed_successfully }
      mysql: { condition: service_healthy }
      redis: { condition: service_started }

  member-2:
    <<: *member
    ports: ["127.0.0.1:7746:7745"]

secrets:
  db-password: { environment: DB_PASSWORD }
  console-token: { environment: SPILLWAY_TOKEN }
