"""Dagster resources: the study, the warehouse and the compute that assets share."""
