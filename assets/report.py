"""The asset that writes the report."""

import base64

import dagster as dg

from cogspan.assets.warehouse import warehouse
from cogspan.pipeline.run import Run
from cogspan.pipeline.stage import CohortStage
from cogspan.pipeline.stages import STAGES
from cogspan.report.page import write_report

_BY_COHORT = {stage.name for stage in STAGES if isinstance(stage, CohortStage)}


@dg.asset(
    group_name="results",
    deps=[warehouse],
    backfill_policy=dg.BackfillPolicy.single_run(),
    required_resource_keys={"pipeline"},
)
def report(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
    """report.html and its figures as SVG. Key figures are also attached to their own assets, as observations."""
    run: Run = context.resources.pipeline
    drawn = write_report(run.results, run.work.compute)
    run.journal.errors += drawn.faults
    for figure, png in drawn.new_pictures:
        picture = dg.MetadataValue.md(f"![{figure.kind}](data:image/png;base64,{base64.b64encode(png).decode()})")
        partition = figure.cohort if figure.asset in _BY_COHORT and figure.cohort in run.study.cohorts else None
        context.log_event(
            dg.AssetObservation(str(figure.asset), partition=partition, metadata={figure.file.stem: picture})
        )
    return dg.MaterializeResult(
        metadata={"path": dg.MetadataValue.path(run.results.report), "figures not drawn": len(drawn.faults)}
    )
