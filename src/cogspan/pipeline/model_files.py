"""What pinning and exporting an age model need from a study and its last run."""

from contextlib import suppress
from pathlib import Path

from cogspan.ages.model import AgeModel
from cogspan.ages.portable import require_current
from cogspan.ages.settings import ModelSettings
from cogspan.errors import InputError, Problem, Skipped
from cogspan.pipeline.gaps import _withdrawn
from cogspan.pipeline.run import Run
from cogspan.pipeline.samples import gather
from cogspan.pipeline.visits import VISITS_STAGE
from cogspan.sample import Sample
from cogspan.state import State
from cogspan.store.fits import current_fit
from cogspan.store.folder import Results, no_results
from cogspan.store.pointers import address, load_pointers
from cogspan.study.settings import Study


def fit_to_keep(study: Study, folder: Path, settings: ModelSettings) -> State:
    """The last run's fit, unless the study file has moved on. A file would outlive the run that corrects it."""
    fitted = current_fit(folder, settings.name)
    require_current(fitted, settings, study.file)
    if count := AgeModel.from_state(fitted, settings).count_among_its_people(_withdrawn(study)):
        cause = f"'{settings.name}' rests on the data of people who have withdrawn ({count} of them)"
        fix = "remove `pinned`, and run `cogspan run`" if settings.pinned else "run `cogspan run` first"
        raise InputError(Problem(study.file, cause, fix))
    return fitted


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
