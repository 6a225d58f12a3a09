"""What pinning and exporting an age model need from a study and its last run."""

from contextlib import suppress
from pathlib import Path

from cogspan.ages.settings import ModelSettings
from cogspan.errors import Skipped
from cogspan.pipeline.run import Run
from cogspan.pipeline.samples import gather
from cogspan.pipeline.visits import VISITS_STAGE
from cogspan.sample import Sample
from cogspan.store.folder import Results, no_results
from cogspan.store.pointers import address, load_pointers
from cogspan.study.settings import Study


def adapted_cohorts(study: Study, folder: Path, settings: ModelSettings) -> list[Sample]:
    """The cohorts of `adapt_to` that have the model's inputs, as the last run read them."""
    results, samples = Results(folder), []
    with results.locked():
        pointers = load_pointers(results)
        for cohort in settings.adapt_to:
            if address(VISITS_STAGE.name, cohort) not in pointers:
                raise no_results(results)
            with suppress(Skipped):
                samples.append(gather(Run(study, results), pointers, cohort, settings.needs()).sample)
    return samples
