"""What starts a run when nobody asks: a delivery, or the clock."""

import time

import dagster as dg

from cogspan.assets.partitions import sync_cohorts
from cogspan.errors import InputError
from cogspan.orchestration.job import QUIET, REFRESH
from cogspan.pipeline.deliveries import Watch, files_signature
from cogspan.resources.study import StudyResource
from cogspan.resources.warehouse import WarehouseResource
from cogspan.study.settings import RefreshSettings


def deliveries_sensor(started: str) -> dg.SensorDefinition:
    """`started` differs at each start of the UI, so a run that the last stop cut short is made again."""

    @dg.sensor(job=REFRESH, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def deliveries(
        context: dg.SensorEvaluationContext, study: StudyResource, warehouse: WarehouseResource
    ) -> dg.SensorResult:
        """Starts one run when data files, images or the study file have changed and have stopped changing."""
        try:
            loaded = study.load()
        except InputError as error:
            return dg.SensorResult(skip_reason=error.without_examples())
        if not loaded.refresh.watch:
            return dg.SensorResult(skip_reason="`refresh.watch` is off in the study file.")
        now = time.time()
        watch = Watch.model_validate_json(context.cursor or "{}").after_seeing(started + files_signature(loaded), now)
        if not watch.has_news:
            reason = "Nothing has changed."
        elif not watch.has_settled(now, loaded.refresh.settle_seconds):
            reason = "Waiting for the files to stop changing."
        elif warehouse.results.is_locked():
            reason = "Waiting for the current run to end."
        else:
            request = dg.RunRequest(run_config=QUIET, tags=sync_cohorts(context.instance, loaded))
            return dg.SensorResult([request], cursor=watch.after_launch().model_dump_json())
        return dg.SensorResult(skip_reason=reason, cursor=watch.model_dump_json())

    return deliveries


def cohort_schedule(settings: RefreshSettings) -> dg.ScheduleDefinition:
    @dg.schedule(
        job=REFRESH,
        cron_schedule=settings.cron or "0 2 * * *",
        execution_timezone=settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING if settings.cron else dg.DefaultScheduleStatus.STOPPED,
    )
    def cohort_refresh(context: dg.ScheduleEvaluationContext, study: StudyResource) -> dg.RunRequest:
        """Refreshes every cohort at the study file's `refresh.cron`."""
        return dg.RunRequest(run_config=QUIET, tags=sync_cohorts(context.instance, study.load()))

    return cohort_refresh
