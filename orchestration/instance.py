"""Dagster's own records, kept with the results so that the UI shows runs from the command line too."""

import dagster as dg

from cogspan.store.folder import Results

_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
# Runs take turns at the results folder's own lock. A limit here would count a killed run as running for ever.
run_queue:
  max_concurrent_runs: -1
  dequeue_interval_seconds: 1
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
retention:
  sensor:
    purge_after_days:
      skipped: 1
"""


def open_instance(results: Results) -> dg.DagsterInstance:
    """Call it while holding the lock."""
    results.update(results.dagster_home / "dagster.yaml", _SETTINGS)
    event_log = {
        "module": "cogspan.orchestration.event_log",
        "class": "PooledEventLog",
        "config": {"base_dir": str(results.dagster_home / "history" / "runs")},
    }
    return dg.DagsterInstance.local_temp(str(results.dagster_home), overrides={"event_log_storage": event_log})
