"""Dagster definitions, the job, its sensor and schedule, and the command line. No method lives here."""
