CREATE VIEW warnings AS
SELECT cohort, name, status AS what, reason AS detail FROM analysis_status WHERE status IN ('failed', 'stale')
UNION ALL
SELECT cohort, name, check_name, detail FROM checks WHERE NOT is_passed
ORDER BY ALL;

COMMENT ON VIEW warnings IS 'What failed, is stale or did not pass a check. Read it before publishing a number.';
