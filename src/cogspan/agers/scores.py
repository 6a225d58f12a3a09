"""Each person's score and class, the equation behind them, and the checks on both."""

import numpy as np
import polars as pl

from cogspan.agers import tables
from cogspan.agers.equation import CLASSES, DECLINER, POSITIVE, VISITS, Equation, Mask
from cogspan.agers.people import People
from cogspan.agers.settings import AgersSettings
from cogspan.outcome import Outcome

_MOST_TIED = 0.02
_LEAST_AGREEMENT = 0.8
_MOST_IN_A_TAIL = 0.6
_MOST_SHIFT = 2.0
_FEWEST_JUDGED = 20


def score_people(people: People, equations: list[tuple[Equation, Mask]], is_out_of_fold: Mask) -> pl.DataFrame:
    """Rows of `ager_scores`. Each equation scores the people of its mask, and a later one overrules an earlier."""
    count = len(people.tests)
    score, classes = np.empty(count), np.empty(count, dtype=np.intp)
    adjusted, levels = np.empty((count, 2)), np.empty((count, 2))
    for equation, rows in equations:
        tests = people.tests[rows]
        score[rows], classes[rows] = equation.score(tests), equation.classes(tests)
        adjusted[rows], levels[rows] = equation.adjusted_scores(tests), equation.levels(tests)
    columns = {
        "score": score,
        "class": np.array(CLASSES)[classes],
        "is_out_of_fold": is_out_of_fold,
        "age": people.first["age"],
        "years": people.years,
        "first_score": adjusted[:, 0],
        "later_score": adjusted[:, 1],
        "first_level": levels[:, 0],
        "later_level": levels[:, 1],
        "slope": (levels[:, 1] - levels[:, 0]) / people.years,
        "paper_slope": (adjusted[:, 1] - adjusted[:, 0]) / people.years,
    }
    return people.owners.hstack(pl.DataFrame(columns, nan_to_null=True))


def add_equation(
    outcome: Outcome, equation: Equation, of_folds: list[Equation], n: int, settings: AgersSettings
) -> None:
    lower, upper = equation.bounds
    row: dict[str, object] = {
        "equation": equation.describe(settings.tests),
        "labels": settings.labels,
        "quantile": equation.quantile,
        "n": n,
        "intercept": equation.intercept,
        "lower_bound": lower,
        "upper_bound": upper,
        "lower_cut": equation.lower_cut,
        "upper_cut": equation.upper_cut,
        "variance_explained": equation.variance_explained,
    }
    outcome.add(tables.AGER_EQUATIONS, [row])
    terms = {
        "test": np.repeat(list(settings.tests), 2),
        "visit": list(VISITS) * len(settings.tests),
        "transform": np.repeat([test.transform for test in settings.tests.values()], 2),
        "mean": equation.means.ravel(),
        "sd": equation.sds.ravel(),
        "weight": equation.weights.ravel(),
    }
    if weights := [other.weights.ravel() for other in of_folds]:
        terms |= {"weight_low": np.min(weights, axis=0), "weight_high": np.max(weights, axis=0)}
    outcome.add(tables.AGER_WEIGHTS, pl.DataFrame(terms))


def check_fitted(outcome: Outcome, people: People, equation: Equation, settings: AgersSettings) -> None:
    """What can go wrong when weights and cuts are estimated."""
    flat = [name for name, spread in zip(settings.tests, np.ptp(people.tests, axis=0), strict=True) if not spread.all()]
    outcome.check(
        "tests_vary",
        not flat,
        f"Everyone has the same result at a visit, where it has no weight, on: {', '.join(flat)}."
        if flat
        else "Every test varies at both visits.",
    )
    if settings.labels == "pca":
        against = [
            name
            for (name, test), weights in zip(settings.tests.items(), equation.weights, strict=True)
            if (weights * test.sign < -1e-9).any()
        ]
        outcome.check(
            "loadings_match_directions",
            not against,
            f"The first component rewards the worse result on: {', '.join(against)}. Check each test's `better`."
            if against
            else "The first component rewards the better result on every test.",
        )
    classes, wanted = equation.classes(people.tests), equation.quantile or 0.0
    low, high = (float(np.mean(classes == side)) for side in (DECLINER, POSITIVE))
    is_tied = max(low, high) > wanted + _MOST_TIED + 1 / len(classes)
    outcome.check(
        "cuts_are_not_tied",
        not is_tied,
        f"The equation makes {low:.1%} Cognitive Decliners and {high:.1%} Positive-Agers, for {wanted:.1%} asked."
        + " Scores tie at a cut, and everyone tied is in the extreme class. Add a finer test." * is_tied,
    )


def check_agreement(outcome: Outcome, people: People, equation: Equation, scores: pl.DataFrame) -> None:
    agreement = float(np.mean(np.array(CLASSES)[equation.classes(people.tests)] == scores["class"].to_numpy()))
    outcome.check(
        "equation_is_stable",
        agreement >= _LEAST_AGREEMENT,
        f"The stored classes come from equations fitted without each person. The printed one agrees on {agreement:.0%}."
        + " The inputs do not pin the weights down; prefer `labels: pca`." * (agreement < _LEAST_AGREEMENT),
    )


def check_suitability(outcome: Outcome, people: People, equation: Equation, settings: AgersSettings) -> None:
    """For an equation from elsewhere, whose scales and cuts may not suit these people."""
    if len(people.tests) < _FEWEST_JUDGED:  # Their mean says little about the equation, and much about them.
        return
    classes = equation.classes(people.tests)
    low, high = (float(np.mean(classes == side)) for side in (DECLINER, POSITIVE))
    shifts = np.abs((people.tests.mean(axis=0) - equation.means) / equation.sds).max(axis=1)
    is_odd = max(low, high) > _MOST_IN_A_TAIL or shifts.max() > _MOST_SHIFT
    outcome.check(
        "equation_suits_cohort",
        not is_odd,
        f"{low:.0%} are Cognitive Decliners and {high:.0%} Positive-Agers. The test whose mean is furthest from the "
        f"equation's is {list(settings.tests)[shifts.argmax()]}, by {shifts.max():.1f} SDs."
        + " Check that the tests are the versions that the equation was made for."
        * bool(is_odd),
    )
