"""Table 1, and how those whom a method left out differ from those it used."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import duckdb
import polars as pl

from cogspan.tables.schema import VISIT_KEY

_MOST_VARIABLES = 30
_MOST_LEVELS = 12
_FEWEST_DESCRIBED = 5
"""A smaller group gets only its count, since its mean or its label could be one person's."""


@dataclass(frozen=True)
class Grid:
    """A table of the report, as text."""

    title: str
    header: list[str]
    rows: list[list[str]]


def _first_values(warehouse: duckdb.DuckDBPyConnection) -> Iterator[tuple[str, pl.DataFrame]]:
    """Per cohort, a row per person with each variable's earliest value."""
    visits = warehouse.sql("FROM visits ORDER BY cohort, participant_id, time, visit_id").pl()
    for (cohort,), own in visits.group_by("cohort", maintain_order=True):
        values = pl.exclude("cohort", "visit_id", "time", "ordering_value", "participant_id").first(ignore_nulls=True)
        people = own.group_by("participant_id", maintain_order=True).agg(
            values, pl.len().alias("visits a person"), pl.col("time").max().alias("follow-up in years")
        )
        yield cohort, people.drop(column.name for column in people if column.null_count() == len(column))


def _described(values: pl.Series) -> dict[str, str]:
    name, known = values.name, values.drop_nulls()
    missing = f" [{values.null_count():,}]" if values.has_nulls() else ""
    if len(known) < _FEWEST_DESCRIBED:
        return {}
    if known.dtype == pl.Boolean:
        return {f"{name}, n (%)": f"{known.sum():,} ({known.mean():.0%})"}  # type: ignore[str-bytes-safe]
    if known.dtype.is_numeric():
        mean, sd = known.to_numpy().mean(), known.to_numpy().std(ddof=1)
        decimals = max(1, 1 - math.floor(math.log10(sd))) if sd > 1e-9 else 1  # At least two digits of the SD.
        return {f"{name}, mean (SD)": f"{mean:z,.{decimals}f} ({sd:,.{decimals}f}){missing}"}
    counts = known.value_counts(name="_count").sort(name)
    if counts.height > _MOST_LEVELS:
        return {f"{name}, levels": f"{counts.height:,}{missing}"}
    shown = [(level, count) for level, count in counts.rows() if count >= _FEWEST_DESCRIBED]
    return {f"{name}: {level}, n (%)": f"{count:,} ({count / len(known):.0%}){missing}" for level, count in shown}


def table_one(warehouse: duckdb.DuckDBPyConnection) -> Grid:
    columns: dict[str, dict[str, str]] = {}
    order = ["people"]
    for cohort, people in _first_values(warehouse):
        variables = ["visits a person", "follow-up in years", *people.columns[1:]]
        columns[cohort] = {"people": f"{people.height:,}"}
        for name in [name for name in dict.fromkeys(variables) if name in people][:_MOST_VARIABLES]:
            columns[cohort] |= _described(people[name])
        order += columns[cohort]
    variables = list(dict.fromkeys(_variable_of(row) for row in order))
    rows = sorted(dict.fromkeys(order), key=lambda row: variables.index(_variable_of(row)))
    title = (
        "Table 1. Each person's earliest value, with the number missing in brackets. "
        f"Not shown: groups of under {_FEWEST_DESCRIBED}, and a cohort's variables past the first {_MOST_VARIABLES}."
    )
    return Grid(title, ["", *columns], [[row, *(column.get(row, "") for column in columns.values())] for row in rows])


def _variable_of(row: str) -> str:
    return row.partition(",")[0].partition(":")[0]


def left_out_against_used(warehouse: duckdb.DuckDBPyConnection) -> Grid:
    """For each score, the people who have it at no visit beside those who do."""
    scores = warehouse.sql("SELECT * EXCLUDE (time, age, sex) FROM visit_scores").pl()
    names = [name for name in scores.columns if name not in VISIT_KEY and "." not in name]
    rows = []
    for cohort, people in _first_values(warehouse):
        for name in names:
            scored = scores.filter(pl.col("cohort") == cohort, pl.col(name).is_not_null())["participant_id"]
            has_score = pl.col("participant_id").is_in(scored.implode())
            used, left_out = people.filter(has_score), people.filter(~has_score)
            if used.height and left_out.height:
                rows.append([cohort, name, *_beside(left_out, used)])
    header = ["cohort", "score", "people without / with", "mean age", "female", "largest standardised difference"]
    return Grid("People without a score, beside those with one.", header, rows)


def _beside(left_out: pl.DataFrame, used: pl.DataFrame) -> list[str]:
    def both(variable: str, summary: pl.Expr, style: str) -> str:
        if not all(variable in group and group[variable].count() >= _FEWEST_DESCRIBED for group in (left_out, used)):
            return "too few known"
        return " / ".join(format(group.select(summary).item(), style) for group in (left_out, used))

    differences: dict[str, Any] = {}
    for column in left_out.select(pl.selectors.float()).drop("follow-up in years", strict=False):
        other = used[column.name]
        if min(column.count(), other.count()) >= _FEWEST_DESCRIBED and (spread := pl.concat([column, other]).std()):
            differences[column.name] = (column.mean() - other.mean()) / spread  # type: ignore[operator]
    largest = max(differences, key=lambda name: abs(differences[name]), default=None)
    return [
        f"{left_out.height:,} / {used.height:,}",
        both("age", pl.col("age").mean(), ".1f"),
        both("sex", (pl.col("sex") == "female").mean(), ".0%"),
        f"{largest}: {differences[largest]:+.2f}" if largest else "",
    ]
