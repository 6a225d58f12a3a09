"""The gaps tier: age models are trained on pooled reference visits, then score each cohort."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from cogspan.ages import tables
from cogspan.ages.settings import ModelSettings
from cogspan.ages.training_rows import training_sample
from cogspan.cohorts.ids import id_keys
from cogspan.errors import Skipped
from cogspan.pipeline.fits import apply_fit, fit_of
from cogspan.pipeline.images import IMAGES_STAGE
from cogspan.pipeline.run import Blocked, Run
from cogspan.pipeline.samples import Gathered, gather_pool, pool_name
from cogspan.pipeline.stage import CohortStage, PooledStage, Upstream
from cogspan.pipeline.visits import FEATURES_STAGE, VISITS_STAGE
from cogspan.store.pointers import Unit
from cogspan.store.work import Method
from cogspan.study.settings import Study

_STEPS = "cogspan.ages.steps"
INPUT_STAGES = (VISITS_STAGE, FEATURES_STAGE, IMAGES_STAGE)


def training_cohorts(study: Study) -> dict[str, list[str]]:
    """The cohorts whose reference visits may train each model."""
    with_reference = [name for name, cohort in study.cohorts.items() if cohort.reference is not False]

    def candidates(model: ModelSettings) -> list[str]:
        if model.imported:
            return []
        # An age predicted elsewhere is reported even when there is nobody to correct it by.
        everyone = study.cohorts if model.is_predicted_elsewhere else with_reference
        return sorted(model.train_on or set(everyone) - set(model.adapt_to))

    return {name: candidates(model) for name, model in study.models.items()}


def training_rows(run: Run, upstream: Upstream, model: ModelSettings, cohorts: list[str]) -> Gathered:
    pooled = gather_pool(run, upstream, cohorts, model.needs(), need_all=bool(model.train_on))
    return Gathered(training_sample(pooled.sample, model), pooled.rests_on)


def _train(run: Run, upstream: Upstream, name: str, cohorts: list[str]) -> Iterator[Unit]:
    model = run.study.models[name]

    def train() -> Unit:
        rows = training_rows(run, upstream, model, cohorts)
        inputs = {"training rows": rows.sample, "settings": model.for_training()}
        label = pool_name(rows.sample.cohorts or cohorts)
        return run.compute(Method(_STEPS, "train"), inputs, name, label, rows.rests_on)

    def adopt() -> Unit:
        training = None
        with suppress(Skipped, Blocked):  # Training rows only tell whether a stored model has aged.
            training = training_rows(run, upstream, model, cohorts).sample
        inputs = {"training rows": training, "withdrawals": withdrawn_people(run.study), "settings": model}
        return run.compute(Method(_STEPS, "adopt"), inputs, name, pool_name(training.cohorts if training else []))

    yield run.attempt(name, pool_name(cohorts), adopt if model.stored else train)


def withdrawn_people(study: Study) -> list[str]:
    cohorts = study.cohorts.items()
    return sorted({f"{study.id_space(name)}/{key}" for name, cohort in cohorts for key in id_keys(cohort.withdrawn)})


def _score(run: Run, upstream: Upstream, cohort: str) -> Iterator[Unit]:
    for name, model in run.study.models.items():
        fit = fit_of(upstream, MODELS_STAGE.name, name)
        score = partial(apply_fit, run, upstream, Method(_STEPS, "score"), fit, model, model.needs(), cohort)
        yield run.attempt(name, cohort, score)


def _test_against_null(run: Run, upstream: Upstream, name: str, cohorts: list[str]) -> Iterator[Unit]:
    model = run.study.models[name]

    def test() -> Unit:
        rows = training_rows(run, upstream, model, cohorts)
        settings = model.for_training().model_copy(update={"permutations": model.permutations})
        inputs = {"training rows": rows.sample, "settings": settings}
        return run.compute(Method(_STEPS, "null"), inputs, name, pool_name(rows.sample.cohorts), rows.rests_on)

    yield run.attempt(name, pool_name(cohorts), test)


class _ModelsStage(PooledStage):
    def settings_for(self, study: Study, cohort: str | None) -> dict[str, object]:
        """A stored model is flagged when any of its trainees withdraws, even from a cohort that no longer trains."""
        return {name: [given, withdrawn_people(study)] for name, given in super().settings_for(study, cohort).items()}


MODELS_STAGE = _ModelsStage(
    "age_models",
    "Trains each brain and cognitive age model on the first usable reference visit of each person.",
    tables.MODEL_TRAINING,
    INPUT_STAGES,
    cohorts=training_cohorts,
    build=_train,
)

GAPS_STAGE = CohortStage(
    "age_gaps",
    "Predicted ages and gaps for every visit, each from models that never saw the person, and their accuracy.",
    tables.AGE_GAPS,
    (*INPUT_STAGES, MODELS_STAGE),
    settings=lambda study, cohort: study.models,
    build=_score,
)

NULLS_STAGE = PooledStage(
    "model_nulls",
    "The accuracy of each model's learner on shuffled ages, for models with `permutations`.",
    tables.MODEL_NULLS,
    INPUT_STAGES,
    cohorts=lambda study: {
        n: cohorts for n, cohorts in training_cohorts(study).items() if study.models[n].permutations
    },
    build=_test_against_null,
)
