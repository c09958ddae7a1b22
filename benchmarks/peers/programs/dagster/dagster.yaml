storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL
run_coordinator:
  module: dagster.core.run_coordinator
  class: QueuedRunCoordinator
  config:
    max_concurrent_runs: 8 # as many as tuned Airflow runs tasks
    dequeue_interval_seconds: 1 # the least; by default a run waits up to 5 s
telemetry:
  enabled: false
