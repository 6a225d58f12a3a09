"""One run of the pipeline, shared by all the assets of a Dagster run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import dagster as dg

from cogspan.compute import Progress, occasional_progress
from cogspan.pipeline.run import Journal, Run
from cogspan.resources.compute import ComputeResource
from cogspan.resources.study import StudyResource
from cogspan.resources.warehouse import WarehouseResource


@dataclass
class Observer:
    """How a command follows the run that it starts in its own process. Without one, progress goes to the log."""

    journal: Journal = field(default_factory=Journal)
    progress: Progress | None = None


def pipeline_resource(observer: Observer | None) -> dg.ResourceDefinition:
    @dg.resource(required_resource_keys={"study", "warehouse", "compute"}, description=__doc__)
    @contextmanager
    def pipeline(context: dg.InitResourceContext) -> Iterator[Run]:
        study_file: StudyResource = context.resources.study
        warehouse: WarehouseResource = context.resources.warehouse
        compute: ComputeResource = context.resources.compute
        log = context.log or dg.get_dagster_logger()
        watching = observer or Observer(progress=occasional_progress(log.info))
        # The lock comes first, so that a run that had to wait reads the study file as it is by then.
        with warehouse.results.locked(log.info):
            study = study_file.load()
            with compute.connect(study, watching.progress) as workers:
                yield Run(study, warehouse.results, workers, watching.journal)

    return pipeline
