"""Dagster assets and checks. Each calls one stage of `cogspan.pipeline` and reports counts."""

import warnings

# One run over a range of cohorts needs this parameter, and the tests cover it. A user can do nothing about its status.
warnings.filterwarnings("ignore", message="Parameter `backfill_policy`.* is currently in beta")
