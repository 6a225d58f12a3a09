-- Whose brain ages fastest
SELECT cohort, participant_id, n_visits, rate, rate_se
FROM age_rates
WHERE model = 'brain_age' AND rate IS NOT NULL
ORDER BY rate / rate_se DESC LIMIT 10;
