"""Scoring one cohort with a trained age model."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages import checks
from cogspan.ages.adaptation import Adaptation, AdaptedSite, adapt, reference_rows
from cogspan.ages.calibration import MIN_PEOPLE, Calibration, Vector
from cogspan.ages.change import rates_of_ageing, reliability
from cogspan.ages.contributions import Part, explain
from cogspan.ages.feature_inputs import FeatureInputs
from cogspan.ages.metrics import add_metrics
from cogspan.ages.model import AgeModel
from cogspan.ages.seams import Membership
from cogspan.ages.settings import COMPANIONS, ModelSettings
from cogspan.ages.tables import AGE_GAPS, AGE_RATES, AGE_RELIABILITY, MODEL_ADAPTATIONS
from cogspan.ages.trainees import ID_SPACE, digest_of_all, has_distinctive_rows, person_digests, row_digests
from cogspan.ages.training_rows import at_measurement, features_present, reasons_unusable
from cogspan.ages.units import unit_reasons
from cogspan.compute import SERIAL, Compute
from cogspan.errors import Skipped
from cogspan.outcome import Origin, Outcome
from cogspan.sample import Sample
from cogspan.state import State
from cogspan.tables.schema import VISIT_KEY

Rows = NDArray[np.intp]


def score(fitted: State, sample: Sample, settings: ModelSettings, compute: Compute = SERIAL) -> Outcome:
    """Gaps, accuracy, change and contributions for one cohort. Nobody's score rests on their own age or inputs."""
    model, outcome = AgeModel.from_state(fitted, settings), Outcome()
    settings = model.settings
    whole, usable = admitted(model, sample, outcome)
    knows_rows = model.trainees and has_distinctive_rows(model.inputs, settings)
    if settings.stored and model.draws and not knows_rows:
        _refuse_own_training_people(model, usable)

    assignment = model.assign(usable)
    predicted = model.predict(usable, assignment.use, compute)
    is_adapted = usable.cohorts[0] in settings.adapt_to
    parts, calibrated = [], []
    if is_adapted:
        sites = adapt(model, usable, assignment.use, compute)
        checks.check_sites_adapted(usable.visits, [site.site for site in sites], outcome)
        for site in sites:
            for rows, adaptation, calibration in site.parts(usable.visits):
                parts.append((rows, adaptation))
                calibrated.append((rows, calibration, site.calibrations[-1]))
        unadapted, predicted = predicted, _adapted(model, usable, assignment.use, parts, predicted, compute)
        outcome.add(MODEL_ADAPTATIONS, [_adaptation_row(site, usable.visits, unadapted, predicted) for site in sites])
    else:
        parts = [(np.arange(len(predicted)), Adaptation())]
        calibrated = [
            (np.flatnonzero(assignment.calibration == position), calibration, model.calibrations[-1])
            for position, calibration in enumerate(model.calibrations)
        ]

    age = usable.visits["age"].to_numpy()
    gaps = usable.visits.select(*VISIT_KEY, "person", "time", "age", "sex", "site", "is_reference").with_columns(
        model_id=pl.lit(model.model_id),
        kind=pl.lit(settings.kind),
        predicted_age=predicted,
        gap=predicted - age,
        is_out_of_fold=assignment.is_out_of_fold,
        is_adapted=pl.lit(is_adapted),
        features_present=features_present(usable) / model.width if model.width else pl.lit(None, pl.Float64),
    )
    gaps = gaps.hstack(_calibrated(age, predicted, calibrated, model))
    outcome.add(AGE_GAPS, gaps.select(name for name in AGE_GAPS.schema if name in gaps))
    add_metrics(gaps, assignment.use, outcome)
    checks.check_age_range(gaps, outcome)
    checks.check_confound_levels(model, usable.visits, is_adapted, outcome)
    if settings.imported:
        checks.check_site_names(model, usable.visits, outcome)
    if settings.contributions != 0 and not settings.column:
        explain(model, usable, assignment.use, parts, predicted, compute, outcome)

    rates = rates_of_ageing(gaps, settings.rescan_window)
    ids = gaps.select("person", "cohort", "participant_id").unique()
    outcome.add(AGE_RATES, ids.join(rates, on="person").drop("person").sort("participant_id"))
    if retest := reliability(gaps, settings.rescan_window):
        outcome.add(AGE_RELIABILITY, retest)
        checks.check_rescans_timed(gaps, settings.rescan_window, outcome)
    outcome.variables = _variables(whole.visits, gaps, rates, settings.name)
    outcome.origins = _origins(model)
    return outcome


def admitted(model: AgeModel, sample: Sample, outcome: Outcome) -> tuple[Sample, Sample]:
    """The cohort as the model reads it, and those of its visits that can be scored."""
    settings = model.settings
    for name in sorted(set(settings.confounds) - {"site"}):
        if (is_categorical := name in model.summary["levels"]) != (sample.visits.schema[name] == pl.String):
            kind = "categorical" if is_categorical else "a number"
            raise Skipped(f"`{name}` is {kind} in the training data, and not here; give it the same `type`")
    whole = model.inputs.admit(at_measurement(sample, settings), outcome)
    reasons = reasons_unusable(whole, settings, model.width)
    if isinstance(inputs := model.inputs, FeatureInputs):
        reasons = reasons.fill_null(unit_reasons(whole, inputs.columns, inputs.profile, settings, outcome))
    if reasons.null_count() == 0:
        raise Skipped(f"no visit can be scored, most often because {min(reasons.mode(), default='there are none')}")
    for reason in reasons.drop_nulls().unique().sort():
        outcome.leave_out(whole.visits.filter(reasons == reason), f"no score: {reason}")
    return whole, whole.take(reasons.is_null())


def _refuse_own_training_people(model: AgeModel, sample: Sample) -> None:
    """A stored model that cannot recognise rows knows its people's folds only while they keep their ids."""
    if (own := model.cohorts.get(sample.cohorts[0])) and own["id_space"] != sample.visits.select(ID_SPACE).item(0, 0):
        raise Skipped(
            f"a cohort of this name trained the stored model with `id_space: {own['id_space']}`; give it that again, "
            "so that its people are scored out of fold, or rename it if they are other people"
        )
    for people in (sample.first_visits(), sample.where(pl.col("is_reference")).first_visits()):
        rows = digest_of_all(row_digests(people, model.inputs, model.settings))
        ids = digest_of_all(person_digests(people.visits["person"]))
        for name, known in model.cohorts.items():
            if known["rows"] == rows and known["people"] != ids:
                raise Skipped(
                    f"these people trained the {'pinned' if model.trainees else 'imported'} model, as cohort '{name}'; "
                    "give the cohort that name and its original ids, so that they are scored out of fold"
                )


def _adapted(
    model: AgeModel, sample: Sample, use: Membership, parts: list[Part], unadapted: Vector, compute: Compute
) -> Vector:
    predicted = unadapted.copy()
    for rows, adaptation in parts:
        if adaptation.offset is not None:
            predicted[rows] = model.predict(sample.take(rows), use[rows], compute, adaptation.moved(model.inputs))
        predicted[rows] = adaptation.intercept + adaptation.slope * predicted[rows]
    return predicted


def _adaptation_row(site: AdaptedSite, visits: pl.DataFrame, before: Vector, after: Vector) -> dict[str, object]:
    rows, overall = reference_rows(visits, site.site), site.adaptations[-1]
    errors = {
        name: np.abs(predicted - visits["age"].to_numpy())[rows].mean() if len(rows) else None
        for name, predicted in (("mae_before", before), ("mae_after", after))
    }
    return {"site": site.site, "n": len(site.people), "intercept": overall.intercept, "slope": overall.slope, **errors}


def _calibrated(
    age: Vector, predicted: Vector, groups: list[tuple[Rows, Calibration, Calibration]], model: AgeModel
) -> pl.DataFrame:
    """A group is some rows, the calibration fitted without them, and the one whose ages they are checked against."""
    settings = model.settings
    if groups:
        frames = [
            pl.DataFrame(
                {"_row": rows, **calibration.scores(age[rows], predicted[rows], settings.correction)}
            ).with_columns(is_in_age_range=overall.covers(age[rows]))
            for rows, calibration, overall in groups
        ]
        return pl.concat(frames).sort("_row").drop("_row").fill_nan(None)
    # A published weight map comes with its own slope, which is its correction.
    if settings.column and settings.correction != "none":
        raise Skipped(
            f"correcting the gap needs {MIN_PEOPLE} reference people of differing ages; give a cohort a `reference` "
            "rule, or set `correction: none`"
        )
    unknown = dict.fromkeys(("predicted_age_low", "predicted_age_high", "z", "percentile"), pl.lit(None, pl.Float64))
    return pl.DataFrame({"gap_corrected": predicted - age}).with_columns(
        is_in_age_range=pl.lit(None, pl.Boolean), **unknown
    )


def _variables(visits: pl.DataFrame, gaps: pl.DataFrame, rates: pl.DataFrame, name: str) -> pl.DataFrame:
    """A rate describes the person, so it holds at their unscored visits too."""
    joined = visits.select(*VISIT_KEY, "person").join(
        gaps.drop("person"), on=VISIT_KEY, how="left", maintain_order="left"
    )
    return joined.join(rates, on="person", how="left", maintain_order="left").select(
        *VISIT_KEY,
        pl.col("gap_corrected").alias(name),
        *(pl.col(companion).alias(f"{name}.{companion}") for companion in COMPANIONS),
    )


def _origins(model: AgeModel) -> dict[str, Origin]:
    settings = model.settings
    sources = (*settings.features, *filter(None, [settings.images, settings.column]))
    if settings.kind == "cognitive" and isinstance(model.inputs, FeatureInputs):
        # A test is often mapped as a variable too, under its own name in lower case.
        sources += tuple(sorted({name.casefold() for names in model.inputs.columns.values() for name in names}))
    origin = Origin(built_from=sources, trained_on=tuple(model.cohorts) if model.draws else ())
    return dict.fromkeys(settings.yields(), origin) | {
        f"{settings.name}.age": Origin(built_from=settings.age_variables)
    }
