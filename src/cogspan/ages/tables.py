"""The warehouse tables that age models fill."""

from cogspan.tables.schema import COHORT, MODEL, PARTICIPANT_ID, VISIT_COLUMNS, VISIT_KEY, Column, Table

_N = Column("n", "integer", "People, one visit each.")
_ERRORS = (
    Column("mae", "real", "Mean absolute error of the uncorrected prediction.", "years"),
    Column("baseline_mae", "real", "Mean absolute error of always guessing these people's mean age.", "years"),
    Column("rmse", "real", "Root mean squared error.", "years"),
    Column("r", "real", "Pearson correlation of predicted age with age. NULL if either is constant."),
    Column("r2", "real", "1 − squared error / variance of age. Negative when guessing the mean does better."),
    Column("gap_mean", "real", "Mean of predicted age minus age.", "years"),
)
_FEATURE_SET = Column("feature_set", "text", "The feature set.")
_METRIC = Column("metric", "text", "`r2`, `rmse` or `mae`. The last two are in years.")

AGE_GAPS = Table(
    "age_gaps",
    "One row per visit and age model: the predicted age, and its gap to the true age.",
    (
        *VISIT_COLUMNS,
        MODEL,
        Column("model_id", "text", "A hash of the trained model. It changes whenever the model does."),
        Column("kind", "text", "`brain` or `cognitive`."),
        Column("age", "real", "Age at the measurement.", "years"),
        Column("predicted_age", "real", "The prediction, not corrected for age.", "years"),
        Column("gap", "real", "Predicted age minus age. Positive is older-looking.", "years"),
        Column("gap_corrected", "real", "The gap after the model's `correction` for age.", "years"),
        Column(
            "is_out_of_fold",
            "boolean",
            "True in training cohorts, where only the fold models that leave the person out score them. "
            "False in other cohorts, whose people no fold model saw.",
        ),
        Column("predicted_age_low", "real", "Lower end of the 90% conformal interval.", "years"),
        Column("predicted_age_high", "real", "Upper end of the 90% conformal interval.", "years"),
        Column("z", "real", "The gap in standard deviations of reference people of the same age."),
        Column("percentile", "real", "Reference people of the same age with a smaller gap.", "%"),
        Column("is_in_age_range", "boolean", "Whether the age is within that of the people who calibrated the score."),
        Column("is_adapted", "boolean", "Whether the model was adapted to this cohort."),
        Column("features_present", "real", "The share of the model's features that the visit has."),
    ),
    key=("model", *VISIT_KEY),
)

MODEL_METRICS = Table(
    "model_metrics",
    "Each age model's accuracy in each cohort, uncorrected and never in-sample, at each person's first scored visit.",
    (
        MODEL,
        COHORT,
        _N,
        Column("people", "text", "`reference`, or `all` in a cohort that has too few reference people."),
        *_ERRORS,
        Column("weighted_mae", "real", "Mean absolute error divided by the range of ages."),
        Column("r_low", "real", "Lower end of the 95% interval for r."),
        Column("r_high", "real", "Upper end of the 95% interval for r."),
        Column("mae_sd", "real", "Standard deviation of `mae` over folds. NULL outside training cohorts.", "years"),
        Column("rmse_sd", "real", "Standard deviation of `rmse` over folds.", "years"),
        Column("r2_sd", "real", "Standard deviation of `r2` over folds."),
        Column("gap_sd", "real", "Standard deviation of the gap.", "years"),
        Column("coverage", "real", "The share of true ages inside their 90% interval."),
        Column("age_min", "real", "The youngest age.", "years"),
        Column("age_max", "real", "The oldest age.", "years"),
    ),
    key=("model", "cohort"),
)

MODEL_METRICS_BY_GROUP = Table(
    "model_metrics_by_group",
    "The accuracy of `model_metrics`, by site, sex and age band.",
    (
        MODEL,
        COHORT,
        Column("variable", "text", "`site`, `sex` or `age_band`."),
        Column("level", "text", "The site, the sex or the decade."),
        _N,
        *_ERRORS,
        Column("gap_corrected_mean", "real", "Mean corrected gap.", "years"),
        Column("coverage", "real", "The share of true ages inside their 90% interval."),
    ),
    key=("model", "cohort", "variable", "level"),
)

MODEL_SITE_HOLDOUTS = Table(
    "model_site_holdouts",
    "Leave-one-site-out accuracy: each training site, predicted by a model that saw nobody from it.",
    (MODEL, COHORT, Column("site", "text", "The site. NULL for a cohort that names none."), _N, *_ERRORS),
)

MODEL_FOLDS = Table(
    "model_folds",
    "Each fold model's accuracy on the training people that it left out.",
    (
        MODEL,
        Column("fold", "integer", "The fold model, numbered from 1 through all repeats or draws."),
        Column("n_trained", "integer", "People that it was trained on."),
        _N,
        *_ERRORS,
        Column("chosen", "text", "What the learner chose inside this fold, as JSON."),
    ),
    key=("model", "fold"),
)

MODEL_TRAINING = Table(
    "model_training",
    "One row per age model: what it was trained on, and how.",
    (
        MODEL,
        Column("model_id", "text", "A hash of the trained model."),
        Column("source", "text", "`trained`, `pinned` or `imported`."),
        Column("learner", "text", "The learner, or `elsewhere` for an age that cogspan did not learn."),
        Column("trained_on", "text", "The training cohorts, separated by commas."),
        _N,
        Column("n_features", "integer", "Features in the model. NULL unless it learns from feature sets."),
        Column("n_fold_models", "integer", "Fold models in the ensemble."),
        Column("age_min", "real", "The youngest training age.", "years"),
        Column("age_max", "real", "The oldest training age.", "years"),
        Column("correction", "text", "The correction for age."),
        Column("bias_intercept", "real", "a in: out-of-fold predicted age = a + b × age.", "years"),
        Column("bias_slope", "real", "b in the same line."),
    ),
    key=("model",),
)

MODEL_ADAPTATIONS = Table(
    "model_adaptations",
    "How a model was adapted to each `adapt_to` cohort: adapted age = intercept + slope × prediction.",
    (
        MODEL,
        COHORT,
        Column("site", "text", "The site. NULL for the whole cohort, which serves sites too small for their own."),
        Column("n", "integer", "Reference people that calibrate it."),
        Column("intercept", "real", "The line's intercept, after the feature offset.", "years"),
        Column("slope", "real", "The line's slope. Never below 1, so that no effect shrinks."),
        Column("mae_before", "real", "The reference people's mean absolute error without adaptation.", "years"),
        Column("mae_after", "real", "Their error when each is adapted by the others alone.", "years"),
    ),
)

AGE_RATES = Table(
    "age_rates",
    "Each person's rate of brain or cognitive ageing, where their scored visits span more than `rescan_window`.",
    (
        COHORT,
        PARTICIPANT_ID,
        MODEL,
        Column("n_visits", "integer", "Scored visits."),
        Column("span", "real", "Time from the first of them to the last.", "years"),
        Column("rate", "real", "1 + the slope of the corrected gap on time. 1 keeps pace with age.", "years per year"),
        Column("rate_se", "real", "Its standard error. NULL if too few people have repeated visits.", "years per year"),
    ),
    key=("model", "cohort", "participant_id"),
)

AGE_RELIABILITY = Table(
    "age_reliability",
    "Test–retest reliability, from each person's first pair of rescans.",
    (
        MODEL,
        COHORT,
        Column("score", "text", "`predicted_age` or `gap_corrected`. The first is flattered by a wide range of ages."),
        Column("n", "integer", "People with a rescan."),
        Column("icc", "real", "Intraclass correlation, ICC(1,1). NULL if the scores are constant."),
        Column("icc_low", "real", "Lower end of its 95% interval."),
        Column("icc_high", "real", "Upper end of its 95% interval."),
        Column("mean_absolute_difference", "real", "Between the two scores.", "years"),
        Column("measurement_error", "real", "The within-person standard deviation.", "years"),
    ),
    key=("model", "cohort", "score"),
)

AGE_CONTRIBUTIONS = Table(
    "age_contributions",
    "Each feature's part in each predicted age. A visit's rows add up to its `predicted_age`.",
    (
        *VISIT_COLUMNS,
        MODEL,
        Column("feature_set", "text", "The feature set. NULL for the baseline."),
        Column("feature", "text", "The feature, `(others)` for the rest of its set, or `(baseline)`."),
        Column("value", "real", "The feature's value at the visit. NULL if it is missing."),
        Column("contribution", "real", "What it adds to the predicted age.", "years"),
    ),
)

AGE_SET_CONTRIBUTIONS = Table(
    "age_set_contributions",
    "Each feature set's part in each predicted age. A visit's rows add up to its `predicted_age`.",
    (
        *VISIT_COLUMNS,
        MODEL,
        Column("feature_set", "text", "The feature set, or `(baseline)`."),
        Column("contribution", "real", "What it adds to the predicted age.", "years"),
    ),
    key=("model", *VISIT_KEY, "feature_set"),
)

AGE_IMPORTANCE = Table(
    "age_importance",
    "How much each feature moves a cohort's predicted ages.",
    (
        MODEL,
        COHORT,
        _FEATURE_SET,
        Column("feature", "text", "The feature."),
        Column("importance", "real", "Mean absolute contribution over the scored visits.", "years"),
        Column("rank", "integer", "1 for the most important."),
    ),
    key=("model", "cohort", "feature_set", "feature"),
)

MODEL_NULLS = Table(
    "model_nulls",
    "Cross-validated accuracy against shuffled ages. Observed and null come from one untuned learner, so `observed` "
    "differs from `model_metrics`.",
    (
        MODEL,
        _METRIC,
        Column("learner", "text", "The untuned learner."),
        _N,
        Column("permutations", "integer", "Shuffles."),
        Column("observed", "real", "The metric with the true ages."),
        Column("null_mean", "real", "Its mean over the shuffles."),
        Column("null_sd", "real", "Its standard deviation over the shuffles."),
        Column("p", "real", "(Shuffles at least as accurate + 1) / (shuffles + 1)."),
    ),
    key=("model", "metric"),
)

MODEL_NULL_DRAWS = Table(
    "model_null_draws",
    "The null distributions behind `model_nulls`.",
    (
        MODEL,
        _METRIC,
        Column("permutation", "integer", "The shuffle, from 1."),
        Column("value", "real", "The metric with shuffled ages."),
    ),
    key=("model", "metric", "permutation"),
)

TABLES = (
    AGE_GAPS,
    MODEL_METRICS,
    MODEL_METRICS_BY_GROUP,
    MODEL_SITE_HOLDOUTS,
    MODEL_FOLDS,
    MODEL_TRAINING,
    MODEL_ADAPTATIONS,
    AGE_RATES,
    AGE_RELIABILITY,
    AGE_CONTRIBUTIONS,
    AGE_SET_CONTRIBUTIONS,
    AGE_IMPORTANCE,
    MODEL_NULLS,
    MODEL_NULL_DRAWS,
)
