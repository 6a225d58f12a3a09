-- The accuracy table of a paper
-- All of it is uncorrected, and none of it is in-sample.
SELECT model, cohort, n, mae, baseline_mae, r, r_low, r_high, coverage
FROM model_metrics
ORDER BY model, cohort;
