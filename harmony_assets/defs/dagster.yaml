telemetry:
  enabled: false

nux:
  enabled: false

# One run at a time holds a model. Raise the limit if the machine has room for more.
concurrency:
  pools:
    granularity: run
    default_limit: 1

run_queue:
  dequeue_interval_seconds: 2
