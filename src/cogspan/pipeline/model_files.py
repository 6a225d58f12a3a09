"""What pinning and exporting an age model need from a study and its last run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cogspan.ages.model import AgeModel
from cogspan.ages.portable import require_current
from cogspan.ages.settings import ModelSettings
from cogspan.errors import InputError, Problem, Skipped
from cogspan.pipeline.gaps import training_cohorts, training_rows, withdrawn_people
from cogspan.pipeline.run import Run
from cogspan.pipeline.samples import gather
from cogspan.pipeline.stage import Upstream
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
    if count := AgeModel.from_state(fitted, settings).count_among_its_people(withdrawn_people(study)):
        cause = f"'{settings.name}' rests on the data of people who have withdrawn ({count} of them)"
        fix = "remove `pinned`, and run `cogspan run`" if settings.pinned else "run `cogspan run` first"
        raise InputError(Problem(study.file, cause, fix))
    return fitted


def current_training(study: Study, folder: Path, name: str) -> Sample:
    """The rows that train a model."""
    cohorts = training_cohorts(study)[name]
    with _as_last_read(study, folder, cohorts) as (run, pointers):
        return training_rows(run, pointers, study.models[name], cohorts).sample


def adapted_cohorts(study: Study, folder: Path, settings: ModelSettings) -> list[Sample]:
    """The cohorts of `adapt_to` that have the model's inputs."""
    samples = []
    with _as_last_read(study, folder, settings.adapt_to) as (run, pointers):
        for cohort in settings.adapt_to:
            with suppress(Skipped):
                samples.append(gather(run, pointers, cohort, settings.needs()).sample)
    return samples


@contextmanager
def _as_last_read(study: Study, folder: Path, cohorts: list[str]) -> Iterator[tuple[Run, Upstream]]:
    results = Results(folder)
    with results.locked():
        run, pointers = Run(study, results), load_pointers(results)
        if not all(address(VISITS_STAGE.name, cohort) in pointers for cohort in cohorts):
            raise no_results(results)
        yield run, pointers
