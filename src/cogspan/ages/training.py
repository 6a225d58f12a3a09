"""Training an age model: members, their out-of-fold predictions, and the calibration fitted on those."""

import json

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.accuracy import accuracy, error_columns
from cogspan.ages.calibration import MIN_PEOPLE, Calibration, Vector, age_range
from cogspan.ages.checks import check_beats_mean
from cogspan.ages.confounds import confound_design
from cogspan.ages.feature_inputs import FeatureInputs
from cogspan.ages.feature_matching import check_training_features
from cogspan.ages.model import CALIBRATION_FOLDS, AgeModel, calibration_folds, member_predictions, study_entry
from cogspan.ages.seams import Inputs, Membership
from cogspan.ages.settings import ModelSettings
from cogspan.ages.site_holdouts import site_holdouts
from cogspan.ages.sources import draws_for, inputs_for
from cogspan.ages.tables import MODEL_FOLDS, MODEL_SITE_HOLDOUTS, MODEL_TRAINING
from cogspan.ages.trainees import ID_SPACE, Trainees, digest_of_all, has_distinctive_rows, person_digests, row_digests
from cogspan.ages.training_rows import reasons_unusable, require_enough
from cogspan.compute import SERIAL, Compute
from cogspan.outcome import Outcome
from cogspan.sample import Sample
from cogspan.seeds import seed_for
from cogspan.state import State
from cogspan.tables.core import CHECKS


def train(training: Sample, settings: ModelSettings, compute: Compute = SERIAL) -> Outcome:
    """Fit a model on one visit per reference person, as `training_sample` gives them."""
    outcome = Outcome()
    if settings.is_predicted_elsewhere:
        model = _calibrate_only(training, settings)
    else:
        model = _learn(training, settings, compute, outcome)
    model.summary["entry"] = study_entry(settings)
    if settings.images:
        model.summary["voxels"] = settings.voxels.model_dump(include={"mask", "threshold", "draws", "draw_size"})
    outcome.fitted = model.to_state()
    describe(model, outcome.fitted["model_id"], "trained", training, outcome)
    # A warning about the model stays with it when it is pinned or exported.
    outcome.fitted["summary"]["checks"] = outcome.tables[CHECKS].to_dicts() if CHECKS in outcome.tables else []
    return outcome


def describe(model: AgeModel, model_id: str, source: str, training: Sample | None, outcome: Outcome) -> None:
    """Add the tables and files that are about the model, and not about a cohort."""
    summary = model.summary
    outcome.add(MODEL_TRAINING, [{"model_id": model_id, "source": source, **summary["training"]}])
    outcome.add(MODEL_FOLDS, summary["folds"])
    if source != "imported":
        outcome.add(MODEL_SITE_HOLDOUTS, summary["sites"])
    described = model.inputs.describe(model.members, training)
    for table, rows in described.tables.items():
        outcome.add(table, rows)
    outcome.files.update(described.files)


def trainable(training: Sample, inputs: Inputs, settings: ModelSettings) -> tuple[Sample, pl.DataFrame]:
    """The people with enough of the features that all cohorts share, one id per measurement; and the copies dropped."""
    if isinstance(inputs, FeatureInputs):
        shared = {name: training.features[name].select(names) for name, names in inputs.columns.items()}
        training = Sample(training.visits, shared)
        training = training.take(reasons_unusable(training, settings, len(inputs.names)).is_null())
    if not has_distinctive_rows(inputs, settings):
        return training, training.visits.clear()
    is_first = pl.Series(row_digests(training, inputs, settings)).is_first_distinct()
    return training.take(is_first), training.visits.filter(~is_first)


def _fit_member(shared: tuple[Inputs, Sample], member: tuple[NDArray[np.intp], int]) -> State:
    (inputs, training), (rows, seed) = shared, member
    return inputs.fit(training.take(rows), seed)


def _learn(training: Sample, settings: ModelSettings, compute: Compute, outcome: Outcome) -> AgeModel:
    require_enough(training)
    inputs = inputs_for(training, settings)
    if isinstance(inputs, FeatureInputs):
        check_training_features(training, inputs.columns, outcome)
    training, copies = trainable(training, inputs, settings)
    if count := copies.height:
        reason = "scored, but not trained on: the age and inputs repeat another person's exactly"
        # A training sample does not keep the ids of its visits.
        outcome.leave_out(copies.with_columns(visit_id=pl.lit(None, pl.String)), reason)
        detail = f"{count} training people repeat another's age and inputs exactly, and are taken for that person."
        outcome.check("distinct_training_people", False, f"{detail} Declare shared ids, or remove the copies.")
    require_enough(training)

    draws, visits = draws_for(training, settings), training.visits
    trained, left_out = draws.training_sets(visits), draws.left_out(visits["person"].to_list())
    if (trained & left_out).any() or not left_out.any(axis=1).all():
        raise AssertionError("the draws must leave everyone out of some member, and train no member on those it scores")
    work = [(np.flatnonzero(rows), seed_for(settings.seed, "member", number)) for number, rows in enumerate(trained.T)]
    is_long = settings.effort != "quick"
    members = list(compute.map(_fit_member, (inputs, training), work, "fold models", resumable=is_long))

    age = visits["age"].to_numpy()
    by_member = member_predictions(inputs, members, training, left_out, compute)
    predicted = by_member.sum(axis=1) / left_out.sum(axis=1)
    calibrations = _calibrations(training, predicted, settings)
    check_beats_mean(accuracy(age, predicted), "out of fold", outcome)
    summary = _summary(training, predicted, calibrations, settings)
    summary["training"] |= {
        "n_features": len(inputs.names) if isinstance(inputs, FeatureInputs) else None,
        "n_fold_models": len(members),
    }
    summary["folds"] = [
        {
            "fold": position + 1,
            "n_trained": int(trained[:, position].sum()),
            **(error_columns(age[rows], by_member[rows, position]) if rows.any() else {"n": 0}),
            "chosen": json.dumps(member.get("chosen", {})),
        }
        for position, (member, rows) in enumerate(zip(members, left_out.T, strict=True))
    ]
    summary["sites"] = site_holdouts(training, inputs, settings, compute)
    cohorts, trainees = _records(training, inputs, left_out, settings)
    return AgeModel(settings, inputs, members, draws, calibrations, cohorts, trainees, summary)


def _calibrate_only(training: Sample, settings: ModelSettings) -> AgeModel:
    inputs = inputs_for(training, settings)
    if training.visits.height < MIN_PEOPLE or training.visits["age"].n_unique() == 1:
        facts = {"learner": "elsewhere", "n": 0, "correction": settings.correction}
        return AgeModel(settings, inputs, [{}], None, [], {}, None, {"training": facts, "folds": [], "sites": []})
    training = inputs.admit(training, Outcome())
    use = np.ones((training.visits.height, 1), dtype=bool)
    predicted = member_predictions(inputs, [{}], training, use)[:, 0]
    calibrations = _calibrations(training, predicted, settings)
    cohorts, trainees = _records(training, inputs, use, settings)
    summary = _summary(training, predicted, calibrations, settings)
    return AgeModel(settings, inputs, [{}], None, calibrations, cohorts, trainees, summary)


def _calibrations(training: Sample, predicted: Vector, settings: ModelSettings) -> list[Calibration]:
    age = training.visits["age"].to_numpy()
    folds = calibration_folds(training.visits["person"].to_list(), settings.seed)
    # Nobody is in the last fold, which therefore gives the calibration from everyone.
    calibrations = [
        Calibration.fit(age[folds != fold], predicted[folds != fold]) for fold in range(CALIBRATION_FOLDS + 1)
    ]
    calibrations[-1].require(settings.correction)
    return calibrations


def _records(training: Sample, inputs: Inputs, left_out: Membership, settings: ModelSettings) -> tuple[State, Trainees]:
    people = training.visits["person"].to_list()
    ids, rows = person_digests(people), row_digests(training, inputs, settings)
    cohorts = {}
    for cohort in training.cohorts:
        own = (training.visits["cohort"] == cohort).to_numpy()
        digests = {"people": digest_of_all(ids[own]), "rows": digest_of_all(rows[own])}
        cohorts[cohort] = {"id_space": training.visits.filter(own).select(ID_SPACE.first()).item(), **digests}
    return cohorts, Trainees(ids, rows, left_out, calibration_folds(people, settings.seed))


def _summary(training: Sample, predicted: Vector, calibrations: list[Calibration], settings: ModelSettings) -> State:
    visits, overall = training.visits, calibrations[-1]
    age = visits["age"].to_numpy()
    youngest, oldest = age_range(age)
    design = confound_design(visits, settings.confounds, settings.harmonise)
    return {
        "training": {
            "learner": "elsewhere" if settings.is_predicted_elsewhere else settings.learner,
            "trained_on": ", ".join(training.cohorts),
            "n": visits.height,
            "age_min": youngest,
            "age_max": oldest,
            "correction": settings.correction,
            "bias_intercept": overall.intercept,
            "bias_slope": overall.slope,
        },
        "accuracy": vars(accuracy(age, predicted)),
        "female_share": (visits["sex"].drop_nulls() == "female").mean(),
        "levels": {name: known for name, known in design.levels.items() if known is not None},
        "folds": [],
        "sites": [],
    }
