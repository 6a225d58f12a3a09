"""A cohort's accuracy: overall, over folds, and by site, sex and age band."""

import numpy as np
import polars as pl

from cogspan.ages import checks
from cogspan.ages.accuracy import accuracy, error_columns
from cogspan.ages.seams import Membership
from cogspan.ages.tables import MODEL_METRICS, MODEL_METRICS_BY_GROUP
from cogspan.outcome import Outcome
from cogspan.voxels.sex_difference import sex_difference

_MIN_REFERENCE = 10
_COVERAGE = pl.col("age").is_between("predicted_age_low", "predicted_age_high").mean()


def add_metrics(gaps: pl.DataFrame, use: Membership, outcome: Outcome) -> None:
    """Accuracy and its checks, on each reference person's first scored visit: a patient's gap is not an error."""
    gaps = gaps.with_row_index("_row")
    reference = gaps.filter("is_reference")
    has_reference = reference["person"].n_unique() >= _MIN_REFERENCE
    people = (reference if has_reference else gaps).filter(pl.col("person").is_first_distinct())
    age, predicted = people["age"].to_numpy(), people["predicted_age"].to_numpy()
    found, coverage = accuracy(age, predicted), people.select(_COVERAGE).item()
    overall = {
        "people": "reference" if has_reference else "all",
        **error_columns(age, predicted),
        "weighted_mae": found.mae / np.ptp(age) if np.ptp(age) > 0 else None,
        "r_low": found.r_low,
        "r_high": found.r_high,
        "gap_sd": people["gap"].std(),
        "coverage": coverage,
        "age_min": age.min(),
        "age_max": age.max(),
    }
    if people["is_out_of_fold"].all():
        folds = [
            error_columns(age[rows], predicted[rows]) for rows in use[people["_row"].to_numpy()].T if rows.sum() > 2
        ]
        for name in ("mae", "rmse", "r2"):
            overall[f"{name}_sd"] = pl.Series([fold[name] for fold in folds], dtype=pl.Float64).std()
    outcome.add(MODEL_METRICS, [overall])
    outcome.add(MODEL_METRICS_BY_GROUP, _by_group(people))
    for table, rows in sex_difference(people).tables.items():
        outcome.add(table, rows)

    checks.check_beats_mean(
        found, f"in {found.n} {'reference ' if has_reference else ''}people of this cohort", outcome
    )
    checks.check_offsets(people, has_reference, outcome)
    if has_reference and coverage is not None:
        checks.check_coverage(coverage, found.n, outcome)


def _by_group(people: pl.DataFrame) -> list[dict[str, object]]:
    decade = (pl.col("age") // 10 * 10).cast(pl.Int64)
    people = people.with_columns(age_band=pl.format("{}-{}", decade, decade + 9))
    return [
        {
            "variable": variable,
            "level": level,
            **error_columns(group["age"].to_numpy(), group["predicted_age"].to_numpy()),
            "gap_corrected_mean": group["gap_corrected"].mean(),
            "coverage": group.select(_COVERAGE).item(),
        }
        for variable in ("site", "sex", "age_band")
        for (level,), group in people.drop_nulls(variable).group_by(variable, maintain_order=True)
    ]
