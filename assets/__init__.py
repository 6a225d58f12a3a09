"""Dagster assets and checks. Each calls one stage of `cogspan.pipeline` and reports counts."""
