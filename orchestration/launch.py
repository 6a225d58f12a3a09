"""Runs the job in this process, for the command line."""

import sqlite3
from collections.abc import Callable

from dagster import DagsterUserCodeExecutionError
from sqlalchemy.exc import DatabaseError

from cogspan.assets.partitions import sync_cohorts
from cogspan.errors import InputError, Problem
from cogspan.orchestration.build import build_definitions
from cogspan.orchestration.instance import open_instance
from cogspan.orchestration.job import QUIET, REFRESH
from cogspan.resources.compute import ComputeResource
from cogspan.resources.pipeline import Observer
from cogspan.store.folder import Results
from cogspan.study.load import load_study
from cogspan.study.settings import Study


def launch(
    study: Study, results: Results, compute: ComputeResource, observer: Observer, on_wait: Callable[[str], object]
) -> None:
    """Refresh every cohort. Raises whatever stopped the run as a whole."""
    try:
        with results.locked(on_wait), open_instance(results) as instance:
            study = load_study(study.file)  # It may have been edited during the wait.
            job = build_definitions(study, results.folder, compute, observer).resolve_job_def(REFRESH.name)
            job.execute_in_process(instance=instance, tags=sync_cohorts(instance, study), run_config=QUIET)
    except DagsterUserCodeExecutionError as error:
        raise error.user_exception from None
    except (DatabaseError, sqlite3.DatabaseError) as error:
        cause = f"Dagster's record of runs cannot be written ({getattr(error, 'orig', error)})"
        fix = "free some disk space, or delete this folder, which holds no result"
        raise InputError(Problem(results.dagster_home, cause, fix)) from None
