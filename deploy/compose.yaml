# flowsift on PostgreSQL, with an MLflow that admits only ops. docs/operations.md has the steps.
name: flowsift

x-settings: &settings
  FLOWSIFT_DATABASE_URL: postgresql://flowsift:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres:5432/flowsift
  # The ports are published on loopback only. Set up TLS before you publish them more widely.
  FLOWSIFT_ALLOW_PLAINTEXT: "true"

x-mlflow: &mlflow
  MLFLOW_TRACKING_URI: http://registry:8472
  MLFLOW_TRACKING_TOKEN: ${REGISTRY_SECRET:?set it in deploy/.env}

x-service: &service
  image: flowsift:0.1.0
  pull_policy: build
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 15s
  depends_on: [postgres]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: flowsift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      POSTGRES_DB: flowsift
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --username=flowsift]
      interval: 10s

  registry:
    <<: *service
    command: [serve, registry]
    environment:
      <<: *settings
      FLOWSIFT_REGISTRY_SECRET: ${REGISTRY_SECRET:?set it in deploy/.env}
    ports: ["127.0.0.1:8472:8472"]
    volumes: ["registry:/var/lib/flowsift"]
    mem_limit: 1g

  gateway:
    <<: *service
    command: [serve, gateway]
    environment:
      <<: [*settings, *mlflow]
      FLOWSIFT_OPS_TOKEN: ${OPS_TOKEN:?set it in deploy/.env}
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["gateway:/var/lib/flowsift"]
    mem_limit: 4g

  inference:
    <<: *service
    command: [serve, inference]
    environment:
      <<: [*settings, *mlflow]
    ports: ["127.0.0.1:8471:8471"]
    volumes: ["inference:/var/lib/flowsift"]
    mem_limit: 2g

  trainer:
    <<: *service
    command: [serve, trainer]
    environment:
      <<: [*settings, *mlflow]
    volumes: ["trainer:/var/lib/flowsift"]
    mem_limit: 4g

volumes:
  postgres:
  registry:
  gateway:
  inference:
  trainer:
