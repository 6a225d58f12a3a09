"""A study's results and warnings in plain words, for the report and for the end of a run."""

import duckdb

Sentences = dict[str, list[str]]
"""By heading."""

_FINDINGS = {
    "Cohorts": """
        SELECT format('{}: {:,} visits of {:,} people.', cohort, count(*), count(DISTINCT participant_id))
        FROM visits GROUP BY cohort ORDER BY cohort""",
    "Age models, uncorrected and out of sample (model_metrics)": """
        SELECT format('{} in {} is off by {:.2f} years on average', model, cohort, mae)
            || coalesce(format(', against {:.2f} for guessing the mean', baseline_mae), '')
            || format(' ({}n = {:,}).', coalesce(format('r = {:.2f}, ', r), ''), n)
        FROM model_metrics WHERE mae IS NOT NULL ORDER BY model, cohort""",
    "Correlations, corrected for their number (correlations)": """
        SELECT format('In {}, {} goes with {}.', cohort, score, coalesce(
            string_agg(format('{} (rho = {:.2f})', measure, rho), ', ' ORDER BY p, measure)
                FILTER (p_familywise < 0.05),
            format('none of the {} measures at p < 0.05', count(*))))
        FROM correlations WHERE p_familywise IS NOT NULL GROUP BY analysis, cohort, score ORDER BY analysis, cohort""",
    "Replication across cohorts (replications)": """
        SELECT format('{}, {}: {}.', analysis, verdict, string_agg(
            domain || if(is_replicated, format(' ({} with a higher score)', direction), ''), ', ' ORDER BY domain))
        FROM replications GROUP BY analysis, verdict ORDER BY analysis, verdict DESC""",
    "Associations, fully adjusted (associations)": """
        SELECT format('In {}, {} goes with {}.', cohort, score, coalesce(
            string_agg(format('{} (beta = {:.2f})', concat_ws(' ', predictor, level), beta),
                ', ' ORDER BY predictor, level) FILTER (p_fdr < 0.05),
            'no predictor at a false discovery rate of 5%'))
        FROM associations WHERE adjustment = 'full' AND p_fdr IS NOT NULL
        GROUP BY analysis, cohort, score ORDER BY 1""",
    "Lifestyle (lifestyle_fits)": """
        SELECT format('{} in {}: {}', analysis, cohort,
            if(classes > 1, format('{} distinct classes (entropy {:.2f}).', classes, entropy),
                replace(reason, 'Chosen: ', '')))
        FROM lifestyle_fits WHERE is_chosen ORDER BY 1""",
    "Reserve proxies, held out (proxy_metrics)": """
        SELECT format('In {}, the index {} correlates with {}.', cohort, analysis,
            string_agg(format('{} at {:.2f}', predictor, r), ', ' ORDER BY r DESC))
        FROM proxy_metrics WHERE split = 'cross_fitted' AND predictor <> 'mean' AND r IS NOT NULL
        GROUP BY analysis, cohort ORDER BY 1""",
    "Moderation (moderation_tests)": """
        SELECT format('In {}, {} {} the effect of the brain on cognition over time ({}: p = {:.2g}{}).',
            cohort, moderator, if(greatest(p, p_robust) < 0.05, 'moderates', 'is not shown to moderate'), analysis, p,
            coalesce(format(', robust p = {:.2g}', p_robust), ''))
        FROM moderation_tests WHERE step = 4 AND p IS NOT NULL ORDER BY analysis, cohort, p""",
    "Positive-Agers against Decliners, held out (ager_metrics)": """
        SELECT format('{} in {}: AUC {}.', analysis, cohort, string_agg(
            format('{:.2f} by {}', auc, classifier) || coalesce(format(' ({:+.2f} over covariates alone)', gain), ''),
            ', ' ORDER BY classifier))
        FROM ager_metrics WHERE inputs = 'all' AND auc IS NOT NULL GROUP BY analysis, cohort ORDER BY 1""",
    "Ager equations (ager_equations)": """
        SELECT format('{} in {}:{}{}', analysis, cohort, chr(10), equation) FROM ager_equations ORDER BY 1""",
}

_OMISSIONS = {
    "Left out or flagged (data_issues)": """
        SELECT format('{:,} in {} ({}): {}', entries, cohort, name, reason)
        FROM left_out ORDER BY name NOT IN ('visits', 'images'), entries DESC, 1""",
    "Skipped (analysis_status)": """
        SELECT format('{}: {}', name, string_agg(
            CASE WHEN starts_with(reason, cohort) THEN reason ELSE cohort || ': ' || reason END, '; ' ORDER BY cohort))
        FROM analysis_status WHERE status = 'skipped' GROUP BY name ORDER BY name""",
}

_WARNINGS = {
    "Failed or stale: these results are not current (analysis_status)": """
        SELECT format('{}: {}. {}', status, string_agg(name || ' in ' || cohort, ', ' ORDER BY name, cohort), reason)
        FROM analysis_status WHERE status IN ('failed', 'stale') GROUP BY status, reason ORDER BY 1""",
    "Checks that did not pass (checks)": """
        SELECT format('{} in {}: {}', name, string_agg(DISTINCT cohort, ', ' ORDER BY cohort), detail)
        FROM checks WHERE NOT is_passed GROUP BY name, detail ORDER BY 1""",
}


def _sentences(warehouse: duckdb.DuckDBPyConnection, queries: dict[str, str]) -> Sentences:
    answers = {
        title: [line for (line,) in warehouse.execute(query).fetchall() if line] for title, query in queries.items()
    }
    return {title: lines for title, lines in answers.items() if lines}


def findings(warehouse: duckdb.DuckDBPyConnection) -> Sentences:
    return _sentences(warehouse, _FINDINGS)


def omissions(warehouse: duckdb.DuckDBPyConnection) -> Sentences:
    return _sentences(warehouse, _OMISSIONS)


def warnings(warehouse: duckdb.DuckDBPyConnection) -> Sentences:
    return _sentences(warehouse, _WARNINGS)
