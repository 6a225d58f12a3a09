"""One partition per cohort of the study file."""

import dagster as dg

from cogspan.study.settings import Study

_NAME = "cohorts"
COHORTS = dg.DynamicPartitionsDefinition(name=_NAME)


def sync_cohorts(instance: dg.DagsterInstance, study: Study) -> dict[str, str]:
    """Make the partitions those of the study, and return the tags that put all of them in one run."""
    for gone in set(instance.get_dynamic_partitions(_NAME)) - set(study.cohorts):
        instance.delete_dynamic_partition(_NAME, gone)
    instance.add_dynamic_partitions(_NAME, list(study.cohorts))
    # A range follows the order of insertion, which need not be that of the study file.
    keys = instance.get_dynamic_partitions(_NAME)
    return {"dagster/asset_partition_range_start": keys[0], "dagster/asset_partition_range_end": keys[-1]}
