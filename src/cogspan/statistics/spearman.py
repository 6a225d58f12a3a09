"""Partial Spearman correlations of one score with many measures (Boyle et al. 2021)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.compute import SERIAL, Compute
from cogspan.errors import Skipped
from cogspan.sample import has_all
from cogspan.statistics.controls import Controls
from cogspan.statistics.partial import PartialCorrelation, count_people, partial_correlation, require_people
from cogspan.statistics.permutation import Subset, permutation_p
from cogspan.statistics.regression import Floats
from cogspan.statistics.shuffling import Strata


@dataclass
class Spearman:
    """One measure's result: either `correlation` or `reason`."""

    rows: NDArray[np.intp]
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


@dataclass(frozen=True)
class _Variables:
    score: str
    covariates: Sequence[str]
    implied: Sequence[str]
    blocks: Sequence[str]

    def controls(self, rows: pl.DataFrame) -> Controls:
        return Controls.of(rows, self.covariates, self.implied, self.blocks)

    def numeric_covariates(self, rows: pl.DataFrame) -> list[str]:
        return [name for name in dict.fromkeys([*self.covariates, *self.implied]) if rows.schema[name].is_numeric()]

    def ranked(self, rows: pl.DataFrame, measures: Sequence[str] = ()) -> pl.DataFrame:
        names = dict.fromkeys([self.score, *measures, *self.numeric_covariates(rows)])
        return rows.with_columns(rows[name].rank("average") for name in names)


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
    """Correlate the score with each measure, on the rows where neither is null, and test by permutation.

    Text covariates are categorical. `implied` covariates may repeat the others without being called collinear.
    Rows are compared and shuffled only within `blocks`. Rows that share a `person` are shuffled together, and come in
    order of time.
    """
    variables = _Variables(score, covariates, implied, blocks)
    needed = [score, *covariates, *implied, *blocks]
    rows = rows.with_columns(pl.col(pl.Float64, pl.Float32).fill_nan(None))
    is_usable = rows.select(has_all(needed)).to_series()
    needed += ["person"] if "person" in rows else []
    by_pattern: dict[bytes, list[str]] = {}
    for measure in measures:
        by_pattern.setdefault((is_usable & rows[measure].is_not_null()).to_numpy().tobytes(), []).append(measure)

    results: dict[str, Spearman] = {}
    subsets: list[Subset] = []
    tested: dict[str, PartialCorrelation] = {}
    for pattern, names in by_pattern.items():
        positions = np.flatnonzero(np.frombuffer(pattern, dtype=bool))
        part = rows[list(dict.fromkeys([*needed, *names]))][positions]
        results |= {name: Spearman(positions, count_people(part)) for name in names}
        controls = _correlate(part, variables, {name: results[name] for name in names})
        found = {name: correlation for name in names if (correlation := results[name].correlation)}
        if controls and found:
            residuals = np.column_stack([correlation.residuals[:, 1] for correlation in found.values()])
            subsets.append(Subset(positions, controls, residuals))
            tested |= found

    if permutations and tested:
        union = np.unique(np.concatenate([subset.rows for subset in subsets]))
        subsets = [Subset(np.searchsorted(union, s.rows), s.controls, s.measures) for s in subsets]
        everyone = variables.ranked(rows[list(dict.fromkeys(needed))][union])
        controls = Controls.of(everyone, (), list(dict.fromkeys([*covariates, *implied])), blocks)
        residuals = controls.residuals(everyone.select(score).to_numpy())[:, 0]
        observed = np.array([correlation.r for correlation in tested.values()])
        p = permutation_p(residuals, subsets, observed, Strata.of(everyone, blocks), permutations, seed, compute)
        for name, values in zip(tested, p.T.tolist(), strict=True):
            results[name].p_permutation, results[name].p_familywise, results[name].p_max_rho = values
    return {name: results[name] for name in measures}


def _correlate(rows: pl.DataFrame, variables: _Variables, results: dict[str, Spearman]) -> Controls | None:
    """Fill in the results of the measures that all these rows have. Returns the controls of the ranks."""
    try:
        require_people(rows)
        ranks = variables.ranked(rows, list(results))
        controls, unranked = variables.controls(ranks), variables.controls(rows)
    except Skipped as skipped:
        for result in results.values():
            result.reason = str(skipped)
        return None
    centred = [ranks[name].to_numpy() / rows.height - 0.5 for name in variables.numeric_covariates(rows)]
    powers = [column**power / np.sqrt(rows.height) for column in centred for power in (2, 3)]
    curved = controls.with_columns(np.transpose(powers))
    for measure, result in results.items():
        try:
            result.correlation = partial_correlation(ranks, variables.score, measure, controls)
        except Skipped as skipped:
            result.reason = str(skipped)
            continue
        pair = np.column_stack([rows[variables.score].to_numpy(), rows[measure].to_numpy()])
        result.unranked_residuals = unranked.residuals(pair.astype(np.float64))
        left = curved.residuals(result.correlation.residuals)
        lengths = np.linalg.norm(left, axis=0).prod()
        result.rho_given_curves = float(left[:, 0] @ left[:, 1] / lengths) if lengths else 0.0
    return controls
