"""Welch's test of the age gap by sex, as Boyle et al. (2021) report it."""

import polars as pl
from scipy import stats

from cogspan.outcome import Outcome
from cogspan.voxels.tables import GAP_SEX_DIFFERENCES


def sex_difference(gaps: pl.DataFrame) -> Outcome:
    """`gaps` has one row per person, with `sex`, `gap` and `gap_corrected`."""
    outcome = Outcome()
    for gap in ("gap", "gap_corrected"):
        groups = {sex: gaps.filter(pl.col("sex") == sex)[gap].drop_nulls().sort() for sex in ("female", "male")}
        row: dict[str, object] = {"gap": gap}
        for sex, values in groups.items():
            row |= {f"n_{sex}": len(values), f"mean_{sex}": values.mean(), f"sd_{sex}": values.std()}
        if min(map(len, groups.values())) < 2:
            row["reason"] = "it needs at least two women and two men"
        elif all(values.n_unique() == 1 for values in groups.values()):
            row["reason"] = "the gap does not vary"
        else:
            male, female = groups["male"].to_numpy(), groups["female"].to_numpy()
            test = stats.ttest_ind(male, female, equal_var=False)
            low, high = test.confidence_interval()
            row |= {"difference": male.mean() - female.mean(), "difference_low": low, "difference_high": high}
            row |= {"t": test.statistic, "df": test.df, "p": test.pvalue}
        outcome.add(GAP_SEX_DIFFERENCES, [row])
    return outcome
