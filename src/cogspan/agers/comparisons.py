"""Positive-Agers against Cognitive Decliners, one variable at a time."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special, stats

from cogspan.agers import tables
from cogspan.agers.equation import DECLINER, POSITIVE, Array, Indices
from cogspan.outcome import Outcome
from cogspan.statistics.regression import benjamini_hochberg

_FEWEST = 3


@dataclass(frozen=True)
class Variables:
    """Columns with a row per person, and the part they play."""

    role: str
    visit: str
    names: list[str]
    values: Array

    @classmethod
    def of(cls, role: str, visit: str, rows: pl.DataFrame, names: list[str]) -> "Variables":
        """The variables that these visits have. A categorical one becomes the share at each of its levels."""
        columns: dict[str, pl.Series] = {}
        for name in names:
            if name in rows and rows[name].is_not_null().any():
                values = rows[name]
                if values.dtype == pl.String:
                    columns |= {f"{name}={level}": values == level for level in values.drop_nulls().unique().sort()}
                else:
                    columns[name] = values
        matrix = np.array([column.cast(pl.Float64).to_numpy() for column in columns.values()])
        return cls(role, visit, list(columns), matrix.reshape(len(columns), rows.height).T)


def compare_groups(positive: Array, decliner: Array) -> pl.DataFrame:
    """Hedges' g (Hedges 1981) with its large-sample interval, and Welch's test, for each column. NaN is missing."""
    (n1, mean1, var1), (n2, mean2, var2) = _summarise(positive), _summarise(decliner)
    reason = np.select(
        [np.minimum(n1, n2) < _FEWEST, var1 + var2 == 0],
        [f"a class has fewer than {_FEWEST} people with a value", "it does not vary within the classes"],
        "",
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        df = np.where(reason == "", n1 + n2 - 2, np.nan)
        correction = np.exp(special.gammaln(df / 2) - special.gammaln((df - 1) / 2)) / np.sqrt(df / 2)
        g = correction * (mean1 - mean2) / np.sqrt(((n1 - 1) * var1 + (n2 - 1) * var2) / df)
        reach = stats.norm.ppf(0.975) * np.sqrt(1 / n1 + 1 / n2 + g**2 / (2 * (n1 + n2)))
        p = stats.ttest_ind_from_stats(mean1, np.sqrt(var1), n1, mean2, np.sqrt(var2), n2, equal_var=False).pvalue
    return pl.DataFrame(
        {
            "n_positive": n1,
            "mean_positive": mean1,
            "sd_positive": np.sqrt(var1),
            "n_decliner": n2,
            "mean_decliner": mean2,
            "sd_decliner": np.sqrt(var2),
            "hedges_g": g,
            "g_low": g - reach,
            "g_high": g + reach,
            "p": np.where(reason == "", p, np.nan),
            "reason": pl.Series(reason).replace("", None),
        },
        nan_to_null=True,
    )


def _summarise(values: Array) -> tuple[Indices, Array, Array]:
    counts = np.sum(~np.isnan(values), axis=0)
    means = np.nansum(values, axis=0) / np.where(counts > 0, counts, np.nan)
    varies = np.nanmax(values, axis=0, initial=-np.inf) > np.nanmin(values, axis=0, initial=np.inf)
    return counts, means, varies * np.nansum((values - means) ** 2, axis=0) / np.where(counts > 1, counts - 1, np.nan)


def add_comparisons(outcome: Outcome, classes: Indices, sex: pl.Series, groups: list[Variables]) -> None:
    strata = {"all": np.ones(len(classes), dtype=bool)}
    strata |= {level: sex.eq_missing(level).to_numpy() for level in sex.drop_nulls().unique().sort()}
    for stratum, members in strata.items():
        for role in dict.fromkeys(group.role for group in groups if group.names):
            rows = pl.concat(
                compare_groups(*(group.values[members & (classes == side)] for side in (POSITIVE, DECLINER)))
                .with_columns(variable=pl.Series(group.names), visit=pl.lit(group.visit))
                .filter(pl.lit(stratum == "all") | ~pl.col("variable").str.starts_with("sex="))
                for group in groups
                if group.role == role and group.names
            )
            rows = rows.drop("p") if role == "defining" else rows.with_columns(p_fdr=benjamini_hochberg(rows["p"]))
            outcome.add(tables.AGER_COMPARISONS, rows.with_columns(role=pl.lit(role), sex=pl.lit(stratum)))
