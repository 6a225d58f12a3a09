"""`kind: agers`: label people, find what tells the extreme classes apart, and describe how the classes change."""

import numpy as np
import polars as pl
from scipy.stats import norm

from cogspan.agers import tables
from cogspan.agers.comparisons import Variables, add_comparisons
from cogspan.agers.equation import CLASSES, VISITS, Equation, Indices
from cogspan.agers.evaluation import EVERYONE, MAIN, Part, Task, fit_part
from cogspan.agers.explanation import add_explanation
from cogspan.agers.first_visit import RULES, Rules, add_accuracy, add_nodes
from cogspan.agers.inputs import Inputs, covariate_rows, gather_inputs
from cogspan.agers.people import People, gather_people
from cogspan.agers.prediction_tables import add_performance, add_selection
from cogspan.agers.scores import add_equation, check_agreement, check_fitted, check_suitability, score_people
from cogspan.agers.settings import AgersSettings, GivenEquation
from cogspan.agers.trajectories import add_trajectories
from cogspan.cohorts import scales
from cogspan.compute import SERIAL, Compute
from cogspan.design import Design
from cogspan.errors import Skipped
from cogspan.outcome import Origin, Outcome
from cogspan.sample import Sample
from cogspan.seeds import person_draws, person_folds
from cogspan.state import State
from cogspan.tables.schema import VISIT_KEY

_FEWEST_PEOPLE = 20


def run(sample: Sample, settings: AgersSettings, compute: Compute = SERIAL) -> Outcome:
    outcome = Outcome()
    people = gather_people(sample, settings, outcome)
    count, given = len(people.tests), settings.equation
    is_fixed = bool(given and given.is_complete)
    if count < _FEWEST_PEOPLE and not is_fixed:
        raise Skipped(f"only {count} people have every test at both visits, and {_FEWEST_PEOPLE} are needed")
    if given:
        _require_same_units(_given_profile(given, settings), people, settings)
    inputs = gather_inputs(people, sample, settings, outcome)
    draws = person_draws(people.persons, settings.seed, "agers inner")
    task = Task(people.tests, inputs, _folds(people, settings), draws, settings)
    whole, *parts = compute.map(fit_part, task, [EVERYONE, *task.outer_folds], "ager folds")

    # Optimised weights are learnt from each person's imaging, so everyone takes the equation of the other folds.
    is_cross_fitted = settings.labels == "optimised"
    if failed := [part for part in [whole, *parts * is_cross_fitted] if part.equation is None]:
        raise Skipped(failed[0].reasons[MAIN])
    assert whole.equation is not None
    equation, of_folds = whole.equation, {part.fold: part.equation for part in parts if part.equation}
    own = [(other, task.folds == fold) for fold, other in of_folds.items() if is_cross_fitted]
    scores = score_people(people, [(equation, np.full(count, True)), *own], np.full(count, is_cross_fitted or is_fixed))

    add_equation(outcome, equation, list(of_folds.values()), count, settings)
    if given:
        check_suitability(outcome, people, equation, settings)
    else:
        check_fitted(outcome, people, equation, settings)
    if is_cross_fitted:
        check_agreement(outcome, people, equation, scores)
    if settings.features or settings.covariates:
        add_performance(outcome, people, task, parts, compute)
        add_selection(outcome, inputs, whole, parts)
        add_explanation(outcome, people, inputs, parts, settings.feature_pattern)
    rules = _first_visit_rules(outcome, people, task, equation, parts)
    _describe(outcome, sample, people, scores, settings, sample.cohorts, inputs)
    outcome.fitted = {
        "rules": rules.to_state(),
        "of_folds": {str(fold): other.to_state() for fold, other in of_folds.items()},
        "persons": people.persons,
        "cohorts": sample.cohorts,
        "scales": scales.profile(_both_visits(people, list(rules.design.levels))),
    }
    return outcome


def apply(fitted: State, sample: Sample, settings: AgersSettings, compute: Compute = SERIAL) -> Outcome:
    """Label another cohort, which needs only the tests, and try the first-visit rules on it."""
    outcome = Outcome()
    people = gather_people(sample, settings, outcome)
    _require_same_units(fitted["scales"], people, settings)
    rules, count = Rules.from_state(fitted["rules"]), len(people.tests)
    was_fitted = people.first["person"].is_in(fitted["persons"]).to_numpy()
    equations = [(rules.equation, np.full(count, True))]
    if is_cross_fitted := settings.labels == "optimised":
        folds = _folds(people, settings)
        equations += [
            (Equation.from_state(state), was_fitted & (folds == int(fold)))
            for fold, state in fitted["of_folds"].items()
        ]
    is_fixed = bool(settings.equation and settings.equation.is_complete)
    scores = score_people(people, equations, ~was_fitted | is_cross_fitted | is_fixed)
    check_suitability(outcome, people, rules.equation, settings)

    other_units = scales.mismatches(fitted["scales"], _both_visits(people, settings.covariates))
    for rule in RULES:
        confusion: Indices | str
        if was_fitted.all():
            confusion = "everyone here was in the fit"
        elif lacking := rules.lacking(rule, people):
            confusion = f"this cohort lacks {', '.join(lacking)} at the first visit"
        elif other_units and rule == "tree":
            confusion = f"{scales.describe(other_units)} than where the tree was fitted"
        else:
            confusion = rules.confusion(rule, people, np.flatnonzero(~was_fitted))
        add_accuracy(outcome, rules, rule, confusion)
    _describe(outcome, sample, people, scores, settings, fitted["cohorts"])
    return outcome


def _folds(people: People, settings: AgersSettings) -> Indices:
    return person_folds(people.persons, settings.budget.folds, settings.seed, "agers")


def _both_visits(people: People, variables: list[str]) -> pl.DataFrame:
    return pl.concat([people.first, people.later]).select(name for name in variables if name in people.first)


def _require_same_units(profile: State, people: People, settings: AgersSettings) -> None:
    if found := scales.mismatches(profile, _both_visits(people, list(settings.tests))):
        raise Skipped(f"{scales.describe(found)} than the equation expects; convert it with `derived`")


def _given_profile(given: GivenEquation, settings: AgersSettings) -> State:
    """The sizes that a published equation's means and SDs imply for each test."""
    deviates = norm.ppf(np.linspace(0.01, 0.99, 99))
    inverses: dict[str, np.ufunc] = {"none": np.positive, "log": np.exp, "log1p": np.expm1}
    columns = {}
    for name, term in given.terms.items():
        if term.means:
            values = np.mean(term.means) + np.mean(term.sds or 0.0) * deviates
            transform = settings.tests[name].transform
            columns[name] = inverses[transform](values if transform == "none" else np.minimum(values, 600))
    return scales.profile(pl.DataFrame(columns))


def _first_visit_rules(outcome: Outcome, people: People, task: Task, equation: Equation, parts: list[Part]) -> Rules:
    """Fit the rules on everyone, and record how those fitted without each fold do on it."""
    design = Design.of(people.first, [*task.settings.tests, *task.inputs.covariate_names])
    rules = Rules.fit(people, np.arange(len(task.folds)), equation, design)
    add_nodes(outcome, rules)
    held_out = [
        (Rules.fit(people, np.flatnonzero(task.folds != part.fold), part.equation, design), task.folds == part.fold)
        for part in parts
        if part.equation
    ]
    for rule in RULES:
        if len(held_out) < len(parts):
            add_accuracy(outcome, rules, rule, next(part.reasons[MAIN] for part in parts if not part.equation))
        else:
            confusions = [other.confusion(rule, people, np.flatnonzero(rows)) for other, rows in held_out]
            add_accuracy(outcome, rules, rule, np.sum(confusions, axis=0))
    return rules


def _describe(
    outcome: Outcome,
    sample: Sample,
    people: People,
    scores: pl.DataFrame,
    settings: AgersSettings,
    fitted_on: list[str],
    inputs: Inputs | None = None,
) -> None:
    """Store the scores, and everything that follows from them alone."""
    outcome.add(tables.AGER_SCORES, scores)
    is_timed = scores["years"].is_not_null()
    reason = "classed, but given no slope: the time between the visits is unknown or zero"
    outcome.leave_out(people.later.filter(~is_timed), reason)
    outcome.leave_out(
        people.first.filter(is_timed & scores["age"].is_null()), "classed, but not in the slopes by age", "age"
    )
    add_trajectories(outcome, scores, settings)

    roles = {"defining": list(settings.tests), "independent": list[str](), "covariate": list[str]()}
    for role, names in (("independent", settings.compare), ("covariate", settings.covariates)):
        for name in names:
            role_here = "defining" if sample.shares_a_source(name, settings.tests) else role
            roles[role_here] += [name] * (name not in roles[role_here])
    groups = [
        Variables.of(role, visit, rows, roles[role])
        for role in ("defining", "independent")
        for visit, rows in zip(VISITS, (people.first, people.later), strict=True)
    ]
    groups.append(Variables.of("covariate", "used", covariate_rows(people, sample, settings), roles["covariate"]))
    if inputs:
        groups.append(Variables("feature", "used", inputs.names[inputs.covariates :], inputs.X[:, inputs.covariates :]))
    classes = scores["class"].replace_strict(CLASSES, range(len(CLASSES))).to_numpy()
    add_comparisons(outcome, classes, people.first["sex"], groups)

    score, label = settings.yields()
    by_person = pl.DataFrame({"person": people.persons, score: scores["score"], label: scores["class"]})
    outcome.variables = sample.visits.select(*VISIT_KEY, "person").join(by_person, on="person").drop("person")
    # Optimised weights lean towards the covariates, so an association with one of those is partly built in.
    sources = (*settings.tests, *(settings.covariates if settings.labels == "optimised" else ()))
    outcome.origins = dict.fromkeys(settings.yields(), Origin(sources, tuple(fitted_on)))
