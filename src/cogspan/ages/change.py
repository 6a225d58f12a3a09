"""Change within a person: the rate of ageing over visits, and reliability over rescans."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import stats

MIN_DEGREES = 10
MIN_RESCANS = 3


def rates_of_ageing(gaps: pl.DataFrame, rescan_window: float) -> pl.DataFrame:
    """1 + each person's least-squares slope of `gap_corrected` on `time`, with its standard error.

    Rates are not shrunk towards the mean, so they can be an outcome. The error variance is pooled over people, since
    nobody has visits enough for their own. Where nearly everyone has two visits it is taken about the common slope,
    which counts true differences in rate as error and so errs on the large side.
    """
    time, gap = pl.col("time") - pl.col("time").mean(), pl.col("gap_corrected") - pl.col("gap_corrected").mean()
    people = (
        gaps.drop_nulls("time")
        .group_by("person", maintain_order=True)
        .agg(
            n_visits=pl.len(),
            span=pl.col("time").max() - pl.col("time").min(),
            tt=(time**2).sum(),
            tg=(time * gap).sum(),
            gg=(gap**2).sum(),
        )
        .filter(pl.col("span") > rescan_window)
    )
    visits, tt, tg, gg = (people[name].to_numpy().astype(float) for name in ("n_visits", "tt", "tg", "gg"))
    variance = np.nan
    if (degrees := (visits - 2).sum()) >= MIN_DEGREES:
        variance = (gg - tg**2 / tt).sum() / degrees
    elif (degrees := (visits - 1).sum() - 1) >= MIN_DEGREES:
        variance = (gg.sum() - tg.sum() ** 2 / tt.sum()) / degrees
    errors = np.sqrt(np.maximum(variance, 0) / tt)
    return people.select("person", "n_visits", "span", rate=1 + tg / tt, rate_se=errors).fill_nan(None)


def intraclass_correlation(first: NDArray[np.float64], second: NDArray[np.float64]) -> dict[str, float | None]:
    """ICC(1,1) and its exact 95% interval (Shrout and Fleiss 1979): the order of two rescans means nothing."""
    n = len(first)
    within, between = np.mean((first - second) ** 2) / 2, np.var(first + second, ddof=1) / 2
    if within + between == 0:
        return {"icc": None, "icc_low": None, "icc_high": None}
    factors = {"icc": 1, "icc_low": 1 / stats.f.isf(0.025, n - 1, n), "icc_high": stats.f.isf(0.025, n, n - 1)}
    return {name: float((between * k - within) / (between * k + within)) for name, k in factors.items()}


def reliability(gaps: pl.DataFrame, rescan_window: float) -> list[dict[str, object]]:
    """A row per score, from each person's first two consecutive visits within the window. `gaps` is in time order."""
    scores = ("predicted_age", "gap_corrected")
    pairs = (
        gaps.with_columns(pl.col("time", *scores).shift(-1).over("person").name.suffix("_again"))
        .filter((pl.col("time_again") - pl.col("time")).abs() <= rescan_window)
        .filter(pl.col("person").is_first_distinct())
    )
    if pairs.height < MIN_RESCANS:
        return []
    rows: list[dict[str, object]] = []
    for name in scores:
        first, second = pairs[name].to_numpy(), pairs[f"{name}_again"].to_numpy()
        rows.append(
            {
                "score": name,
                "n": pairs.height,
                **intraclass_correlation(first, second),
                "mean_absolute_difference": np.abs(first - second).mean(),
                "measurement_error": np.sqrt(np.mean((first - second) ** 2) / 2),
            }
        )
    return rows
