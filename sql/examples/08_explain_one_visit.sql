-- What made one brain look older
SELECT feature, value, contribution
FROM age_contributions
WHERE model = 'brain_age' AND cohort = 'clinic' AND participant_id = 'M00001' AND visit_id = '1'
ORDER BY contribution DESC LIMIT 5;
