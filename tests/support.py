"""Builders that tests of every subject share."""

import polars as pl

from cogspan.sample import VISIT_ORDER, Sample


def sample_of(visits, features=None, origins=None, cohort="synthetic"):
    """A Sample from columns of equal length. The base columns that are not given get plain defaults."""
    visits = pl.DataFrame(visits)
    defaults = {
        "cohort": pl.lit(cohort),
        "participant_id": pl.format("p{}", pl.int_range(pl.len())),
        "visit_id": pl.lit("1"),
        "age": pl.lit(None, pl.Float64),
        "sex": pl.lit(None, pl.String),
        "site": pl.lit(None, pl.String),
        "is_reference": pl.lit(True),
    }
    visits = visits.with_columns(**{name: value for name, value in defaults.items() if name not in visits})
    visits = visits.with_columns(pl.col("participant_id", "visit_id").cast(pl.String))
    if "person" not in visits:
        visits = visits.with_columns(person=pl.format("{}/{}", "cohort", "participant_id"))
    if "time" not in visits:
        visits = visits.with_columns(time=(pl.col("age") - pl.col("age").min().over("person")).fill_null(0))
    visits = visits.with_columns(pl.selectors.numeric().cast(pl.Float64).fill_nan(None))
    sets = {name: pl.DataFrame(frame).cast(pl.Float64).fill_nan(None) for name, frame in (features or {}).items()}
    sets = {name: frame.select(sorted(frame.columns)) for name, frame in sets.items()}
    order = visits.select(pl.arg_sort_by(VISIT_ORDER, nulls_last=True)).to_series()
    return Sample(visits, sets, origins=origins or {}).take(order)
