"""Scores every visit with a fit, and lays the scores out as tables and variables."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.compute import Compute
from cogspan.errors import Skipped
from cogspan.outcome import Origin, Outcome
from cogspan.reserve.clinical import MEASURES
from cogspan.reserve.filling import quantiles_of, share_below
from cogspan.reserve.fitted import Fitted
from cogspan.reserve.index import ReserveIndex
from cogspan.reserve.normal import Array
from cogspan.reserve.proxy import NO_FOLD, Proxy, Scores
from cogspan.reserve.recipe import Inputs, known, require_same_types
from cogspan.reserve.settings import INDEX, SIGNATURE
from cogspan.reserve.tables import PROXY_IMPORTANCE, PROXY_SHAP, RESERVE_SCORES
from cogspan.reserve.units import require_years_of_education
from cogspan.sample import Sample
from cogspan.tables.schema import VISIT_KEY

BASELINE = "(baseline)"
_BODY_SHAPE = ("absi", "hip_index", "waist_hip_index")


@dataclass
class Scorer:
    """Adds to `outcome`. The first sample that a fit scores becomes its reference for percentiles."""

    fitted: Fitted
    sample: Sample
    name: str
    outcome: Outcome
    compute: Compute
    listed: dict[tuple[str, str | None], NDArray[np.bool_]] = field(default_factory=dict)

    def index(self, index: ReserveIndex, is_reference: NDArray[np.bool_] | None = None) -> tuple[Array, Array]:
        visits = self.sample.visits
        require_same_types(index.levels, visits)
        values, errors = index.scores(visits)
        memory, *brain = index.variables[: index.measured]
        is_missing = {name: self._lacks(name, levels) for name, levels in index.levels.items()}
        self._list(np.isnan(values), "no reserve index: the visit has no memory score", memory)
        self._list(
            np.isfinite(values) & np.all([is_missing[name] for name in brain], axis=0),
            "no brain measure at this visit: its index rests on memory and demographics, with a larger error",
        )
        if is_reference is not None:
            self.fitted.index_reference = quantiles_of(values[is_reference])
        assert self.fitted.index_reference is not None
        percentiles = 100 * share_below(self.fitted.index_reference, values)
        self._add(INDEX, values, se=errors, percentile=percentiles, missing_inputs=sum(is_missing.values()))
        self._yield(self.name, values, index.variables, self.fitted.cohorts)
        if SIGNATURE in brain and self.fitted.signature and SIGNATURE in visits:
            self._yield(f"{self.name}.{SIGNATURE}", visits[SIGNATURE].to_numpy(), [], self.fitted.cohorts)
        return values, errors

    def proxy(self, name: str) -> Array:
        """Raises Skipped if it can score no visit."""
        proxy, visits = self.fitted.proxies[name], self.sample.visits
        inputs = proxy.recipe.take(visits)
        require_years_of_education(inputs.values, visits["cohort"], proxy.ranges)
        folds = self.fitted.folds(visits["person"].to_list())
        scores = proxy.score(inputs.values, folds, self.compute)
        is_scored = np.isfinite(scores.values)
        if not is_scored.any():
            raise Skipped(f"no visit has {proxy.fewest_inputs} of its inputs, which are {', '.join(proxy.inputs)}")
        firsts = first_of_each_person(visits, is_scored)
        if not len(proxy.reference):
            proxy = self.fitted.proxies[name] = replace(proxy, reference=quantiles_of(scores.values[firsts]))
        self._add(
            name,
            scores.values,
            percentile=proxy.percentiles(scores.values),
            missing_inputs=scores.is_missing.sum(axis=1),
            is_out_of_fold=(folds != NO_FOLD) & (not proxy.is_published),
        )
        used = known(visits, proxy.recipe.variables.values())
        self._yield(f"{self.name}.{name}", scores.values, used, [] if proxy.is_published else self.fitted.cohorts)
        self._explain(name, proxy, inputs.values, scores, firsts)
        self._list_doubts(name, proxy, inputs, scores)
        return scores.values

    def _lacks(self, name: str, levels: list[str] | None) -> NDArray[np.bool_]:
        """Where a variable of the index is missing. A category that the fit never met is listed."""
        if not known(self.sample.visits, [name]):
            return np.ones(self.sample.visits.height, dtype=bool)
        column = self.sample.visits[name]
        if levels is None:
            return column.is_null().to_numpy()
        is_unseen = (~column.is_in(levels)).fill_null(False).to_numpy()
        self._list(is_unseen, "a category that the reserve index was not fitted on: no allowance is made for it", name)
        return is_unseen | column.is_null().to_numpy()

    def _add(self, score: str, values: Array, **columns: object) -> None:
        rows = self.sample.visits.select(VISIT_KEY).with_columns(score=pl.lit(score), value=values, **columns)  # type: ignore[arg-type]
        self.outcome.add(RESERVE_SCORES, rows.filter(np.isfinite(values)))

    def _yield(self, variable: str, values: Array, built_from: list[str], trained_on: list[str]) -> None:
        earlier = self.sample.visits.select(VISIT_KEY) if self.outcome.variables is None else self.outcome.variables
        self.outcome.variables = earlier.with_columns(pl.Series(variable, values, nan_to_null=True))
        self.outcome.origins[variable] = Origin(tuple(sorted(built_from)), tuple(trained_on))

    def _list(self, rows: NDArray[np.bool_], reason: str, variable: str | None = None) -> None:
        """Once, however many proxies share the input."""
        earlier = self.listed.get((reason, variable), np.zeros_like(rows))
        self.outcome.leave_out(self.sample.visits.filter(rows & ~earlier), reason, variable)
        self.listed[reason, variable] = rows | earlier

    def _explain(
        self, name: str, proxy: Proxy, inputs: pl.DataFrame, scores: Scores, firsts: NDArray[np.bool_]
    ) -> None:
        keys = self.sample.visits.select(VISIT_KEY).with_columns(proxy=pl.lit(name))
        parts = []
        for term, shap in zip([*proxy.inputs, BASELINE], scores.shap.T, strict=True):
            shown = {"level" if inputs[term].dtype == pl.String else "value": inputs[term]} if term in inputs else {}
            parts.append(keys.with_columns(input=pl.lit(term), shap=shap, **shown).filter(np.isfinite(shap)))
        self.outcome.add(PROXY_SHAP, pl.concat(parts, how="diagonal_relaxed"))
        importance = {
            "proxy": name,
            "input": proxy.inputs,
            "gain": proxy.gain_shares(),
            "mean_abs_shap": np.abs(scores.shap[firsts, :-1]).mean(axis=0),
            "missing_share": scores.is_missing[firsts].mean(axis=0),
        }
        self.outcome.add(PROXY_IMPORTANCE, pl.DataFrame(importance))

    def _list_doubts(self, name: str, proxy: Proxy, inputs: Inputs, scores: Scores) -> None:
        is_scored, variables = np.isfinite(scores.values), proxy.recipe.variables
        self._list(~is_scored, f"no {name} score: fewer than {proxy.fewest_inputs} of its {len(proxy.inputs)} inputs")
        for measure, rows in inputs.impossible.items():
            low, high = MEASURES[measure].possible
            reason = f"not between {low:g} and {high:g}, so the proxies take it as missing"
            self._list(rows, reason, variables.get(measure, measure))
        for term, is_missing in zip(proxy.inputs, scores.is_missing.T, strict=True):
            reason = "a category that the proxy was not trained on, so it is taken as missing"
            self._list(is_missing & inputs.values[term].is_not_null().to_numpy(), reason, variables.get(term, term))
        is_new = self.fitted.folds(self.sample.visits["person"].to_list()) == NO_FOLD
        for measure in known(inputs.values, proxy.ranges):
            if inputs.values[measure].dtype != pl.String:
                low, high = proxy.ranges[measure]
                is_outside = ~inputs.values[measure].is_between(low, high).fill_null(True).to_numpy()
                reason = "outside the range that the proxy was trained on; the visit is still scored"
                self._list(
                    is_outside & is_scored & (is_new | proxy.is_published), reason, variables.get(measure, measure)
                )
        if proxy.is_published:
            self._check_published(name, inputs.values.filter(is_scored))

    def _check_published(self, name: str, inputs: pl.DataFrame) -> None:
        lacking = int(np.isnan(inputs.select(_BODY_SHAPE).to_numpy()).any(axis=1).sum())
        self.outcome.check(
            f"proxy {name} has the body-shape indices for all visits or for none",
            lacking in (0, inputs.height),
            f"{lacking} of {inputs.height} visits lack one. Only one of the published model's cohorts had them, so "
            "their absence lowers a score: compare only visits that are alike in this.",
        )


def first_of_each_person(visits: pl.DataFrame, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Each person's earliest among the chosen rows."""
    is_first = np.zeros(visits.height, dtype=bool)
    is_first[rows] = visits["person"].filter(rows).is_first_distinct().to_numpy()
    return is_first
