# The whole system on one machine, with Prometheus and Grafana. See docs/production.md.
name: copytaster

x-settings: &settings
  COPYTASTER_KAFKA_BOOTSTRAP_SERVERS: kafka:9092
  COPYTASTER_REDIS_URL: redis://redis:6379
  COPYTASTER_TIMEZONE: ${COPYTASTER_TIMEZONE:-UTC}
  COPYTASTER_METRICS_HOST: 0.0.0.0
  COPYTASTER_METRICS_PORT: "9464"
  COPYTASTER_WAIT_FOR_SERVICES: "true"

x-service: &service
  build: {context: ., target: cpu}
  environment: *settings
  restart: unless-stopped
  stop_grace_period: 1m
  depends_on:
    topics: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/live')"]

services:
  kafka:
    image: apache/kafka:4.2.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:9092,HOST://:29092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:29092"]
    volumes: ["kafka:/var/lib/kafka/data"]

  redis:
    image: redis:8.2.2-alpine
    restart: unless-stopped
    command: [redis-server, --save, ""]

  topics:
    build: {context: ., target: cpu}
    environment: *settings
    command: [topics]
    depends_on: [kafka, redis]

  scorer:
    <<: *service
    command: [score]

  desk:
    <<: *service
    command: [desk]
    environment:
      <<: *settings
      COPYTASTER_DESK_HOST: 0.0.0.0
      COPYTASTER_DESK_PASSWORD: ${COPYTASTER_DESK_PASSWORD:?choose a password for the desk}
    ports: ["127.0.0.1:8420:8420"]

  crawler:
    <<: *service
    command: [crawl, /etc/copytaster/feeds.txt]
    volumes: ["crawler:/data", "./k8s/base/feeds.txt:/etc/copytaster/feeds.txt:ro"]

  reader:
    <<: *service
    command: [reader, serve]
    environment:
      <<: *settings
      COPYTASTER_READER_HOST: 0.0.0.0
      COPYTASTER_READER_PASSWORD: ${COPYTASTER_READER_PASSWORD:-${COPYTASTER_DESK_PASSWORD}}
    ports: ["127.0.0.1:8430:8430"]

  keeper:
    <<: *service
    build: {context: ., target: trainer}
    command: [keep, --train]
    volumes: ["trainer:/data"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, --storage.tsdb.retention.time=90d]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - prometheus:/prometheus
      - ./docker/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./k8s/components/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true" # to look, on loopback only
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/copytaster.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./docker/grafana:/etc/grafana/provisioning:ro
      - ./k8s/components/monitoring/dashboard.json:/etc/dashboards/copytaster.json:ro

volumes: {kafka: {}, crawler: {}, trainer: {}, prometheus: {}}
