"""The warehouse tables of the reserve index, its proxies and the moderation models."""

from cogspan.tables.schema import ANALYSIS, COHORT, VISIT_COLUMNS, VISIT_KEY, Column, Table

_INDEX_SD = "SDs of the latent index"
_PROXY = Column("proxy", "text", "The proxy's name in the study file.")
_INPUT = Column("input", "text", "The proxy's input.")
_MODERATOR = Column("moderator", "text", "The baseline variable whose moderation is tested.")
_STEP = Column("step", "integer", "1 covariates only, 2 main effects, 3 intercept moderation, 4 slope moderation.")
_PEOPLE = Column("n", "integer", "The number of people.")
_R_LOW = Column("r_low", "real", "The lower end of the 95% interval of r.")
_R_HIGH = Column("r_high", "real", "The upper end of the 95% interval of r.")
_SPLIT = Column(
    "split",
    "text",
    "`cross_fitted` (everyone, each from the model that left them out), `test` (the paper's held-out 25%), "
    "`tuning` (cross-validation within its 75%, optimistic) or `external` (people who trained nothing).",
)

RESERVE_SCORES = Table(
    "reserve_scores",
    "One row per visit and score: the residual reserve index and each of its proxies.",
    (
        ANALYSIS,
        *VISIT_COLUMNS,
        Column("score", "text", "`rri`, or a proxy's name."),
        Column("value", "real", "The score. Higher is more reserve.", _INDEX_SD),
        Column("se", "real", "The index's standard error. NULL for a proxy.", _INDEX_SD),
        Column("percentile", "real", "Where the score falls among the people of the fit, one visit each.", "%"),
        Column("missing_inputs", "integer", "How many of the score's inputs the visit lacks."),
        Column("is_out_of_fold", "boolean", "Whether this person trained the proxy, and a fold without them scored."),
    ),
    key=("analysis", *VISIT_KEY, "score"),
)

RESERVE_ESTIMATES = Table(
    "reserve_estimates",
    "The latent model of memory: one row per parameter.",
    (
        ANALYSIS,
        COHORT,
        Column("term", "text", "`(intercept)`, `(rri)` (the loading), `(error)` (memory's own), or a predictor."),
        Column("role", "text", "`intercept`, `reserve`, `error`, `brain` or `demographic`."),
        Column("estimate", "real", "The effect on memory.", "memory units per unit of the term"),
        Column("se", "real", "Its standard error, from the observed information."),
        Column("p", "real", "The two-sided Wald test of a predictor."),
        Column("standardised", "real", "The effect in SDs of memory per SD of the term."),
        Column("error_variance", "real", "The measurement error variance that was fixed.", "the measure's, squared"),
        Column("variance_share", "real", "The share of memory's variance. The shares add up to 1."),
        _PEOPLE,
        Column("log_likelihood", "real", "The model's full-information log-likelihood."),
    ),
    key=("analysis", "cohort", "term"),
)

PROXY_METRICS = Table(
    "proxy_metrics",
    "How well each proxy predicts the index in people it never saw, beside the mean, education and word reading.",
    (
        ANALYSIS,
        COHORT,
        Column("predictor", "text", "A proxy's name, `mean`, or a line through `education` or `word_reading`."),
        _SPLIT,
        _PEOPLE,
        Column("rmse", "real", "The root mean squared error.", _INDEX_SD),
        Column("baseline_rmse", "real", "That of the training mean, in the same people.", _INDEX_SD),
        Column("r", "real", "The Pearson correlation with the index's factor scores."),
        _R_LOW,
        _R_HIGH,
        Column("r_latent", "real", "The correlation with the latent index, which is free of measurement error."),
        Column("r_latent_se", "real", "Its standard error."),
    ),
    key=("analysis", "cohort", "predictor", "split"),
)

RESERVE_CORRELATIONS = Table(
    "reserve_correlations",
    "The correlogram: each pair among the index, the proxies, education and word reading.",
    (
        ANALYSIS,
        COHORT,
        _SPLIT,
        Column("first", "text", "`rri`, a proxy's name, `education` or `word_reading`."),
        Column("second", "text", "Another of those."),
        _PEOPLE,
        Column("r", "real", "The Pearson correlation."),
        _R_LOW,
        _R_HIGH,
    ),
    key=("analysis", "cohort", "split", "first", "second"),
)

PROXY_DESCRIPTIVES = Table(
    "proxy_descriptives",
    "The two parts of the paper's 75/25 split, variable by variable.",
    (
        ANALYSIS,
        COHORT,
        Column("part", "text", "`training` or `test`."),
        Column("variable", "text", "The variable, or `VARIABLE=LEVEL` for a category."),
        Column("n", "integer", "The people who have it."),
        Column("missing", "integer", "The people who lack it."),
        Column("mean", "real", "Its mean, or the category's share."),
        Column("sd", "real", "Its standard deviation. NULL for a category."),
    ),
    key=("analysis", "cohort", "part", "variable"),
)

PROXY_TUNING = Table(
    "proxy_tuning",
    "The seven XGBoost parameters that tuning chose for each proxy, in each training fold.",
    (
        ANALYSIS,
        COHORT,
        _PROXY,
        Column("fold", "integer", "The fold left out, from 1. Fold 1 is the test part of the 75/25 split."),
        _PEOPLE,
        Column("trials", "integer", "The trials that ran."),
        Column("rmse", "real", "The best trial's cross-validated error.", _INDEX_SD),
        Column("trees", "integer", "The number of trees."),
        Column("max_depth", "integer", "Their greatest depth."),
        Column("min_child_weight", "integer", "The fewest people in a leaf."),
        Column("eta", "real", "The learning rate."),
        Column("gamma", "real", "The least gain that a split must bring."),
        Column("subsample", "real", "The share of people that each tree sees."),
        Column("colsample_bynode", "real", "The share of columns that each split tries."),
    ),
    key=("analysis", "cohort", "proxy", "fold"),
)

PROXY_IMPORTANCE = Table(
    "proxy_importance",
    "What each proxy leans on: one row per input.",
    (
        ANALYSIS,
        COHORT,
        _PROXY,
        _INPUT,
        Column("gain", "real", "The input's share of the trees' total gain."),
        Column("mean_abs_shap", "real", "The mean size of its SHAP values, one visit a person.", _INDEX_SD),
        Column("missing_share", "real", "The share of those people who lack it."),
    ),
    key=("analysis", "cohort", "proxy", "input"),
)

PROXY_SHAP = Table(
    "proxy_shap",
    "SHAP values: one row per scored visit, proxy and input. A visit's rows add up to its score.",
    (
        ANALYSIS,
        *VISIT_COLUMNS,
        _PROXY,
        Column("input", "text", "The proxy's input, or `(baseline)`."),
        Column("value", "real", "A numeric input's value. NULL where it is missing."),
        Column("level", "text", "A categorical input's value."),
        Column("shap", "real", "What the input adds to the score.", _INDEX_SD),
    ),
    key=("analysis", *VISIT_KEY, "proxy", "input"),
)

MODERATION_TESTS = Table(
    "moderation_tests",
    "Four nested mixed models per moderator, each tested against the one before. Step 4 tests protection over time.",
    (
        ANALYSIS,
        COHORT,
        _MODERATOR,
        _STEP,
        Column("parameters", "integer", "Fixed effects and variance parameters."),
        Column("log_likelihood", "real", "The maximised log-likelihood (ML, not REML)."),
        Column("aic", "real", "Akaike's criterion. Compare it within one moderator only."),
        Column("bic", "real", "The Bayesian criterion, with visits as the sample size."),
        Column("chi2", "real", "The likelihood-ratio statistic against the step before."),
        Column("df", "integer", "Its degrees of freedom."),
        Column("p", "real", "Its p-value."),
        Column("p_robust", "real", "A jackknife test of the same terms, which holds if the random part is wrong."),
        Column("chi2_brain_change", "real", "At step 4, the statistic for moderator × brain change alone."),
        Column("p_brain_change", "real", "Its p-value."),
        _PEOPLE,
        Column("visits", "integer", "The number of visits."),
        Column("random_effects", "text", "`intercept and slope`, `intercept`, or `none` with one visit a person."),
        Column("is_follow_up_only", "boolean", "Whether baseline was left out, as the moderator rests on the outcome."),
        Column("note", "text", "Why the models are simpler than the paper's, or could not be fitted."),
    ),
    key=("analysis", "cohort", "moderator", "step"),
)

MODERATION_COEFFICIENTS = Table(
    "moderation_coefficients",
    "The fixed effects and variance components of each moderation model.",
    (
        ANALYSIS,
        COHORT,
        _MODERATOR,
        _STEP,
        Column(
            "term",
            "text",
            "A product, joined by `:`, of a centred variable with `(time)` in years, and `(brain)` and "
            "`(brain change)` in baseline SDs. Or a variance component, such as `(sd of slopes)`.",
        ),
        Column("estimate", "real", "The estimate.", "outcome units per unit of the term"),
        Column("se", "real", "Its standard error."),
        Column("p", "real", "The two-sided Wald test."),
        Column("se_robust", "real", "The standard error from leaving out each person in turn."),
    ),
    key=("analysis", "cohort", "moderator", "step", "term"),
)

MODERATION_TRAJECTORIES = Table(
    "moderation_trajectories",
    "What step 4 predicts for a reference person with an average baseline brain, by moderator and atrophy rate.",
    (
        ANALYSIS,
        COHORT,
        _MODERATOR,
        Column("level", "text", "`low`, `average` or `high` (the mean ± 1 SD), or the moderator's own category."),
        Column("moderator_value", "real", "A numeric moderator's value at that level."),
        Column("atrophy_rate", "real", "The brain's change.", "baseline SDs a year"),
        Column("time", "real", "Time since baseline.", "years"),
        Column("predicted", "real", "The predicted outcome.", "outcome units"),
        Column("predicted_low", "real", "The lower end of its 95% confidence interval.", "outcome units"),
        Column("predicted_high", "real", "The upper end of that interval.", "outcome units"),
    ),
    key=("analysis", "cohort", "moderator", "level", "atrophy_rate", "time"),
)

TABLES = (
    RESERVE_SCORES,
    RESERVE_ESTIMATES,
    PROXY_METRICS,
    RESERVE_CORRELATIONS,
    PROXY_DESCRIPTIVES,
    PROXY_TUNING,
    PROXY_IMPORTANCE,
    PROXY_SHAP,
    MODERATION_TESTS,
    MODERATION_COEFFICIENTS,
    MODERATION_TRAJECTORIES,
)
