-- The corrected gap by site and sex
-- One visit per person, since repeated visits are not independent.
WITH firsts AS (
    SELECT * FROM age_gaps JOIN visits USING (cohort, participant_id, visit_id)
    WHERE model = 'brain_age'
    QUALIFY row_number() OVER (PARTITION BY cohort, participant_id ORDER BY time) = 1
)
SELECT cohort, site, sex, count(*) AS n, avg(gap_corrected) AS mean_gap, stddev(gap_corrected) AS sd
FROM firsts GROUP BY ALL ORDER BY ALL;
