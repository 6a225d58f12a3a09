-- Scores beside your own variables, at each person's first scan
SELECT participant_id, visits.age, education, mmse, brain_age, "brain_age.z", "reserve.full"
FROM visits JOIN visit_scores USING (cohort, participant_id, visit_id)
WHERE cohort = 'clinic' AND brain_age IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY participant_id ORDER BY visits.time) = 1;
