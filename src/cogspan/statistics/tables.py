"""The warehouse tables that this subject fills."""

from cogspan.tables.schema import ANALYSIS, COHORT, VISIT_COLUMNS, VISIT_KEY, Column, Table

_MEASURE = Column("measure", "text", "The variable that the score is correlated with.")
_DOMAIN = Column("domain", "text", "What the measure measures.")
_N = Column("n", "integer", "People in the estimate.")
_N_VISITS = Column("n_visits", "integer", "Their visits. More than `n` only with `visit: all`.")
_REASON = Column("reason", "text", "Why there is no estimate. NULL where there is one.")
_PREDICTOR = Column("predictor", "text", "The predictor. Each has a model of its own.")
_LEVEL = Column("level", "text", "The level of a categorical predictor. NULL for a numeric one.")
_REFERENCE_LEVEL = Column("reference_level", "text", "The level that it is compared with.")
_ADJUSTMENT = Column("adjustment", "text", "`age`, or `full`: age, the covariates and the other score.")
_FIRST_SCORE = Column("first_score", "text", "The first of the analysis's `scores`.")
_SECOND_SCORE = Column("second_score", "text", "The second.")
_P_FDR = Column("p_fdr", "real", "Benjamini–Hochberg adjusted p, over the cohort's tests with this adjustment.")


def _interval(name: str, unit: str | None = None) -> tuple[Column, Column]:
    return (
        Column(f"{name}_low", "real", f"Lower end of the 95% confidence interval of `{name}`.", unit),
        Column(f"{name}_high", "real", "Its upper end.", unit),
    )


CORRELATIONS = Table(
    "correlations",
    "Partial Spearman correlations of a score with each measure, per cohort.",
    (
        ANALYSIS,
        COHORT,
        _MEASURE,
        _DOMAIN,
        Column("score", "text", "The variable that every measure is correlated with."),
        Column("better", "text", "Whether `higher` or `lower` values of the measure are the better performance."),
        Column("covariates", "text", "What was controlled for."),
        _N,
        _N_VISITS,
        Column("rho", "real", "The partial Spearman correlation with the measure as it is recorded."),
        *_interval("rho"),
        Column("rho_oriented", "real", "`rho`, negated where lower is better: negative always means worse."),
        Column("p", "real", "Two-sided p of the t test, clustered by person with `visit: all`."),
        Column("p_permutation", "real", "Two-sided Freedman–Lane p: (hits + 1) / (permutations + 1)."),
        Column("p_familywise", "real", "Permutation p corrected for all the cohort's measures, by smallest p."),
        Column("p_max_rho", "real", "The same by largest |rho|, as Boyle et al. did. The smallest sample rules it."),
        Column("permutations", "integer", "How many permutations were drawn."),
        Column("is_training_cohort", "boolean", "Whether this cohort trained the score's model."),
        _REASON,
    ),
    key=("analysis", "cohort", "measure"),
)

CORRELATION_RESIDUALS = Table(
    "correlation_residuals",
    "The points behind each correlation, with the covariates regressed out. Pooled rows keep their own cohort.",
    (
        ANALYSIS,
        *VISIT_COLUMNS,
        _MEASURE,
        Column("score_residual", "real", "The score's residual.", "the score's"),
        Column("measure_residual", "real", "The measure's residual.", "the measure's"),
        Column("score_rank_residual", "real", "The residual of the score's rank.", "ranks"),
        Column("measure_rank_residual", "real", "The measure's likewise. The two correlate at `rho`.", "ranks"),
    ),
    key=("analysis", *VISIT_KEY, "measure"),
)

REPLICATIONS = Table(
    "replications",
    "Whether each domain's correlation with the score replicates across independent cohorts.",
    (
        ANALYSIS,
        _DOMAIN,
        Column("cohorts", "text", "The cohorts that count. Those joined by `+` share people and count once."),
        Column("n_cohorts", "integer", "How many independent cohorts that makes."),
        Column("left_out", "text", "Cohorts that have the domain but trained the score's model."),
        Column("direction", "text", "Whether a higher score goes with `better` or `worse` performance."),
        Column(
            "chance_probability",
            "real",
            "Boyle et al.'s probability of replicating by chance. Not a p-value: with three cohorts it is under "
            "0.05 for 22% of true nulls, and it ignores signs.",
        ),
        Column("p", "real", "Partial-conjunction p for an effect of one sign in at least `replicate_in` cohorts."),
        Column("p_adjusted", "real", "`p` with Holm's correction across the domains tested."),
        Column("verdict", "text", "`replicated`, `not replicated`, `conflicting` or `not tested`."),
        Column("is_replicated", "boolean", "Whether `p_adjusted` is at most the analysis's `alpha`."),
        Column("reason", "text", "Why the domain is `not tested` or `conflicting`."),
    ),
    key=("analysis", "domain"),
)

_BETA_UNIT = "SD of the score, per SD of a numeric predictor"
_ASSOCIATION_COLUMNS = (
    ANALYSIS,
    COHORT,
    Column("score", "text", "The outcome."),
    _PREDICTOR,
    _LEVEL,
    _ADJUSTMENT,
    _REFERENCE_LEVEL,
    Column("covariates", "text", "What the model adjusts for."),
    _N,
    _N_VISITS,
    Column("beta", "real", "The standardised coefficient.", _BETA_UNIT),
    Column("se", "real", "Its standard error, of the kind that `errors` names.", _BETA_UNIT),
    *_interval("beta", _BETA_UNIT),
    Column("df", "real", "Degrees of freedom of the t test and the interval."),
    Column("p", "real", "Two-sided p."),
    _P_FDR,
    Column("errors", "text", "`robust` (HC3), `clustered` (by person) or `bch` (uncertain class membership)."),
    Column("se_classical", "real", "Beside `robust`: the error that assumes equal variances.", _BETA_UNIT),
    Column("p_classical", "real", "The p that goes with it, as Anatürk et al. report."),
    _REASON,
)
_ASSOCIATION_KEY = ("analysis", "cohort", "score", "predictor", "level", "adjustment")

ASSOCIATIONS = Table(
    "associations",
    "Standardised regressions of each score on each predictor.",
    _ASSOCIATION_COLUMNS,
    key=_ASSOCIATION_KEY,
)

ASSOCIATIONS_WITHOUT_OUTLIERS = Table(
    "associations_without_outliers",
    "`associations` again, without visits whose score or numeric predictor lies over 3 IQR beyond a quartile.",
    _ASSOCIATION_COLUMNS,
    key=_ASSOCIATION_KEY,
)

_CONTRAST_COLUMNS = (
    ANALYSIS,
    COHORT,
    _PREDICTOR,
    _LEVEL,
    _ADJUSTMENT,
    _REFERENCE_LEVEL,
    _FIRST_SCORE,
    _SECOND_SCORE,
    Column("n", "integer", "People who have both scores."),
    Column("first_beta", "real", "The first score's coefficient in those people.", _BETA_UNIT),
    Column("second_beta", "real", "The second's.", _BETA_UNIT),
    Column("difference", "real", "The first minus the second.", _BETA_UNIT),
    Column("se", "real", "Its standard error, from the joint covariance of the two models.", _BETA_UNIT),
    *_interval("difference", _BETA_UNIT),
    Column("z", "real", "`difference` / `se`."),
    Column("p", "real", "Two-sided p."),
    _P_FDR,
    Column("z_paper", "real", "Z by Anatürk et al.'s equation 1, for comparison. It is not a valid test."),
    _REASON,
)
_CONTRAST_KEY = ("analysis", "cohort", "predictor", "level", "adjustment")

ASSOCIATION_CONTRASTS = Table(
    "association_contrasts",
    "Z tests of whether a predictor's coefficient differs between the two scores.",
    _CONTRAST_COLUMNS,
    key=_CONTRAST_KEY,
)

ASSOCIATION_CONTRASTS_WITHOUT_OUTLIERS = Table(
    "association_contrasts_without_outliers",
    "`association_contrasts` again, without the outliers.",
    _CONTRAST_COLUMNS,
    key=_CONTRAST_KEY,
)

SCORE_CORRELATIONS = Table(
    "score_correlations",
    "Pearson correlations between the two scores of an `association`, such as a brain and a cognitive age gap.",
    (
        ANALYSIS,
        COHORT,
        Column("quantity", "text", "`predicted_ages` (for two age models), or `scores` adjusted for age."),
        _FIRST_SCORE,
        _SECOND_SCORE,
        _N,
        Column("r", "real", "The correlation."),
        *_interval("r"),
        Column("p", "real", "Two-sided p."),
        _REASON,
    ),
    key=("analysis", "cohort", "quantity"),
)

TABLES: tuple[Table, ...] = (
    CORRELATIONS,
    CORRELATION_RESIDUALS,
    REPLICATIONS,
    ASSOCIATIONS,
    ASSOCIATIONS_WITHOUT_OUTLIERS,
    ASSOCIATION_CONTRASTS,
    ASSOCIATION_CONTRASTS_WITHOUT_OUTLIERS,
    SCORE_CORRELATIONS,
)
