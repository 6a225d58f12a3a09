"""Every stage in order, for a notebook or a test that has no use for Dagster's record of the run."""

from pathlib import Path

from cogspan.compute import SERIAL, Compute
from cogspan.pipeline.publish import publish
from cogspan.pipeline.run import Journal, Run
from cogspan.pipeline.stages import STAGES
from cogspan.report.page import write_report
from cogspan.store.folder import Results
from cogspan.store.pointers import Pointer, save_pointer
from cogspan.study.settings import Study


def refresh(study: Study, results_folder: Path, compute: Compute = SERIAL, *, report: bool = True) -> Journal:
    """Bring the warehouse up to date, and say what that took."""
    results = Results(results_folder.resolve())
    with results.locked():
        run = Run(study, results, compute)
        pointers: dict[str, Pointer] = {}
        for stage in STAGES:
            for cohort in stage.partitions(study):
                pointer = run.materialise(stage, cohort, pointers)
                save_pointer(results, pointer)
                pointers[pointer.address] = pointer
        publish(run, pointers)
        if report:
            run.journal.errors += write_report(results, compute).faults
    return run.journal
