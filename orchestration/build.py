"""Assembles the Dagster definitions for one study."""

from pathlib import Path

import dagster as dg

from cogspan.assets.report import report
from cogspan.assets.stages import stage_assets
from cogspan.assets.warehouse import warehouse
from cogspan.errors import InputError, Problem
from cogspan.orchestration.job import REFRESH
from cogspan.orchestration.triggers import cohort_schedule, deliveries_sensor
from cogspan.resources.compute import ComputeResource
from cogspan.resources.pipeline import Observer, pipeline_resource
from cogspan.resources.pointers import PointerIOManager
from cogspan.resources.study import StudyResource
from cogspan.resources.warehouse import WarehouseResource
from cogspan.study.settings import Study


def build_definitions(
    study: Study,
    results_folder: Path,
    compute: ComputeResource | None = None,
    observer: Observer | None = None,
    started: str = "",
) -> dg.Definitions:
    try:
        schedule = cohort_schedule(study.refresh)
    except dg.DagsterInvalidDefinitionError:
        cause = f"refresh.cron: '{study.refresh.cron}' is not a cron time"
        raise InputError(Problem(study.file, cause, "give five fields, such as '0 2 * * *'")) from None
    warehouse_resource = WarehouseResource(folder=str(results_folder))
    return dg.Definitions(
        assets=[*stage_assets(), warehouse, report],
        jobs=[REFRESH],
        sensors=[deliveries_sensor(started)],
        schedules=[schedule],
        executor=dg.in_process_executor,
        resources={
            "study": StudyResource(path=str(study.file)),
            "warehouse": warehouse_resource,
            "compute": compute or ComputeResource(),
            "pipeline": pipeline_resource(observer),
            "pointers": PointerIOManager(warehouse=warehouse_resource),
            "io_manager": dg.InMemoryIOManager(),
        },
    )
