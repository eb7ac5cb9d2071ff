# VeriCam writes this file once. Edit it freely.
telemetry:
  enabled: false

# No sign-up dialog in the UI.
nux:
  enabled: false

# Training already uses every core, so the runs of a backfill take turns.
concurrency:
  runs:
    # A command's run would hold a place in a limited queue, and keep the watches waiting.
    max_concurrent_runs: -1
    tag_concurrency_limits:
      - key: dagster/backfill
        value:
          applyLimitPerUniqueValue: true
        limit: 1

# Ends a run that never starts or never stops. VeriCam itself ends one whose process has gone.
run_monitoring:
  enabled: true
  start_timeout_seconds: 600

python_logs:
  python_log_level: INFO
  managed_python_loggers:
    - vericam_assets
