"""The report's tables of results."""

from collections.abc import Iterator

import duckdb
import polars as pl

from cogspan.report.participants import Grid
from cogspan.store.folder import Results
from cogspan.store.history import changes_between
from cogspan.store.objects import Objects
from cogspan.store.snapshots import load_snapshot, snapshot_numbers

_MOST_ROWS = 150

_RESULTS = {
    "Accuracy in years, uncorrected and out of sample. Coverage is that of the 90% interval.": """
        SELECT model, cohort, n, mae, baseline_mae, rmse, r, r_low, r_high, r2, coverage
        FROM model_metrics ORDER BY 1, 2""",
    "Replication. The paper's chance probability is not a p-value; the verdict rests on p_adjusted.": """
        SELECT analysis, domain, cohorts, verdict, direction, p, p_adjusted, chance_probability
        FROM replications ORDER BY 1, 7""",
    "Partial Spearman correlations.": """
        SELECT analysis, cohort, measure, n, rho, p, p_permutation, p_familywise FROM correlations
        WHERE rho IS NOT NULL ORDER BY analysis, p, cohort, measure""",
    "Standardised regressions, adjusted for age and fully.": """
        SELECT analysis, cohort, score, predictor, level, adjustment, n, beta, se, p, p_fdr FROM associations
        WHERE beta IS NOT NULL ORDER BY ALL""",
    "Growth models of lifestyle.": """
        SELECT analysis, cohort, classes, has_random_effects AS random_effects, bic, entropy, p_vlmr, p_blrt,
            smallest_class_share, is_chosen FROM lifestyle_fits ORDER BY 1, 2, 3, 4""",
    "Reserve proxies against the index, beside the mean and single measures.": """
        SELECT analysis, cohort, split, predictor, n, rmse, r, r_low, r_high FROM proxy_metrics ORDER BY ALL""",
    "Nested mixed models, each tested against the step before.": """
        SELECT analysis, cohort, moderator, step, parameters, aic, bic, chi2, df, p, p_robust
        FROM moderation_tests ORDER BY ALL""",
    "Positive-Agers against Decliners in held-out people.": """
        SELECT analysis, cohort, classifier, inputs, n, auc, auc_low, auc_high, accuracy, f1
        FROM ager_metrics ORDER BY ALL""",
}


def _text(column: str, value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.2g}" if column in ("p", "chance_probability") or column.startswith("p_") else f"{value:z,.2f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def grid_of(title: str, rows: pl.DataFrame) -> Grid:
    more = f" The first {_MOST_ROWS} of {rows.height:,} rows." if rows.height > _MOST_ROWS else ""
    cells = [[_text(*cell) for cell in row.items()] for row in rows.head(_MOST_ROWS).iter_rows(named=True)]
    return Grid(title + more, rows.columns, cells)


def result_grids(warehouse: duckdb.DuckDBPyConnection) -> list[Grid]:
    return [grid_of(title, warehouse.sql(query).pl()) for title, query in _RESULTS.items()]


def left_out_grid(warehouse: duckdb.DuckDBPyConnection) -> Grid:
    rows = warehouse.sql("SELECT cohort, name AS step, entries, participants AS people, reason FROM left_out").pl()
    return grid_of("Values, visits and images left out or flagged. The table data_issues lists each one.", rows)


def change_grids(results: Results) -> Iterator[Grid]:
    """What differs from the snapshot before the latest, in counts."""
    numbers = snapshot_numbers(results)
    if len(numbers) < 2:
        return
    changes = changes_between(Objects(results), *(load_snapshot(results, number) for number in numbers[-2:]))
    counts = changes.visits.group_by("cohort", "change").len("visits").sort("cohort", "change")
    visits = grid_of(f"Visits since snapshot {numbers[-2]}.", counts)
    visits.rows.extend([["all", "withdrawn", f"{changes.withdrawn_visits:,}"]] * bool(changes.withdrawn_visits))
    yield visits
    moved = pl.col("moved").abs()
    scores = changes.scores.filter(~pl.col("score").str.contains(".", literal=True)).group_by("cohort", "score")
    summary = scores.agg(
        people=pl.col("participant_id").n_unique(), median_move=moved.median(), largest_move=moved.max()
    )
    yield grid_of("Scores that moved at visits that are in both.", summary.sort("cohort", "score"))
    yield Grid("Entries of the study file that changed.", ["entry"], [[entry] for entry in changes.settings])
