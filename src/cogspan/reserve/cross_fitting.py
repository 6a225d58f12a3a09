"""Trains and judges proxies against an index that is itself refitted without each fold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.compute import Compute
from cogspan.errors import Skipped
from cogspan.outcome import Outcome
from cogspan.reserve.evaluation import HeldOut, along_lines, comparators, descriptives, fit_lines
from cogspan.reserve.index import ReserveIndex
from cogspan.reserve.normal import Array
from cogspan.reserve.proxy import Proxy
from cogspan.reserve.recipe import Recipe, known
from cogspan.reserve.settings import INDEX, ReserveSettings
from cogspan.reserve.tables import PROXY_DESCRIPTIVES, PROXY_METRICS, PROXY_TUNING
from cogspan.reserve.training import FOLDS, TEST_FOLD, train_proxy
from cogspan.reserve.tuning import BUDGETS


def fit_index(rows: pl.DataFrame, settings: ReserveSettings) -> ReserveIndex:
    memory, *brain = settings.measured_with_error
    try:
        return ReserveIndex.fit(
            rows, memory, brain, settings.demographics, settings.reliabilities, settings.error_variances
        )
    except Skipped as cause:
        raise Skipped(f"the reserve index cannot be fitted: {cause}") from None


@dataclass(frozen=True)
class CrossFit:
    settings: ReserveSettings
    is_fitted: NDArray[np.bool_]
    """Which of the sample's visits are `rows`."""
    rows: pl.DataFrame
    """One visit a person."""
    versions: list[pl.DataFrame]
    """`rows` for each fold, with a memory signature that owes nothing to that fold."""
    folds: NDArray[np.intp]
    is_complete: NDArray[np.bool_]
    """Who has memory and a brain measure. Without a brain measure the index is no target: it is little but memory."""

    @cached_property
    def targets(self) -> tuple[Array, Array]:
        """Factor scores and their errors, with a column for each fold that the index was fitted without."""
        scores = np.full((2, self.rows.height, FOLDS), np.nan)
        for fold, rows in enumerate(self.versions):
            try:
                scores[:, :, fold] = fit_index(rows.filter(self.folds != fold), self.settings).scores(rows)
            except Skipped as cause:
                raise Skipped(f"in three quarters of the people, {cause}") from None
        scores[:, ~self.is_complete] = np.nan
        return scores[0], scores[1]

    def train(self, name: str, recipe: Recipe, outcome: Outcome, compute: Compute) -> Proxy:
        settings, inputs = self.settings, recipe.take(self.rows).values
        budget = BUDGETS[settings.effort]
        trained = train_proxy(
            recipe,
            inputs,
            self.targets[0],
            self.rows["person"].to_list(),
            replace(budget, trials=settings.trials or budget.trials, patience=settings.patience or budget.patience),
            seed=settings.seed,
            least_inputs=settings.least_inputs,
            tuning_folds=settings.tuning_folds,
            compute=compute,
        )
        for fold, (tuned, n) in enumerate(zip(trained.tuned, trained.people, strict=True)):
            row = {"proxy": name, "fold": fold + 1, "n": n, "trials": tuned.trials, "rmse": tuned.rmse}
            outcome.add(PROXY_TUNING, [{**row, "trees": tuned.trees, **tuned.parameters}])
            if fold == TEST_FOLD:
                outcome.add(PROXY_METRICS, [{"predictor": name, "split": "tuning", "n": n, "rmse": tuned.rmse}])
        self._check_inputs(name, trained.proxy, inputs.filter(self.is_complete), outcome)
        return trained.proxy

    def _check_inputs(self, name: str, proxy: Proxy, inputs: pl.DataFrame, outcome: Outcome) -> None:
        dropped = [term for term in proxy.recipe.inputs if term not in proxy.inputs]
        detail = f"Proxy {name} uses {len(proxy.inputs)} of its {len(proxy.recipe.inputs)} inputs."
        if dropped:
            detail += f" Absent or constant in training: {', '.join(dropped)}."
        cohorts = self.rows["cohort"].filter(self.is_complete)
        for cohort in cohorts.unique().sort():
            present = known(inputs.filter(cohorts == cohort), proxy.inputs)
            if lacking := [term for term in proxy.inputs if term not in present]:
                detail += f" {cohort} lacks {', '.join(lacking)}: filled in, so that the gap cannot mark the cohort."
        outcome.check(f"proxy {name} has all its inputs", not dropped, detail)

    def evaluate(
        self, scores: Mapping[str, Array], proxies: Mapping[str, Proxy], outcome: Outcome
    ) -> dict[str, list[float]]:
        """Report on `scores`, which cover the sample's visits. Returns the comparators' lines for other cohorts."""
        own_fold = np.arange(self.rows.height), self.folds
        targets, errors = self.targets
        values = {name: of_visits[self.is_fitted] for name, of_visits in scores.items()}
        measures = comparators(self.rows, self.settings)
        predictions = dict(values)
        for fold in range(FOLDS):
            lines = fit_lines(measures, np.where(self.folds != fold, targets[:, fold], np.nan))
            for name, predicted in along_lines(lines, measures, self.rows.height).items():
                predictions[name] = np.where(self.folds == fold, predicted, predictions.get(name, np.nan))
        held_out = HeldOut(targets[own_fold], errors[own_fold], values | measures, predictions)
        held_out.report(outcome, "cross_fitted", self.is_complete)
        held_out.report(outcome, "test", self.is_complete & (self.folds == TEST_FOLD))
        self._describe_split(proxies, outcome)
        return fit_lines(measures, held_out.index)

    def _describe_split(self, proxies: Mapping[str, Proxy], outcome: Outcome) -> None:
        rows = self.versions[TEST_FOLD]
        columns = rows.select(*self.settings.measured_with_error, *self.settings.demographics).to_dict()
        for proxy in proxies.values():
            columns |= proxy.recipe.take(rows).values.select(proxy.inputs).to_dict()
        columns |= {"cohort": rows["cohort"], INDEX: pl.Series(self.targets[0][:, TEST_FOLD], nan_to_null=True)}
        for part, people in (("training", self.folds != TEST_FOLD), ("test", self.folds == TEST_FOLD)):
            described = pl.DataFrame(columns).filter(people & self.is_complete)
            outcome.add(PROXY_DESCRIPTIVES, descriptives(described, part))
