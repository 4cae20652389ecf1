# Kafka, an S3 store and the Stepline service, for trying it on one machine.
# Ports are published on loopback only. See docs/kafka.md.
name: stepline

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: ${STEPLINE_S3_KEY:-stepline}
  AWS_SECRET_ACCESS_KEY: ${STEPLINE_S3_SECRET:-stepline-local}

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 5s
      retries: 24

  s3:
    image: chrislusf/seaweedfs:4.18
    command: server -s3 -dir=/data -volume.max=0 -master.volumeSizeLimitMB=1024
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]
    environment: *s3-keys
    healthcheck:
      test: wget -q -O /dev/null http://s3:8333/healthz
      interval: 2s
      retries: 60

  bucket:
    image: chrislusf/seaweedfs:4.18
    entrypoint: ["sh", "-c", "echo 's3.bucket.create -name stepline' | weed shell -master s3:9333 || true"]
    depends_on:
      s3: {condition: service_healthy}

  streams-app:
    build: {context: ., dockerfile: app/Dockerfile}
    command: serve --bootstrap kafka:19092 --out s3://stepline/runs --s3-endpoint http://s3:8333
    environment: *s3-keys
    restart: unless-stopped
    stop_grace_period: 40s
    depends_on:
      kafka: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

volumes:
  kafka:
  s3:
