"""How well proxies predict the index in people they never saw, and who those people are."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.ages.accuracy import accuracy
from cogspan.outcome import Outcome
from cogspan.reserve.derived_inputs import work_out
from cogspan.reserve.index import latent_correlation, on_own_scale
from cogspan.reserve.normal import Array
from cogspan.reserve.recipe import Recipe, known
from cogspan.reserve.settings import COMPARATORS, INDEX, MEAN, ReserveSettings
from cogspan.reserve.tables import PROXY_IMPORTANCE, PROXY_METRICS, RESERVE_CORRELATIONS

_FEWEST_PEOPLE = 5


def comparators(rows: pl.DataFrame, settings: ReserveSettings) -> dict[str, Array]:
    """Education and word reading, where they are numbers. A line is fitted through each, so any unit will do."""
    recipe = Recipe(list(COMPARATORS.values()), True, settings.clinical)
    numbers = {
        measure: rows[variable].to_numpy()
        for measure, variable in recipe.variables.items()
        if known(rows, [variable]) and rows.schema[variable] != pl.String
    }
    if "amnart50" in numbers:
        converted = work_out("amnart", [numbers["amnart50"]])
        numbers["amnart"] = np.where(np.isnan(given := numbers.get("amnart", converted)), converted, given)
    return {name: numbers[measure] for name, measure in COMPARATORS.items() if measure in numbers}


def fit_lines(measures: Mapping[str, Array], target: Array) -> dict[str, list[float]]:
    """Least squares on the rows where `target` is known."""
    lines = {MEAN: [float(np.nanmean(target)), 0.0]}
    for name, values in measures.items():
        rows = np.isfinite(values + target)
        if rows.sum() >= _FEWEST_PEOPLE and np.ptp(values[rows]) > 0:
            lines[name] = np.polynomial.polynomial.polyfit(values[rows], target[rows], 1).tolist()
    return lines


def along_lines(lines: Mapping[str, list[float]], measures: Mapping[str, Array], rows: int) -> dict[str, Array]:
    values = {MEAN: np.zeros(rows), **measures}
    return {name: intercept + slope * values[name] for name, (intercept, slope) in lines.items() if name in values}


@dataclass(frozen=True)
class HeldOut:
    """One entry a person, none of it from a model that saw them. NaN where there is no value."""

    index: Array
    index_errors: Array
    measures: dict[str, Array]
    """Proxy scores and comparators."""
    predictions: dict[str, Array]
    """Proxy scores, the comparators' lines and the mean."""
    is_external: bool = False
    """Whether these people are from outside the fit, so that their index need not have its variance of 1."""

    def report(self, outcome: Outcome, split: str, people: NDArray[np.bool_]) -> None:
        metrics = [self._metrics(name, people & np.isfinite(self.index + y)) for name, y in self.predictions.items()]
        outcome.add(PROXY_METRICS, [{"split": split, **row} for row in metrics if row])
        pairs: list[dict[str, object]] = []
        for (first, x), (second, y) in combinations({INDEX: self.index, **self.measures}.items(), 2):
            if (rows := people & np.isfinite(x + y)).sum() >= _FEWEST_PEOPLE:
                pairs.append({"split": split, "first": first, "second": second, **_correlation(x[rows], y[rows])})
        outcome.add(RESERVE_CORRELATIONS, pairs)

    def _metrics(self, name: str, rows: NDArray[np.bool_]) -> dict[str, object]:
        if rows.sum() < _FEWEST_PEOPLE:
            return {}
        index = self.index[rows]
        metrics: dict[str, object] = {
            "predictor": name,
            "n": int(rows.sum()),
            "rmse": accuracy(index, self.predictions[name][rows]).rmse,
            "baseline_rmse": accuracy(index, self.predictions[MEAN][rows]).rmse,
        }
        if name != MEAN and np.ptp(values := self.measures[name][rows]) > 0:
            metrics |= _correlation(index, values)
            errors = self.index_errors[rows]
            if latent := on_own_scale(index, errors) if self.is_external else (index, errors):
                metrics["r_latent"], metrics["r_latent_se"] = latent_correlation(values, *latent)
        return metrics


def _correlation(x: Array, y: Array) -> dict[str, object]:
    found = accuracy(x, y)
    return {"n": found.n, "r": found.r, "r_low": found.r_low, "r_high": found.r_high}


def check_index(outcome: Outcome, scores: Array) -> None:
    """On one score a person of a cohort outside the fit. The mean of a few is no evidence, and of one is their own."""
    if len(scores) >= _FEWEST_PEOPLE:
        outcome.check(
            "the index carries over to this cohort",
            abs(scores.mean()) < 1.5,
            f"Its mean here is {scores.mean():.2f}, against 0 with an SD of 1 in the fit. A large difference suggests "
            "that memory or the brain was measured another way; if so, fit on this cohort instead.",
        )


def check_lacking_inputs(outcome: Outcome) -> None:
    """A cohort outside the fit can have enough of a proxy's inputs to be scored, and none of those that matter."""
    if PROXY_IMPORTANCE not in outcome.tables:
        return
    for (name,), inputs in outcome.tables[PROXY_IMPORTANCE].group_by("proxy", maintain_order=True):
        if (lacking := inputs.filter(pl.col("missing_share") == 1)).height:
            outcome.check(
                f"proxy {name} has its main inputs here",
                (share := lacking["gain"].sum()) < 0.5,
                f"This cohort lacks {', '.join(lacking['input'])}, which bring {share:.0%} of proxy {name}'s gain.",
            )


def check_proxies(outcome: Outcome, split: str, proxies: list[str]) -> dict[str, str]:
    """Record whether each proxy beats the mean, and return what was found, in words."""
    verdicts = {}
    for row in outcome.tables.get(PROXY_METRICS, pl.DataFrame()).iter_rows(named=True):
        if row["split"] == split and (name := row["predictor"]) in proxies:
            beats = (row.get("r_low") or 0) > 0 and row["rmse"] < row["baseline_rmse"]
            verdicts[name] = (
                f"In {row['n']} people it never saw, proxy {name} missed the reserve index by {row['rmse']:.2f} "
                f"(RMSE), and guessing the mean by {row['baseline_rmse']:.2f}."
                f"{'' if beats else ' Its scores say little or nothing about the index.'}"
            )
            outcome.check(f"proxy {name} beats the mean", beats, verdicts[name])
    return verdicts


def descriptives(rows: pl.DataFrame, part: str) -> list[dict[str, object]]:
    described: list[dict[str, object]] = []
    for column in rows:
        values = column.drop_nulls()
        counts = {"part": part, "n": len(values), "missing": column.null_count()}
        if column.dtype == pl.String:
            shares = values.value_counts(normalize=True, name="(share)").iter_rows()
            described += [{**counts, "variable": f"{column.name}={level}", "mean": share} for level, share in shares]
        else:
            described.append({**counts, "variable": column.name, "mean": values.mean(), "sd": values.std()})
    return described
