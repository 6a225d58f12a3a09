"""The warehouse tables of `kind: agers`."""

from cogspan.tables.schema import ANALYSIS, COHORT, PARTICIPANT_ID, Column, Table

_UNIT = (ANALYSIS, COHORT)
_KEY = ("analysis", "cohort")
_POINTS, _PER_YEAR = "score points", "score points per year"

_CLASS = Column("class", "text", "`cognitive_decliner`, `normal_ager` or `positive_ager`.")
_LABELS = Column("labels", "text", "`optimised`, `pca` or `given`.")
_CLASSIFIER = Column("classifier", "text", "`random_forest`, `svm` or `logistic`.")
_INPUTS = Column("inputs", "text", "`all`, `features` (imaging only) or `covariates` (demographics only).")
_ALTERNATIVE = Column("alternative", "text", "`l1_alone`, `sequential_alone`, `pca_labels` or `quantile_Q`.")
_FEATURE = Column("feature", "text", "A feature, a covariate, or `covariate=level`.")
_IS_COVARIATE = Column("is_covariate", "boolean", "Whether it is a covariate, which selection never drops.")
_REASON = Column("reason", "text", "Why the row has no result.")
_RULE = Column("rule", "text", "`tree` (first-visit tests and covariates) or `cut_points` (on `first_score` alone).")
_SLOPE_KIND = Column("slope_kind", "text", "`same_scale` (the default) or `paper`, which rises with level.")
_PERFORMANCE = (
    Column("n", "integer", "Held-out people in the two extreme classes."),
    Column("n_positive", "integer", "The Positive-Agers among them."),
    Column("auc", "real", "Area under the ROC curve, comparing people of the same outer fold."),
    Column("auc_low", "real", "Lower end of its 95% interval."),
    Column("auc_high", "real", "Upper end of its 95% interval."),
    Column("accuracy", "real", "Share classified correctly."),
    Column("precision", "real", "Share of predicted Positive-Agers who are. NULL when none was predicted."),
    Column("recall", "real", "Share of Positive-Agers found."),
    Column("specificity", "real", "Share of Cognitive Decliners found."),
    Column("f1", "real", "Harmonic mean of precision and recall."),
    Column("features_kept", "real", "Features selected, covariates aside: the mean over outer folds."),
)

AGER_SCORES = Table(
    "ager_scores",
    "One row per person with every test at both visits: their score, class and rate of change.",
    (
        *_UNIT,
        PARTICIPANT_ID,
        Column("score", "real", "Higher is better. From 0 to 1, except under `pca`, where it is in SDs."),
        _CLASS,
        Column("is_out_of_fold", "boolean", "Whether the equation was fitted without this person."),
        Column("age", "real", "Age at the first of the two visits.", "years"),
        Column("years", "real", "Time between the two visits.", "years"),
        Column("first_score", "real", "The paper's adjusted score: the first visit's terms of the equation.", _POINTS),
        Column("later_score", "real", "The later visit's terms of the equation.", _POINTS),
        Column("first_level", "real", "The first visit, on weights and a scale that both visits share.", _POINTS),
        Column("later_level", "real", "The later visit on those same weights and that scale.", _POINTS),
        Column("slope", "real", "Change from `first_level` to `later_level`.", _PER_YEAR),
        Column("paper_slope", "real", "The same for the adjusted scores. Not 0 when no test changed.", _PER_YEAR),
    ),
    key=(*_KEY, "participant_id"),
)

AGER_EQUATIONS = Table(
    "ager_equations",
    "The equation fitted on everyone, which labels new cohorts. Its terms are in `ager_weights`.",
    (
        *_UNIT,
        Column("equation", "text", "The score and its bounds, written out."),
        _LABELS,
        Column("quantile", "real", "The share of training people in each extreme class. NULL when given."),
        Column("n", "integer", "The people it was fitted on."),
        Column("intercept", "real", "The constant inside the sigmoid."),
        Column("lower_bound", "real", "A `score` at or below this is a Cognitive Decliner's."),
        Column("upper_bound", "real", "A `score` at or above this is a Positive-Ager's."),
        Column("lower_cut", "real", "The lower bound as a cut on `first_score` + `later_score`.", _POINTS),
        Column("upper_cut", "real", "The upper bound as a cut on that sum.", _POINTS),
        Column("variance_explained", "real", "Under `pca`, the first component's share of the variance."),
    ),
    key=_KEY,
)

AGER_WEIGHTS = Table(
    "ager_weights",
    "One row per term of the equation: weight × (transformed test − mean) / sd.",
    (
        *_UNIT,
        Column("test", "text", "The test's variable."),
        Column("visit", "text", "`first` or `later`."),
        Column("transform", "text", "`none`, `log` or `log1p`."),
        Column("mean", "real", "Mean of the transformed test."),
        Column("sd", "real", "Its standard deviation."),
        Column("weight", "real", "The weight.", "score points per SD"),
        Column("weight_low", "real", "The least weight among the outer folds' equations.", "score points per SD"),
        Column("weight_high", "real", "The greatest among them.", "score points per SD"),
    ),
    key=(*_KEY, "test", "visit"),
)

AGER_METRICS = Table(
    "ager_metrics",
    "How well the extreme classes are told apart in people whom labels, selection and tuning never saw.",
    (
        *_UNIT,
        _CLASSIFIER,
        _INPUTS,
        *_PERFORMANCE,
        Column("gain", "real", "For `all`: its AUC minus that of `covariates`, on the same people and labels."),
        Column("gain_low", "real", "Lower end of the gain's 95% interval."),
        Column("gain_high", "real", "Upper end of the gain's 95% interval."),
        Column("p_permutation", "real", "For the first classifier, when `permutations` is set: p for its AUC."),
        _REASON,
    ),
    key=(*_KEY, "classifier", "inputs"),
)

AGER_ALTERNATIVES = Table(
    "ager_alternatives",
    "The same evaluation, on all inputs, with other selection or other labels. Compare with `ager_metrics`.",
    (*_UNIT, _ALTERNATIVE, _CLASSIFIER, *_PERFORMANCE, _REASON),
    key=(*_KEY, "alternative", "classifier"),
)

AGER_ROC = Table(
    "ager_roc",
    "ROC curves of held-out people, averaged over the outer folds at fixed false positive rates.",
    (
        *_UNIT,
        _CLASSIFIER,
        Column("curve", "text", "An `inputs` of `ager_metrics` or an `alternative` of `ager_alternatives`."),
        Column("point", "integer", "Order along the curve."),
        Column("false_positive_rate", "real", "1 − specificity."),
        Column("true_positive_rate", "real", "Recall."),
    ),
    key=(*_KEY, "classifier", "curve", "point"),
)

AGER_PREDICTIONS = Table(
    "ager_predictions",
    "The held-out predictions behind `ager_metrics`.",
    (
        *_UNIT,
        PARTICIPANT_ID,
        _CLASSIFIER,
        _INPUTS,
        Column("fold", "integer", "The person's outer fold."),
        Column("is_positive", "boolean", "Whether the equation of the other folds makes them a Positive-Ager."),
        Column("decision", "real", "Above 0 predicts a Positive-Ager. Comparable within a fold."),
    ),
    key=(*_KEY, "participant_id", "classifier", "inputs"),
)

AGER_SELECTION = Table(
    "ager_selection",
    "What each stage of selection kept when run on everyone, with the forest's importances.",
    (
        *_UNIT,
        _FEATURE,
        _IS_COVARIATE,
        Column("information", "real", "Mutual information with the class, beyond chance.", "nats"),
        Column("kept_by_information", "boolean", "Whether it passed the first half of stage A."),
        Column("kept_by_correlation", "boolean", "Whether it also passed the second half."),
        Column("kept_by_l1", "boolean", "Whether it also passed stage B."),
        Column("is_selected", "boolean", "Whether it also passed stage C."),
        Column("step", "integer", "The step at which stage C added it."),
        Column("kept_by_l1_alone", "boolean", "Whether stage B keeps it when run alone."),
        Column("kept_by_sequential_alone", "boolean", "Whether stage C keeps it when run alone."),
        Column("fold_share", "real", "The share of outer folds that selected it."),
        Column("importance", "real", "Its share of the forest's decrease in impurity."),
    ),
    key=(*_KEY, "feature"),
)

AGER_SELECTION_STEPS = Table(
    "ager_selection_steps",
    "The curves that stages B and C followed. Their AUCs guided the choice, so they overstate performance.",
    (
        *_UNIT,
        Column("stage", "text", "`l1` or `sequential`."),
        Column("step", "integer", "Order along the curve."),
        Column("c", "real", "For `l1`: the inverse penalty, as in scikit-learn."),
        Column("features", "integer", "The features in the model, covariates aside."),
        Column("auc", "real", "AUC in the inner folds."),
        Column("is_chosen", "boolean", "Whether the stage stopped here."),
    ),
    key=(*_KEY, "stage", "step"),
)

AGER_SHAP = Table(
    "ager_shap",
    "Each input's SHAP importance among held-out people. It counts as 0 in a fold that did not select it.",
    (
        *_UNIT,
        _FEATURE,
        _IS_COVARIATE,
        Column("measure", "text", "What a feature measures, such as FA; failing that, its feature set."),
        Column("region", "text", "Where it is measured."),
        Column("mean_abs_shap", "real", "Mean absolute SHAP value.", "probability of being a Positive-Ager"),
        Column("rank", "integer", "1 for the most important."),
    ),
    key=(*_KEY, "feature"),
)

AGER_SHAP_GROUPS = Table(
    "ager_shap_groups",
    "The features' SHAP importances, summed by measure and by region.",
    (
        *_UNIT,
        Column("summed_by", "text", "`measure` or `region`."),
        Column("member", "text", "The measure or region."),
        Column("features", "integer", "The features that it has, selected or not."),
        Column("sum_abs_shap", "real", "Sum of their `mean_abs_shap`.", "probability of being a Positive-Ager"),
    ),
    key=(*_KEY, "summed_by", "member"),
)

AGER_SHAP_VALUES = Table(
    "ager_shap_values",
    "Held-out people's values and SHAP values for the 30 most important inputs.",
    (
        *_UNIT,
        PARTICIPANT_ID,
        _FEATURE,
        _CLASS,
        Column("value", "real", "The input, in its own units."),
        Column("shap", "real", "Its contribution.", "probability of being a Positive-Ager"),
    ),
    key=(*_KEY, "participant_id", "feature"),
)

AGER_COMPARISONS = Table(
    "ager_comparisons",
    "Positive-Agers against Cognitive Decliners on each variable, overall and by sex, unadjusted.",
    (
        *_UNIT,
        Column("role", "text", "`defining` (it shares data with the score), `independent`, `covariate` or `feature`."),
        Column("variable", "text", "The variable, `variable=level`, or the feature."),
        Column("visit", "text", "`first` or `later` for tests, and `used` for covariates and features."),
        Column("sex", "text", "`all`, or the sex compared."),
        Column("n_positive", "integer", "Positive-Agers with a value."),
        Column("mean_positive", "real", "Their mean, in the variable's units."),
        Column("sd_positive", "real", "Their standard deviation."),
        Column("n_decliner", "integer", "Cognitive Decliners with a value."),
        Column("mean_decliner", "real", "Their mean."),
        Column("sd_decliner", "real", "Their standard deviation."),
        Column("hedges_g", "real", "Positive-Agers minus Cognitive Decliners.", "pooled SDs"),
        Column("g_low", "real", "Lower end of its 95% interval.", "pooled SDs"),
        Column("g_high", "real", "Upper end of its 95% interval.", "pooled SDs"),
        Column("p", "real", "Welch's t test. NULL for a defining test, which differs by construction."),
        Column("p_fdr", "real", "Benjamini–Hochberg, among the rows of this role and sex."),
        _REASON,
    ),
    key=(*_KEY, "role", "variable", "visit", "sex"),
)

AGER_SLOPE_LINES = Table(
    "ager_slope_lines",
    "Per class, the robust line: slope = intercept + gradient × (age − start_age).",
    (
        *_UNIT,
        _SLOPE_KIND,
        _CLASS,
        Column("n", "integer", "People with a slope and an age."),
        Column("mean_slope", "real", "Their mean slope.", _PER_YEAR),
        Column("start_age", "real", "The class's youngest first-visit age, in completed years.", "years"),
        Column("start_score", "real", "Mean first-visit score at that age, or of its youngest ten.", _POINTS),
        Column("intercept", "real", "The slope at that age.", _PER_YEAR),
        Column("gradient", "real", "Change in the slope with age.", "score points per year²"),
        Column("gradient_se", "real", "Its standard error.", "score points per year²"),
        _REASON,
    ),
    key=(*_KEY, "slope_kind", "class"),
)

AGER_CURVES = Table(
    "ager_curves",
    "Each line of `ager_slope_lines` by year of age, with the means it runs through and its integral.",
    (
        *_UNIT,
        _SLOPE_KIND,
        _CLASS,
        Column("age", "real", "Age at the first visit, in completed years.", "years"),
        Column("n", "integer", "People of this class and age."),
        Column("mean_slope", "real", "Their mean slope.", _PER_YEAR),
        Column("fitted_slope", "real", "The line at this age.", _PER_YEAR),
        Column("score", "real", "The integrated curve at this age.", _POINTS),
    ),
    key=(*_KEY, "slope_kind", "class", "age"),
)

AGER_SLOPE_GRID = Table(
    "ager_slope_grid",
    "The expected slope by first-visit age and score, in cells of ten people or more. Regression to the mean is in it.",
    (
        *_UNIT,
        _SLOPE_KIND,
        Column("age_from", "real", "Start of the age band.", "years"),
        Column("age_to", "real", "Its end, not included.", "years"),
        Column("score", "real", "Centre of the window on `first_level`, or on `first_score` for `paper`.", _POINTS),
        Column("half_width", "real", "Its reach on either side.", _POINTS),
        Column("n", "integer", "People in the cell."),
        Column("mean_slope", "real", "Their mean slope.", _PER_YEAR),
    ),
    key=(*_KEY, "slope_kind", "age_from", "score"),
)

AGER_FIRST_VISIT = Table(
    "ager_first_visit",
    "How well the first visit predicts the three classes in held-out people. That visit is also half of the label.",
    (
        *_UNIT,
        _RULE,
        Column("n", "integer", "Held-out people."),
        Column("accuracy", "real", "Share classified correctly."),
        Column("majority_accuracy", "real", "The same for always answering their commonest class."),
        Column("lower_cut", "real", "For `cut_points`: the lower Gini cut on `first_score`.", _POINTS),
        Column("upper_cut", "real", "The upper one.", _POINTS),
        _REASON,
    ),
    key=(*_KEY, "rule"),
)

AGER_CONFUSION = Table(
    "ager_confusion",
    "The confusion matrices behind `ager_first_visit`.",
    (
        *_UNIT,
        _RULE,
        _CLASS,
        Column("predicted_class", "text", "The class that the rule gave."),
        Column("n", "integer", "Held-out people."),
    ),
    key=(*_KEY, "rule", "class", "predicted_class"),
)

AGER_TREE = Table(
    "ager_tree",
    "The nodes of the first-visit rules, fitted on everyone. Node 0 is the root.",
    (
        *_UNIT,
        _RULE,
        Column("node", "integer", "The node's number."),
        Column("variable", "text", "What it splits on. NULL for a leaf."),
        Column("threshold", "real", "In the variable's own units. NULL when the split is on being missing."),
        Column("left_node", "integer", "Where values at or below the threshold go."),
        Column("right_node", "integer", "Where greater values go."),
        Column("missing_node", "integer", "Where missing values go."),
        Column("n", "integer", "Training people who reach the node."),
        Column("predicted_class", "text", "Their commonest class."),
        Column("purity", "real", "That class's share of them."),
    ),
    key=(*_KEY, "rule", "node"),
)

TABLES: tuple[Table, ...] = (
    AGER_SCORES,
    AGER_EQUATIONS,
    AGER_WEIGHTS,
    AGER_METRICS,
    AGER_ALTERNATIVES,
    AGER_ROC,
    AGER_PREDICTIONS,
    AGER_SELECTION,
    AGER_SELECTION_STEPS,
    AGER_SHAP,
    AGER_SHAP_GROUPS,
    AGER_SHAP_VALUES,
    AGER_COMPARISONS,
    AGER_SLOPE_LINES,
    AGER_CURVES,
    AGER_SLOPE_GRID,
    AGER_FIRST_VISIT,
    AGER_CONFUSION,
    AGER_TREE,
)
