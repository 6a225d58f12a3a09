"""The lifestyle analysis of Anatürk et al. (2021): index, cumulative scores, and latent classes of trajectory."""

from dataclasses import asdict, replace

import polars as pl

from cogspan.cohorts import scales as units
from cogspan.compute import SERIAL, Compute
from cogspan.errors import Skipped
from cogspan.lifestyle.growth import GrowthFit, Starts
from cogspan.lifestyle.index import Scales, check_never_smoked, cumulative_scores, scales_of, wave_rows
from cogspan.lifestyle.panel import Mixture
from cogspan.lifestyle.results import add_comparison, check_suitability
from cogspan.lifestyle.selection import Rules, compare_solutions
from cogspan.lifestyle.settings import LifestyleSettings
from cogspan.lifestyle.tables import LIFESTYLE_POSTERIORS, LIFESTYLE_SCORES, LIFESTYLE_WAVES
from cogspan.lifestyle.waves import Layout, Trajectories, trajectories_to_classify, trajectories_to_fit
from cogspan.outcome import Origin, Outcome
from cogspan.sample import Sample
from cogspan.seeds import seed_for
from cogspan.state import State
from cogspan.tables.schema import VISIT_KEY


def run(sample: Sample, settings: LifestyleSettings, compute: Compute = SERIAL) -> Outcome:
    """Without distinct classes, or the waves to look for them, the class is null and the scores stand."""
    outcome = Outcome()
    rows = wave_rows(sample.visits, settings, outcome)
    scales = scales_of(rows, settings)
    people = _scores(rows, settings, scales, outcome)
    profile = units.profile(sample.visits.select(settings.measurements))
    outcome.fitted = {"cohorts": sample.cohorts, "scales": scales, "units": profile, "mixture": None}
    rules = Rules(
        settings.criterion,
        settings.min_entropy,
        settings.min_class_share,
        settings.alpha,
        settings.draws,
        settings.min_one_class_z,
    )
    starts, seed = Starts(settings.starts, settings.finished_starts), seed_for(settings.seed, "lifestyle")
    try:
        trajectories = trajectories_to_fit(rows, settings, outcome)
        solutions = compare_solutions(trajectories.panel, settings.classes, starts, rules, seed, compute)
    except Skipped as skipped:
        outcome.check("distinct_classes", False, f"No growth model was fitted: {skipped}.")
    else:
        add_comparison(solutions, trajectories, settings, outcome)
        chosen = next(solution for solution in solutions if solution.is_chosen)
        if isinstance(chosen.fit, GrowthFit) and chosen.classes > 1:
            outcome.fitted |= {"mixture": asdict(chosen.fit.mixture), "layout": asdict(trajectories.layout)}
            people = _classify(people, trajectories, chosen.fit.mixture, settings)
    _publish(rows, people, sample.cohorts, settings, outcome)
    return outcome


def apply(fitted: State, sample: Sample, settings: LifestyleSettings, compute: Compute = SERIAL) -> Outcome:
    """Score another cohort on the fit's scales, and place its people in the fit's classes."""
    if found := units.mismatches(fitted["units"], sample.visits.select(settings.measurements)):
        raise Skipped(f"{units.describe(found)} than in {', '.join(fitted['cohorts'])}; convert it with `derived`")
    outcome = Outcome()
    rows = wave_rows(sample.visits, settings, outcome)
    people = _scores(rows, settings, fitted["scales"], outcome)
    if fitted["mixture"] is None:
        outcome.check("distinct_classes", False, f"No distinct classes were found in {', '.join(fitted['cohorts'])}.")
    else:
        try:
            trajectories = trajectories_to_classify(rows, Layout(**fitted["layout"]), settings, outcome)
        except Skipped as skipped:
            outcome.check("classes_applied", False, f"Nobody was given a class: {skipped}.")
        else:
            mixture = Mixture(**fitted["mixture"])
            mixture = replace(mixture, variances=mixture.variances[trajectories.matches])
            outcome.add(LIFESTYLE_WAVES, trajectories.waves.with_columns(residual_variance=mixture.variances))
            check_suitability(mixture, trajectories.panel, outcome)
            people = _classify(people, trajectories, mixture, settings)
    _publish(rows, people, fitted["cohorts"], settings, outcome)
    return outcome


def _scores(rows: pl.DataFrame, settings: LifestyleSettings, scales: Scales, outcome: Outcome) -> pl.DataFrame:
    people = cumulative_scores(rows, settings, scales).with_columns(pl.lit(None, pl.String).alias("class"))
    if people["waves"].sum() == 0:
        raise Skipped("no visit has the score" if settings.score else "no visit has an answer to every behaviour")
    if people["cumulative"].is_null().all():
        raise Skipped(f"nobody has the {settings.min_waves} waves that a cumulative score needs; see `min_waves`")
    firsts = rows.unique("person", keep="first", maintain_order=True).select(*VISIT_KEY, "person")
    firsts = firsts.join(people, on="person", maintain_order="left")
    is_short, reason = pl.col("cumulative").is_null(), f"The person has fewer than {settings.min_waves} waves"
    outcome.leave_out(firsts.filter(is_short), f"{reason}, so no cumulative score.", settings.name)
    for column, variable in _variables(people, settings).items():
        if column != "class":
            outcome.leave_out(firsts.filter(~is_short, pl.col(column).is_null()), f"{reason} with amounts.", variable)
    if settings.preset:
        check_never_smoked(rows, outcome)
    return people


def _classify(
    people: pl.DataFrame, trajectories: Trajectories, mixture: Mixture, settings: LifestyleSettings
) -> pl.DataFrame:
    """Add `class`, its `probability`, and each `class.p_K`. Class 1 is the least favourable."""
    posteriors = mixture.posteriors(trajectories.panel)[:, :: -1 if settings.better == "lower" else 1]
    columns = {
        "person": trajectories.people,
        "class": pl.Series(posteriors.argmax(axis=1) + 1).cast(pl.String),
        "probability": posteriors.max(axis=1),
        **{f"class.p_{member}": column for member, column in enumerate(posteriors.T, start=1)},
    }
    return people.drop("class").join(pl.DataFrame(columns), on="person", how="left", maintain_order="left")


def _variables(people: pl.DataFrame, settings: LifestyleSettings) -> dict[str, str]:
    """The variable that each person-level column becomes."""
    parts = {name: name for name in people.columns if name.startswith(("class", "continuous"))}
    parts |= {f"healthy.{name}": name for name in settings.all_behaviours}
    parts |= {f"amount.{name}": f"{name}.amount" for name in settings.all_amounts}
    return {"cumulative": settings.name} | {column: f"{settings.name}.{part}" for column, part in parts.items()}


def _publish(
    rows: pl.DataFrame, people: pl.DataFrame, fitted_on: list[str], settings: LifestyleSettings, outcome: Outcome
) -> None:
    """A person's results hold at all their visits, so that a later visit with only MRI has them."""
    names = _variables(people, settings)
    if settings.all_behaviours:
        names["index"] = f"{settings.name}.index"
    visits = rows.select(*VISIT_KEY, "person", "index").join(people, on="person", how="left", maintain_order="left")
    outcome.variables = visits.select(*VISIT_KEY, *(pl.col(column).alias(name) for column, name in names.items()))
    for column, name in names.items():
        is_fitted = column.startswith(("class", "continuous"))
        outcome.origins[name] = Origin(settings.measurements, tuple(fitted_on) if is_fitted else ())

    participants = visits.unique(("cohort", "participant_id"), maintain_order=True)
    outcome.add(LIFESTYLE_SCORES, participants.select(name for name in LIFESTYLE_SCORES.schema if name in visits))
    classified = participants.filter(pl.col("class").is_not_null())
    for column in (name for name in names if name.startswith("class.p_")):
        member = pl.lit(column.removeprefix("class.p_")).alias("class")
        outcome.add(LIFESTYLE_POSTERIORS, classified.select("cohort", "participant_id", member, probability=column))
