"""The lifestyle index per wave and the cumulative scores of Anatürk et al. (2021, sections 2.5 and 3.6)."""

import polars as pl

from cogspan.errors import Skipped
from cogspan.expressions import evaluate
from cogspan.lifestyle.settings import LifestyleSettings
from cogspan.outcome import Outcome
from cogspan.sample import has_all
from cogspan.tables.schema import VISIT_KEY

Scales = dict[str, list[float]]
"""The mean and standard deviation of each part of the continuous score."""


def _numeric(visits: pl.DataFrame, name: str) -> pl.Series:
    if visits.schema[name] == pl.String:
        raise Skipped(f"'{name}' is categorical, and a lifestyle analysis needs it as a number")
    return visits[name].cast(pl.Float64)


def _healthy(visits: pl.DataFrame, name: str, condition: str) -> pl.Series:
    try:
        answers = evaluate(visits, condition)
    except ValueError as error:
        raise Skipped(f"the behaviour '{name}': {error}") from None
    if answers.dtype in (pl.String, pl.Date) or not answers.cast(pl.Float64).drop_nulls().is_in([0.0, 1.0]).all():
        raise Skipped(f"the behaviour '{name}' is not a condition; write a comparison, such as `units <= 7`")
    return answers.cast(pl.Float64)


def _wave_labels(visits: pl.DataFrame, wave: str | None) -> pl.Expr:
    if wave is not None:
        text = pl.col(wave).cast(pl.String)
        return text if visits.schema[wave] == pl.String else text.str.strip_suffix(".0")
    # One cohort's second visit has nothing to do with another's.
    return pl.format("{}: {}", "cohort", "visit_id") if visits["cohort"].n_unique() > 1 else pl.col("visit_id")


def wave_rows(visits: pl.DataFrame, settings: LifestyleSettings, outcome: Outcome) -> pl.DataFrame:
    """Every visit's `wave`, `index`, `healthy.NAME` and `amount.NAME`, and whether it `counts` as a wave."""
    behaviours, amounts = settings.all_behaviours, settings.all_amounts
    items = {f"healthy.{name}": _healthy(visits, name, condition) for name, condition in behaviours.items()}
    rows = visits.select(*VISIT_KEY, "person", "time", "age", wave=_wave_labels(visits, settings.wave)).with_columns(
        **items, **{f"amount.{name}": _numeric(visits, amount.variable) for name, amount in amounts.items()}
    )
    if settings.score is not None:
        rows = rows.with_columns(index=_numeric(visits, settings.score))
        outcome.leave_out(rows.filter(pl.col("index").is_null()), "The score is missing.", settings.score)
    else:
        rows = rows.with_columns(index=pl.sum_horizontal(*items, ignore_nulls=False))
    is_answered = pl.any_horizontal(pl.col("index", *items).is_not_null())
    if items:
        outcome.leave_out(rows.filter(~is_answered), "No behaviour is answered, so the visit has no index.")
    for name in behaviours:
        unanswered = rows.filter(is_answered & pl.col(f"healthy.{name}").is_null())
        outcome.leave_out(unanswered, "A behaviour is unanswered, so the visit has no index.", name)

    rows = rows.with_columns(counts=is_answered, _whole=pl.col("index").is_not_null())
    outcome.leave_out(rows.filter("counts", pl.col("wave").is_null()), "The visit has no wave.", settings.wave)
    rows = rows.with_columns(counts=pl.col("counts") & pl.col("wave").is_not_null())
    # Cohorts that share ids can both hold one visit, which would count as two waves.
    holder = pl.col("cohort").min().over("person", "age", "index", "counts", *items)
    is_copy = pl.col("counts") & pl.col("age").is_not_null() & (pl.col("cohort") != holder)
    outcome.leave_out(rows.filter(is_copy), "Another cohort has this person at the same age with the same answers.")
    rows = rows.with_columns(counts=pl.col("counts") & ~is_copy)
    # A wave is represented by its first visit with an index, or else its first with any answer.
    best = (pl.col("counts").cast(pl.Int8) + pl.col("_whole")).arg_max()
    is_first = (pl.int_range(pl.len()) == best).over("person", "wave")
    outcome.leave_out(rows.filter("counts", ~is_first), "Another of the person's visits stands for this wave.")
    return rows.with_columns(counts=pl.col("counts") & is_first).drop("_whole")


def _continuous_parts(settings: LifestyleSettings) -> dict[str, int]:
    """Each behaviour's column and the sign that makes higher healthier. One without an amount enters as 0 or 1."""
    amounts = settings.all_amounts
    if not amounts:
        return {}
    plain = {f"healthy.{name}": 1 for name in settings.all_behaviours if name not in amounts}
    return plain | {f"amount.{name}": 1 if amount.better == "higher" else -1 for name, amount in amounts.items()}


def scales_of(rows: pl.DataFrame, settings: LifestyleSettings) -> Scales:
    """Taken over all the waves that have every part. A part that never varies then adds nothing."""
    parts = _continuous_parts(settings)
    whole = rows.filter("counts", has_all(parts))
    columns = {name: whole[name].to_numpy() for name in parts} if whole.height else {}
    return {
        name: [float(values.mean()), float(values.std(ddof=1)) if values.max() > values.min() else 1.0]
        for name, values in columns.items()
    }


def cumulative_scores(rows: pl.DataFrame, settings: LifestyleSettings, scales: Scales) -> pl.DataFrame:
    """Per person: `waves`, and means over waves as `cumulative`, `continuous`, `healthy.NAME` and `amount.NAME`."""
    series = {"cumulative": pl.col("index")}
    series |= {name: pl.col(name) for name in rows.columns if name.startswith(("healthy.", "amount."))}
    if parts := _continuous_parts(settings):
        z_scores = [parts[name] * (pl.col(name) - mean) / sd for name, (mean, sd) in scales.items()]
        series["continuous"] = pl.mean_horizontal(z_scores or [pl.lit(None, pl.Float64)], ignore_nulls=False)
    counted = rows.select("person", **{name: pl.when("counts").then(value) for name, value in series.items()})
    means = {name: pl.when(pl.col(name).count() >= settings.min_waves).then(pl.col(name).mean()) for name in series}
    return counted.group_by("person", maintain_order=True).agg(waves=pl.col("cumulative").count(), **means)


def check_never_smoked(rows: pl.DataFrame, outcome: Outcome) -> None:
    """Nobody becomes a never-smoker. In the paper's last wave many did, because the question had changed."""
    answer = pl.col("healthy.never_smoked")
    people = rows.filter(answer > answer.cum_min().over("person"))["person"].n_unique()
    detail = (
        f"{people} people count as never having smoked after a visit at which they had. Their answers are used as "
        "given; check that the condition means 'never smoked' at every wave."
    )
    outcome.check("never_smoked_is_consistent", not people, detail if people else "Nobody became a never-smoker.")
