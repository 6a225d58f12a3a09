"""Which visits a cross-sectional analysis uses, and which it lists as left out."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.errors import Skipped
from cogspan.outcome import Outcome
from cogspan.sample import Sample, has_all

ALL_VISITS = "all"
OUTLIER_IQRS = 3


def with_finite_values(visits: pl.DataFrame) -> pl.DataFrame:
    numbers = pl.col(pl.Float64)
    return visits.with_columns(pl.when(numbers.is_finite()).then(numbers))


def is_analysed(scores: Sequence[str], visit: str | None) -> pl.Expr:
    """True at the visits that `visit:` asks for, given rows in order of time."""
    is_eligible = has_all(scores)
    if visit == ALL_VISITS:
        return is_eligible
    if visit is not None:
        is_eligible &= pl.col("visit_id") == visit
    return is_eligible & pl.when(is_eligible).then("person").is_first_distinct()


def require_scores(visits: pl.DataFrame, scores: Sequence[str], visit: str | None) -> None:
    for score in scores:
        if visits.schema[score] == pl.String:
            raise Skipped(f"the score '{score}' is categorical; name a numeric variable")
        if visits.filter(is_analysed([score], visit)).is_empty():
            where = "" if visit in (None, ALL_VISITS) else " at the visit that `visit` names"
            raise Skipped(f"nobody has '{score}'{where}")


def is_present(visits: pl.DataFrame, variable: str) -> bool:
    return variable in visits and visits[variable].null_count() < visits.height


def own_age(visits: pl.DataFrame, score: str) -> str | None:
    """The variable that holds the age behind an age model's score. None for any other score.

    A rate of ageing has none: it holds at all a person's visits, also those that the model did not score.
    """
    model, _, companion = score.partition(".")
    age = f"{model}.age"
    return age if companion not in ("age", "rate", "rate_se") and is_present(visits, age) else None


def list_unscored(outcome: Outcome, visits: pl.DataFrame, score: str, visit: str | None) -> None:
    """List each visit without the score under `visit: all`, and otherwise each person who has no visit to use."""
    if visit == ALL_VISITS:
        list_missing(outcome, visits, [score])
        return
    unscored = visits.filter(~is_analysed([score], visit).any().over("person"), pl.col("person").is_first_distinct())
    reason = "no visit has the score" if visit is None else "no score at the visit analysed"
    outcome.leave_out(unscored, reason, score)


def list_unpaired(outcome: Outcome, rows: pl.DataFrame, scores: Sequence[str]) -> None:
    """List the people who have each score, but never at the same visit."""
    has_each = (pl.col(score).is_not_null().any().over("person") for score in scores)
    unpaired = rows.filter(*has_each, ~has_all(scores).any().over("person"), pl.col("person").is_first_distinct())
    outcome.leave_out(unpaired, "no visit has both scores: left out of the models that need both")


def list_missing(outcome: Outcome, rows: pl.DataFrame, variables: Iterable[str]) -> None:
    for variable in dict.fromkeys(variables):
        if is_present(rows, variable) and rows[variable].has_nulls():
            outcome.leave_out(rows.filter(rows[variable].is_null()), "missing at the visit analysed", variable)


def is_outlier(values: pl.Series, among: pl.Series) -> NDArray[np.bool_]:
    """True over 3 IQR beyond a quartile of `among`. Where the quartiles coincide, as for a rare event, nobody is."""
    known = among.drop_nulls().to_numpy()
    low, high = np.quantile(known, [0.25, 0.75]) if known.size else (0, 0)
    reach = OUTLIER_IQRS * (high - low) if high > low else np.inf
    return (values.to_numpy() < low - reach) | (values.to_numpy() > high + reach)


def check_circularity(outcome: Outcome, sample: Sample, scores: Sequence[str], variables: Sequence[str]) -> None:
    """A score is bound to correlate with what it was computed from."""
    for score in scores:
        if variables and score in sample.origins:
            inputs = sorted(set(variables) & set(sample.origins[score].built_from))
            detail = f"None of the variables tested is named among the inputs of {score}."
            if inputs:
                detail = f"{score} was computed from {', '.join(inputs)}, so their relation is no independent evidence."
            outcome.check("is_not_circular", not inputs, detail)
