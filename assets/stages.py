"""One asset per stage of the pipeline."""

from collections.abc import Iterable, Iterator

import dagster as dg

from cogspan.assets.checks import check_results, check_specs
from cogspan.assets.metadata import column_schema, counts
from cogspan.assets.partitions import COHORTS
from cogspan.pipeline.run import Run
from cogspan.pipeline.stage import CohortStage, Stage
from cogspan.pipeline.stages import TIER_STAGES
from cogspan.store.pointers import Pointer

Pointers = dict[str, Pointer]

_TIER_NUMBERS = {stage.name: number for number, stages in enumerate(TIER_STAGES.values()) for stage in stages}


def _ancestors(stages: Iterable[Stage]) -> set[str]:
    return {earlier.name for stage in stages for earlier in stage.upstream}


def stage_inputs(stages: tuple[Stage, ...], tier_number: int | None = None) -> dict[str, dg.AssetIn]:
    """Each tier may read all earlier ones. Edges that skip a tier and are implied anyway would only bury the graph."""
    implied = {name for name in _ancestors(stages) if tier_number is None or _TIER_NUMBERS[name] < tier_number - 1}
    return {stage.name: dg.AssetIn(stage.name, dagster_type=dg.Any) for stage in stages if stage.name not in implied}


def merged(inputs: dict[str, Pointers]) -> Pointers:
    return {address: pointer for pointers in inputs.values() for address, pointer in pointers.items()}


def stage_asset(stage: Stage, tier: str) -> dg.AssetsDefinition:
    by_cohort = isinstance(stage, CohortStage)

    @dg.asset(
        name=stage.name,
        description=stage.description,
        group_name=tier,
        kinds={"parquet"},
        ins=stage_inputs(stage.upstream, _TIER_NUMBERS[stage.name]),
        partitions_def=COHORTS if by_cohort else None,
        backfill_policy=dg.BackfillPolicy.single_run(),
        metadata=column_schema(stage.table),
        check_specs=check_specs(stage.name),
        required_resource_keys={"pipeline"},
        io_manager_key="pointers",
    )
    def asset(context: dg.AssetExecutionContext, **inputs: Pointers) -> Iterator[dg.Output | dg.AssetCheckResult]:
        run: Run = context.resources.pipeline
        available, made = merged(inputs), Pointers()
        for cohort in stage.partitions(run.study):
            if cohort is None or cohort in context.partition_keys:
                before = len(run.journal.computed)
                pointer = run.materialise(stage, cohort, available)
                metadata = counts(stage.table, pointer.units, run.journal.computed[before:])
                context.add_asset_metadata(metadata, partition_key=cohort)
                made[pointer.address] = pointer
        yield dg.Output(made)
        yield from check_results(run, [unit for pointer in made.values() for unit in pointer.units])

    return asset


def stage_assets() -> list[dg.AssetsDefinition]:
    return [stage_asset(stage, tier) for tier, stages in TIER_STAGES.items() for stage in stages]
