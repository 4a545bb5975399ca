# One Kafka broker, both daemons and the bundled samples as a feed. For a trial, not for production:
# there is one copy of the data, and no authentication. Every port is on loopback.
#
#   docker compose -f docker/compose.yaml up --build
name: stream-hmm

x-client: &client
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment: &environment
    STREAM_HMM_KAFKA__BOOTSTRAP: kafka:19092
  depends_on:
    kafka:
      condition: service_healthy
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-daemon: &daemon
  <<: *client
  environment:
    <<: *environment
    STREAM_HMM_KAFKA__METRICS_ADDRESS: 0.0.0.0:9464
  restart: unless-stopped
  stop_grace_period: 45s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/health')"]
    interval: 10s
    start_period: 60s

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://localhost:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 30s
      start_period: 60s

  rumours:
    <<: *daemon
    command: [run, rumours]
    ports: ["127.0.0.1:9464:9464"]

  search:
    <<: *daemon
    command: [run, search]
    ports: ["127.0.0.1:9465:9464"]

  # A feed that has finished sends nothing at the next `up`. `down --volumes` starts afresh.
  feed-posts:
    <<: *client
    command: [publish, rumours, /samples/posts.jsonl, --speed, "20"]

  feed-search:
    <<: *client
    command: [publish, search, /samples/search.jsonl, --speed, "20"]

  alerts:
    <<: *client
    command: [subscribe, rumours, --group, compose, --from-beginning]
    restart: unless-stopped

volumes:
  kafka:
