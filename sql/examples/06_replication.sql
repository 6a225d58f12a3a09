-- Each correlation beside its domain's verdict
SELECT domain, cohort, measure, n, rho, p_familywise, verdict, p_adjusted
FROM correlations JOIN replications USING (analysis, domain)
WHERE rho IS NOT NULL
ORDER BY p_adjusted, domain, cohort;
