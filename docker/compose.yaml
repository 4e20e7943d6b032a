# Run ./make-env once, then `docker compose up --build --detach`. See docs/deployment.md.
name: corpusmill

x-environment: &environment
  CORPUSMILL_HOME: /data
  CORPUSMILL_CACHE: /data/cache/corpusmill
  HF_HOME: /data/cache/huggingface
  AIRFLOW__API__BASE_URL: http://127.0.0.1:${PORT:-8080}
  AIRFLOW__API__INSTANCE_NAME: corpusmill
  AIRFLOW__API__SECRET_KEY: ${API_SECRET:?Run docker/make-env first}
  AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?Run docker/make-env first}
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?Run docker/make-env first}@redis:6379/0
  # Redis hands a task out again after this many seconds, even if it is still running. Training can take days.
  AIRFLOW__CELERY_BROKER_TRANSPORT_OPTIONS__VISIBILITY_TIMEOUT: "1209600"
  AIRFLOW__CORE__DAGS_FOLDER: /data/airflow/dags
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?Run docker/make-env first}
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  AIRFLOW__CORE__MAX_MAP_LENGTH: "10000"
  AIRFLOW__CORE__PARALLELISM: "1024"  # The pools are the limit.
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?Run docker/make-env first}@postgres:5432/airflow
  AIRFLOW__LOGGING__BASE_LOG_FOLDER: /data/airflow/logs
  # A task whose worker has died is tried again after so many seconds.
  AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT: "90"
  AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT: "30"

x-health: &health
  interval: 30s
  timeout: 30s
  retries: 5
  start_period: 90s

x-airflow: &airflow
  build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
  environment: *environment
  volumes: ["${DATA:-data}:/data"]
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-worker: &worker
  <<: *airflow
  depends_on:
    api-server: {condition: service_healthy}
  healthcheck:
    <<: *health
    test: [CMD-SHELL, 'celery --app airflow.providers.celery.executors.celery_executor.app inspect ping --timeout 10 -d "celery@$$(hostname)"']

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Run docker/make-env first}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, airflow]

  redis:
    image: redis:8
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?Run docker/make-env first}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?Run docker/make-env first}
    restart: unless-stopped
    healthcheck:
      <<: *health
      test: [CMD-SHELL, redis-cli ping | grep PONG]

  init:
    <<: *airflow
    command: [sh, -c, airflow db migrate && corpusmill airflow --install]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  api-server:
    <<: *airflow
    command:
      - sh
      - -c
      - >-
        (umask 077 && printf '{"admin": "%s"}' "$$ADMIN_PASSWORD" > "$$AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE")
        && exec airflow api-server
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?Run docker/make-env first}
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /home/corpusmill/passwords.json
    ports: ["127.0.0.1:${PORT:-8080}:8080"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/v2/monitor/health')"]

  scheduler:
    <<: *airflow
    command: [airflow, scheduler, --skip-serve-logs]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]

  dag-processor:
    <<: *airflow
    command: [airflow, dag-processor]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  triggerer:
    <<: *airflow
    command: [airflow, triggerer, --skip-serve-logs]
    healthcheck:
      <<: *health
      test: [CMD, airflow, jobs, check, --job-type, TriggererJob, --local]

  # Imports, releases and uploads; and training, unless WORKER_QUEUES=default leaves that to the GPU worker.
  worker:
    <<: *worker
    command: [airflow, celery, worker, --skip-serve-logs, --queues, "${WORKER_QUEUES:-default,gpu}", --concurrency, "4"]

  crawl-worker:
    <<: *worker
    command: [airflow, celery, worker, --skip-serve-logs, --queues, crawl, --concurrency, "${CRAWL_CONCURRENCY:-3}"]
    shm_size: 1gb  # For Chromium.
    deploy:
      replicas: ${CRAWL_WORKERS:-2}

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: .., dockerfile: docker/Dockerfile, target: gpu}
    command: [airflow, celery, worker, --skip-serve-logs, --queues, gpu, --concurrency, "1"]
    shm_size: 8gb
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

volumes:
  data:
  postgres:
