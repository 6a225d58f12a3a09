"""What a run says when it ends."""

from collections import defaultdict
from collections.abc import Iterator

import duckdb

from cogspan.pipeline.run import Computed

_MOST_LINES = 12


def needs_attention(warehouse: duckdb.DuckDBPyConnection) -> bool:
    """Whether a cohort could not be read or something failed."""
    query = "FROM analysis_status WHERE status IN ('failed', 'stale')"
    return bool(warehouse.execute(query).fetchall())


def computed_lines(computed: list[Computed]) -> Iterator[str]:
    if not computed:
        yield "Nothing had changed, so nothing was computed."
        return
    yield "Computed"
    cohorts: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for work in computed:
        cohorts[work.stage, work.name, work.why].append(work.cohort)
    for (stage, name, why), where in cohorts.items():
        what = stage if name in ("visits", "images") else f"{stage} of {name}"
        yield f"  {what} ({', '.join(where)}): {why}"


_SECTIONS = {
    "Cohorts": """
        SELECT format('{}: {:,} visits of {:,} people', cohort, count(*), count(DISTINCT participant_id))
        FROM visits GROUP BY cohort ORDER BY cohort""",
    "Accuracy, uncorrected and out of sample (model_metrics)": """
        SELECT format('{} in {}: error {:.2f} years', model, cohort, mae)
            || coalesce(format(' (guessing the mean: {:.2f})', baseline_mae), '')
            || coalesce(format(', r = {:.2f}', r), '') || format(', n = {:,}', n)
        FROM model_metrics WHERE mae IS NOT NULL ORDER BY model, cohort""",
    "Correlations at family-wise p < 0.05 (correlations)": """
        SELECT format('{} with {} in {}: rho = {:.2f}, n = {:,}', score, measure, cohort, rho, n)
        FROM correlations WHERE p_familywise < 0.05 ORDER BY analysis, cohort, measure""",
    "Replication across cohorts (replications)": """
        SELECT format('{}, {}: {}', analysis, domain, verdict) FROM replications ORDER BY analysis, p_adjusted""",
    "Fully adjusted associations at FDR < 0.05 (associations)": """
        SELECT format('{} on {} in {}: beta = {:.2f}', score, concat_ws(' = ', predictor, level), cohort, beta)
        FROM associations WHERE adjustment = 'full' AND p_fdr < 0.05 ORDER BY 1""",
    "Lifestyle classes (lifestyle_fits)": """
        SELECT format('{} in {}: {}', analysis, cohort,
            CASE WHEN classes > 1 THEN format('{} classes, entropy {:.2f}', classes, entropy) ELSE reason END)
        FROM lifestyle_fits WHERE is_chosen ORDER BY 1""",
    "Moderation of brain change (moderation_tests)": """
        SELECT format('{} in {}: {}, p = {:.2g}', analysis, cohort, moderator, p)
        FROM moderation_tests WHERE step = 4 AND p IS NOT NULL ORDER BY 1""",
    "Positive-Agers against Decliners, held out (ager_metrics)": """
        SELECT format('{} in {}: AUC {}', analysis, cohort,
            string_agg(format('{:.2f} ({})', auc, classifier), ', ' ORDER BY classifier))
        FROM ager_metrics WHERE inputs = 'all' AND auc IS NOT NULL GROUP BY analysis, cohort ORDER BY 1""",
    "Ager equations (ager_equations)": """
        SELECT DISTINCT format('{} in {}: {}', analysis, cohort, equation) FROM ager_equations ORDER BY 1""",
    "Left out or flagged (data_issues)": """
        SELECT format('{:,} in {} ({}): {}', entries, cohort, name, reason)
        FROM left_out ORDER BY name NOT IN ('visits', 'images'), entries DESC, 1""",
    "Skipped (analysis_status)": """
        SELECT format('{}: {}', name, string_agg(
            CASE WHEN starts_with(reason, cohort) THEN reason ELSE cohort || ': ' || reason END, '; ' ORDER BY cohort))
        FROM analysis_status WHERE status = 'skipped' GROUP BY name ORDER BY name""",
    "Checks that did not pass (checks)": """
        SELECT format('{} in {}: {}', name, cohort, detail) FROM checks WHERE NOT is_passed ORDER BY 1""",
    "FAILED OR STALE (analysis_status)": """
        SELECT format('{}: {}. {}', status, string_agg(name || ' in ' || cohort, ', ' ORDER BY name, cohort), reason)
        FROM analysis_status WHERE status IN ('failed', 'stale') GROUP BY status, reason ORDER BY 1""",
}


def result_lines(warehouse: duckdb.DuckDBPyConnection) -> Iterator[str]:
    for title, query in _SECTIONS.items():
        if lines := [line for (line,) in warehouse.execute(query).fetchall()]:
            yield f"\n{title}"
            yield from ("  " + line.replace("\n", "\n    ") for line in lines[:_MOST_LINES])
            if len(lines) > _MOST_LINES:
                yield f"  … and {len(lines) - _MOST_LINES} more"
