"""The asset that publishes."""

from collections import Counter

import dagster as dg

from cogspan.assets.metadata import column_schema
from cogspan.assets.stages import Pointers, merged, stage_inputs
from cogspan.pipeline.publish import publish
from cogspan.pipeline.run import Run
from cogspan.pipeline.stages import STAGES
from cogspan.tables.core import ANALYSIS_STATUS, VISIT_SCORES


@dg.asset(
    group_name="results",
    kinds={"duckdb"},
    ins=stage_inputs(STAGES),
    backfill_policy=dg.BackfillPolicy.single_run(),
    metadata=column_schema(VISIT_SCORES),
    check_specs=[dg.AssetCheckSpec("nothing_is_stale", asset="warehouse", description="Every result is current.")],
    required_resource_keys={"pipeline", "warehouse"},
)
def warehouse(context: dg.AssetExecutionContext, **inputs: Pointers) -> dg.MaterializeResult:
    """Takes a snapshot of the results that are consistent with each other, and swaps in a new warehouse.duckdb."""
    run: Run = context.resources.pipeline
    snapshot = publish(run, merged(inputs), context.resources.warehouse.connect)
    statuses = Counter(run.objects.rows(snapshot.tables[ANALYSIS_STATUS.name][0])["status"])
    return dg.MaterializeResult(
        metadata={"snapshot": snapshot.number, "path": dg.MetadataValue.path(run.results.warehouse), **statuses},
        check_results=[dg.AssetCheckResult(passed=not statuses["stale"], metadata={"stale": statuses["stale"]})],
    )
