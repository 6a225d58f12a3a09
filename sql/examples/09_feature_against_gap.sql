-- A raw feature against the gap
SELECT cohort, corr(lh_region01_thickness, brain_age) AS r
FROM features_thickness JOIN visit_scores USING (cohort, participant_id, visit_id)
GROUP BY cohort ORDER BY cohort;
