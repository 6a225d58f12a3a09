"""Partial Spearman correlations of one score with many measures (Boyle et al. 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from cogspan.compute import SERIAL, Compute
from cogspan.errors import Skipped
from cogspan.sample import has_all
from cogspan.statistics.controls import Controls, Covariates, Integers, floats, ranks
from cogspan.statistics.partial import PartialCorrelation, count_people, partial_correlation, people_of, require_people
from cogspan.statistics.permutation import Subset, permutation_p
from cogspan.statistics.regression import Floats
from cogspan.statistics.shuffling import Strata


@dataclass
class Spearman:
    """One measure's result: either `correlation` or `reason`."""

    rows: Integers = field(repr=False)
    """The positions of the rows that have the measure, the score and the controls."""
    people: int
    reason: str | None = None
    correlation: PartialCorrelation | None = None
    rho_given_curves: float | None = None
    """Rho when each numeric covariate may also have a cubic effect."""
    unranked_residuals: Floats | None = field(default=None, repr=False)
    p_permutation: float | None = None
    p_familywise: float | None = None
    p_max_rho: float | None = None

    @property
    def rests_on_curves(self) -> bool:
        """Whether curves halve a significant rho, or take half a standard error off it and leave it insignificant."""
        found = self.correlation
        if found is None or self.rho_given_curves is None or found.p >= 0.05:
            return False
        size, left, margin = abs(found.r), self.rho_given_curves * np.sign(found.r), (found.high - found.low) / 2
        return bool(left < max(size / 2, min(margin, size - margin / 4)))


def partial_spearman(
    rows: pl.DataFrame,
    score: str,
    measures: Sequence[str],
    covariates: Sequence[str] = (),
    *,
    implied: Sequence[str] = (),
    blocks: Sequence[str] = (),
    permutations: int = 1_000_000,
    seed: int = 0,
    compute: Compute = SERIAL,
) -> dict[str, Spearman]:
    """Correlate the score with each measure, on the rows where neither is missing, and test by permutation.

    Text covariates are categorical. `implied` covariates may repeat the others without being called collinear.
    Rows are compared and shuffled only within `blocks`. Rows that share a `person` are shuffled together, and come in
    order of time.
    """
    needed = rows[list(dict.fromkeys([score, *covariates, *implied, *blocks]))].fill_nan(None)
    is_usable = needed.select(has_all(needed.columns)).to_series().to_numpy()
    values = {name: floats(rows[name]) for name in (score, *measures)}
    adjustments, people = Covariates.of(rows, covariates, implied, blocks), people_of(rows)
    by_pattern: dict[bytes, list[str]] = {}
    for measure in measures:
        by_pattern.setdefault((is_usable & ~np.isnan(values[measure])).tobytes(), []).append(measure)

    results: dict[str, Spearman] = {}
    subsets: list[Subset] = []
    tested: dict[str, PartialCorrelation] = {}
    for pattern, names in by_pattern.items():
        part = np.flatnonzero(np.frombuffer(pattern, dtype=bool))
        own = {name: Spearman(part, count_people(people[part])) for name in names}
        own_values = {name: values[name][part] for name in (score, *names)}
        controls = _correlate(own, score, own_values, adjustments.take(part), people[part])
        found = {name: result.correlation for name, result in own.items() if result.correlation}
        if controls and found:
            subsets.append(Subset(part, controls, np.column_stack([each.residuals[:, 1] for each in found.values()])))
        results |= own
        tested |= found

    if permutations and tested:
        union = np.unique(np.concatenate([subset.rows for subset in subsets]))
        subsets = [replace(subset, rows=np.searchsorted(union, subset.rows)) for subset in subsets]
        everyone = replace(adjustments.take(union).ranked(), named=()).controls()
        residuals = everyone.residuals(ranks(values[score][union])[:, None])[:, 0]
        observed = np.array([correlation.r for correlation in tested.values()])
        strata = Strata.of(people[union], everyone.blocks)
        p = permutation_p(residuals, subsets, observed, strata, permutations, seed, compute)
        for name, three in zip(tested, p.T.tolist(), strict=True):
            results[name].p_permutation, results[name].p_familywise, results[name].p_max_rho = three
    return {name: results[name] for name in measures}


def _correlate(
    results: dict[str, Spearman], score: str, values: dict[str, Floats], covariates: Covariates, people: Integers
) -> Controls | None:
    """Fill in the results of measures that the same rows have. Returns the controls of their ranks."""
    try:
        require_people(people)
        ranked = covariates.ranked()
        controls, unranked = ranked.controls(), covariates.controls()
    except Skipped as skipped:
        for result in results.values():
            result.reason = str(skipped)
        return None
    n, score_ranks = len(people), ranks(values[score])
    powers = [(column / n - 0.5) ** 2 * factor for column in ranked.numeric.values() for factor in (1, column / n)]
    curved = controls.with_columns(np.transpose(powers) / np.sqrt(n))
    for measure, result in results.items():
        try:
            pair = {score: score_ranks, measure: ranks(values[measure])}
            result.correlation = partial_correlation(pair, controls, people)
        except Skipped as skipped:
            result.reason = str(skipped)
            continue
        result.unranked_residuals = unranked.residuals(np.column_stack([values[score], values[measure]]))
        left = curved.residuals(result.correlation.residuals)
        lengths = np.linalg.norm(left, axis=0).prod()
        result.rho_given_curves = float(left[:, 0] @ left[:, 1] / lengths) if lengths else 0.0
    return controls
