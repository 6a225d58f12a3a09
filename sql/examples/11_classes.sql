-- The brain gap by lifestyle class
SELECT "lifestyle.class" AS class, count(brain_age) AS n, avg(brain_age) AS mean_gap
FROM visit_scores WHERE cohort = 'community'
GROUP BY ALL ORDER BY ALL;
