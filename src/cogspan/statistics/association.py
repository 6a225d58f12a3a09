"""The `association` analysis of one cohort, or of several pooled."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.compute import SERIAL, Compute
from cogspan.errors import Skipped
from cogspan.outcome import Outcome
from cogspan.sample import Sample, has_all
from cogspan.statistics import selection, tables
from cogspan.statistics.controls import Covariates, floats
from cogspan.statistics.effects import FEWEST_IN_LEVEL, Effects, difference, paper_z, standardised_effects
from cogspan.statistics.partial import count_people, partial_correlation, people_of, require_people
from cogspan.statistics.regression import Estimates, benjamini_hochberg
from cogspan.statistics.settings import AssociationSettings

Row = dict[str, Any]
Mask = NDArray[np.bool_]

_ADJUSTMENTS = ("age", "full")


def run(sample: Sample, settings: AssociationSettings, compute: Compute = SERIAL) -> Outcome:
    visits = selection.with_finite_values(sample.visits)
    selection.require_scores(visits, settings.scores, settings.visit)
    models = _Models(visits, settings)
    outcome = Outcome()

    is_used = np.any([models.analysed([score]) for score in settings.scores], axis=0) | models.analysed(settings.scores)
    used = visits.filter(is_used)
    predictors = [name for name in settings.predictors if selection.is_present(visits, name)]
    for score in settings.scores:
        selection.list_unscored(outcome, visits, score, settings.visit)
    if len(settings.scores) == 2:
        selection.list_unpaired(outcome, used, settings.scores)
    selection.list_missing(outcome, used, [*predictors, *models.ages.values(), *settings.covariates])
    selection.check_circularity(outcome, sample, settings.scores, predictors)
    is_kept = np.ones(visits.height, dtype=bool)
    for name in [*settings.scores, *predictors]:
        if visits.schema[name].is_numeric():
            is_outlier = is_used & selection.is_outlier(visits[name], used[name])
            outcome.leave_out(visits.filter(is_outlier), "beyond 3 IQR: left out of the rerun without outliers", name)
            is_kept &= ~is_outlier

    everyone = np.ones_like(is_kept)
    outcome.add(tables.ASSOCIATIONS, _with_fdr(models.associations(everyone)))
    outcome.add(tables.ASSOCIATIONS_WITHOUT_OUTLIERS, _with_fdr(models.associations(is_kept)))
    if len(settings.scores) == 2:
        outcome.add(tables.ASSOCIATION_CONTRASTS, _with_fdr(models.contrasts(everyone)))
        outcome.add(tables.ASSOCIATION_CONTRASTS_WITHOUT_OUTLIERS, _with_fdr(models.contrasts(is_kept)))
        outcome.add(tables.SCORE_CORRELATIONS, list(models.score_correlations(everyone).values()))
    return outcome


class _Models:
    """The analysis's regressions. The same model on the same rows is fitted once."""

    def __init__(self, visits: pl.DataFrame, settings: AssociationSettings) -> None:
        self.visits, self.settings = visits, settings
        self.ages = {score: selection.own_age(visits, score) or "age" for score in settings.scores}
        if not all(selection.is_present(visits, age) for age in self.ages.values()):
            raise Skipped("the cohort has no `age` to adjust for")
        self.pooling = ["cohort"] if visits["cohort"].n_unique() > 1 else []
        self._analysed: dict[tuple[str, ...], Mask] = {}
        self._fitted: dict[tuple[str, str, str, bytes], Effects] = {}

    def analysed(self, scores: Sequence[str]) -> Mask:
        if (key := tuple(scores)) not in self._analysed:
            is_analysed = selection.is_analysed(scores, self.settings.visit)
            self._analysed[key] = self.visits.select(is_analysed).to_series().to_numpy()
        return self._analysed[key]

    def associations(self, is_kept: Mask) -> Iterator[Row]:
        settings = self.settings
        for score, predictor, adjustment in product(settings.scores, settings.predictors, _ADJUSTMENTS):
            named, implied = self._covariates(score, predictor, adjustment)
            is_in = is_kept & self._complete([score] if adjustment == "age" else settings.scores, predictor, adjustment)
            row = {"score": score, "predictor": predictor, "adjustment": adjustment}
            row |= {"covariates": ", ".join(dict.fromkeys([*implied, *named]))}
            counts = {"n": self._people(is_in), "n_visits": int(is_in.sum())}
            try:
                effects = self._fit(score, predictor, adjustment, is_in)
            except Skipped as skipped:
                yield {**row, **counts, "reason": str(skipped)}
                continue
            estimates = _estimates("beta", effects.estimates) | {"df": effects.estimates.df}
            if effects.classical:
                estimates |= {"se_classical": effects.classical.se, "p_classical": effects.classical.p}
            yield from _by_level({**row, **counts, "errors": effects.errors}, effects, estimates)

    def contrasts(self, is_kept: Mask) -> Iterator[Row]:
        scores = self.settings.scores
        r = self.score_correlations(is_kept)["scores"].get("r")
        for predictor, adjustment in product(self.settings.predictors, _ADJUSTMENTS):
            is_in = is_kept & self._complete(scores, predictor, adjustment)
            row = {**self._pair(), "predictor": predictor, "adjustment": adjustment, "n": self._people(is_in)}
            try:
                first, second = (self._fit(score, predictor, adjustment, is_in) for score in scores)
                contrast = difference(first, second)
            except Skipped as skipped:
                yield {**row, "reason": str(skipped)}
                continue
            estimates = _estimates("difference", contrast) | {
                "first_beta": first.estimates.coefficients,
                "second_beta": second.estimates.coefficients,
                "z": contrast.coefficients / contrast.se,
                **({} if r is None else {"z_paper": paper_z(first, second, r)}),
            }
            yield from _by_level(row, first, estimates)

    def score_correlations(self, is_kept: Mask) -> dict[str, Row]:
        scores = self.settings.scores
        quantities = {"scores": (scores, list(dict.fromkeys(self.ages.values())))}
        predicted = [f"{score.partition('.')[0]}.predicted_age" for score in scores]
        if len(set(predicted)) == 2 and all(name in self.visits for name in predicted):
            quantities["predicted_ages"] = (predicted, [])
        both = self.visits.filter(is_kept & self.analysed(scores))
        found: dict[str, Row] = {}
        for quantity, (pair, ages) in quantities.items():
            rows = both.filter(has_all([*pair, *ages]))
            people = people_of(rows)
            found[quantity] = {**self._pair(), "quantity": quantity, "n": count_people(people)}
            try:
                require_people(people)
                controls = Covariates.of(rows, (), ages, self.pooling).controls()
                result = partial_correlation({name: floats(rows[name]) for name in pair}, controls, people)
                found[quantity] |= {"r": result.r, "r_low": result.low, "r_high": result.high, "p": result.p}
            except Skipped as skipped:
                found[quantity]["reason"] = str(skipped)
        return found

    def _pair(self) -> Row:
        return dict(zip(("first_score", "second_score"), self.settings.scores, strict=True))

    def _people(self, is_in: Mask) -> int:
        if self.settings.visit != selection.ALL_VISITS:
            return int(is_in.sum())
        return self.visits["person"].filter(is_in).n_unique()

    def _covariates(self, score: str, predictor: str, adjustment: str) -> tuple[list[str], list[str]]:
        """Those that the user named, and those that every model has."""
        scores = [score] if adjustment == "age" else self.settings.scores
        named = [] if adjustment == "age" else [*self.settings.covariates, *scores]
        is_age = predictor in ("age", *self.ages.values())
        implied = dict.fromkeys([*(self.ages[each] for each in scores if not is_age), *self.pooling])
        own = (score, predictor)
        return [name for name in named if name not in own], [name for name in implied if name not in own]

    def _complete(self, scores: Sequence[str], predictor: str, adjustment: str) -> Mask:
        """The visits analysed that have everything that the models of these scores need."""
        if predictor not in self.visits:
            return np.zeros(self.visits.height, dtype=bool)
        needed = {name for s in scores for names in self._covariates(s, predictor, adjustment) for name in names}
        gaps = [self.visits[name] for name in {predictor, *needed} if self.visits[name].has_nulls()]
        return np.all([self.analysed(scores), *(column.is_not_null().to_numpy() for column in gaps)], axis=0)

    def _fit(self, score: str, predictor: str, adjustment: str, is_in: Mask) -> Effects:
        if not selection.is_present(self.visits, predictor):
            raise Skipped("the cohort does not have this predictor")
        if (key := (score, predictor, adjustment, np.packbits(is_in).tobytes())) not in self._fitted:
            named, implied = self._covariates(score, predictor, adjustment)
            rows = self.visits if is_in.all() else self.visits[np.flatnonzero(is_in)]
            reference = self.settings.reference_levels.get(predictor)
            self._fitted[key] = standardised_effects(
                rows, score, predictor, named, implied=implied, reference=reference
            )
        return self._fitted[key]


def _estimates(name: str, estimates: Estimates) -> Row:
    low, high = estimates.interval()
    return {
        name: estimates.coefficients,
        "se": estimates.se,
        f"{name}_low": low,
        f"{name}_high": high,
        "p": estimates.p,
    }


def _by_level(row: Row, effects: Effects, estimates: Row) -> Iterator[Row]:
    for index, level in enumerate(effects.levels):
        found: Row = {name: float(values[index]) for name, values in estimates.items()}
        if effects.is_rare[index]:
            found = {"reason": f"the level has under {FEWEST_IN_LEVEL} people"}
        yield {**row, "level": level, "reference_level": effects.reference, **found}


def _with_fdr(found: Iterator[Row]) -> list[Row]:
    rows = list(found)
    for adjustment in _ADJUSTMENTS:
        family = [row for row in rows if row["adjustment"] == adjustment and "p" in row]
        for row, adjusted in zip(family, benjamini_hochberg([row["p"] for row in family]).tolist(), strict=True):
            row["p_fdr"] = adjusted
    return rows
