"""The one job that the command line, the UI, the sensor and the schedule all launch."""

import dagster as dg

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
"""The UI shows every event, and the command line has a summary of its own."""

REFRESH = dg.define_asset_job(
    "refresh",
    description="Brings the warehouse up to date. Only work whose inputs have changed is computed.",
    # One process holds the lock for the whole run. Work goes parallel inside the assets.
    executor_def=dg.in_process_executor,
    config=QUIET,
)
