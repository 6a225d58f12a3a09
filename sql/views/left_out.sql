CREATE VIEW left_out AS
SELECT cohort, name, reason, count(*) AS entries, count(DISTINCT participant_id) AS participants
FROM data_issues
GROUP BY ALL
ORDER BY cohort, name, entries DESC, reason;

COMMENT ON VIEW left_out IS 'The counts of data_issues by cohort, step and reason: the exclusions paragraph of a paper.';
