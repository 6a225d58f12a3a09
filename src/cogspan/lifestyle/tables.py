"""The warehouse tables that lifestyle analyses fill."""

from cogspan.tables.schema import ANALYSIS, COHORT, PARTICIPANT_ID, Column, Table

_SOLUTION = (
    ANALYSIS,
    COHORT,
    Column("classes", "integer", "The solution's number of classes."),
    Column("has_random_effects", "boolean", "True for the one-class growth model with random effects."),
    Column("is_chosen", "boolean", "Whether this solution was chosen. One class means no distinct classes."),
)
_SOLUTION_KEY = ("analysis", "cohort", "classes", "has_random_effects")
_CLASS = Column("class", "text", "The class, from `1` (the least favourable) upwards.")
_SCALE = "that of the index or score, or z-scores with `standardise`"

LIFESTYLE_FITS = Table(
    "lifestyle_fits",
    "One row per growth model compared, with why it was or was not chosen.",
    (
        *_SOLUTION,
        Column("curve", "text", "`linear` or `quadratic`."),
        Column("n", "integer", "People in the fit."),
        Column("parameters", "integer", "Free parameters."),
        Column("log_likelihood", "real", "The best admissible log-likelihood. NULL if there is none."),
        Column("aic", "real", "Akaike's information criterion."),
        Column("bic", "real", "The Bayesian information criterion."),
        Column("abic", "real", "BIC with (n + 2) / 24 in place of n."),
        Column("entropy", "real", "Relative entropy: 1 when everyone's class is certain."),
        Column("smallest_class_share", "real", "The share of people whose likeliest class is the smallest one."),
        Column("likelihood_ratio", "real", "Twice the gain in log-likelihood over one class fewer."),
        Column("p_vlmr", "real", "The Vuong–Lo–Mendell–Rubin test against one class fewer, as Mplus computes it."),
        Column("p_lmr_adjusted", "real", "The Lo–Mendell–Rubin adjusted test."),
        Column("p_blrt", "real", "The bootstrap likelihood-ratio test against one class fewer."),
        Column(
            "one_class_z",
            "real",
            "The lead over random effects, as a z-score among one-class data with the same values and correlations. "
            "Computed for the best solution that passes every other rule.",
        ),
        Column("bootstrap_draws", "integer", "The draws behind `p_blrt` and `one_class_z`."),
        Column("times_found", "integer", "Finished starts that reached this log-likelihood."),
        Column("is_replicated", "boolean", "Whether it was reached at least twice."),
        Column("rejected_starts", "integer", "Starts that collapsed, left a curve unidentified or did not converge."),
        Column("reason", "text", "Why the solution was chosen, or every rule that it fails."),
    ),
    key=_SOLUTION_KEY,
)

LIFESTYLE_CLASSES = Table(
    "lifestyle_classes",
    "One row per class of every solution: its size and its curve's coefficients, with robust standard errors.",
    (
        *_SOLUTION,
        _CLASS,
        Column("n", "integer", "People whose likeliest class it is."),
        Column("share", "real", "Its estimated share of the population."),
        Column("mean_probability", "real", "The mean posterior probability of the class among those people."),
        Column("origin", "real", "The age from which the curve counts decades: the first wave's mean.", "years"),
        Column("intercept", "real", "The curve at `origin`.", _SCALE),
        Column("intercept_se", "real", "Its standard error."),
        Column("slope", "real", "The coefficient of decades since `origin`."),
        Column("slope_se", "real", "Its standard error."),
        Column("quadratic", "real", "The coefficient of their square."),
        Column("quadratic_se", "real", "Its standard error."),
    ),
    key=(*_SOLUTION_KEY, "class"),
)

LIFESTYLE_CURVES = Table(
    "lifestyle_curves",
    "Each class's curve on a grid of ages, with a pointwise robust 95% band. Filter on `is_chosen`.",
    (
        *_SOLUTION,
        _CLASS,
        Column("age", "real", "Age, or time since the first visit in a cohort without ages.", "years"),
        Column("estimate", "real", "The class's mean.", _SCALE),
        Column("low", "real", "The band's lower edge."),
        Column("high", "real", "The band's upper edge."),
    ),
    key=(*_SOLUTION_KEY, "class", "age"),
)

LIFESTYLE_WAVES = Table(
    "lifestyle_waves",
    "One row per wave in the growth models.",
    (
        ANALYSIS,
        COHORT,
        Column("wave", "text", "The visit id, after its cohort's name if there are several, or the value of `wave`."),
        Column("n", "integer", "People with a value."),
        Column("age", "real", "Their mean age, or mean time since the first visit in a cohort without ages.", "years"),
        Column("mean", "real", "The mean of the index or score, before any standardising."),
        Column("sd", "real", "Its standard deviation."),
        Column(
            "residual_variance", "real", "The wave's residual variance in the chosen solution.", f"{_SCALE}, squared"
        ),
    ),
    key=("analysis", "cohort", "wave"),
)

LIFESTYLE_SCORES = Table(
    "lifestyle_scores",
    "One row per person. `visit_scores` also has the index per wave and each behaviour's exposure.",
    (
        ANALYSIS,
        COHORT,
        PARTICIPANT_ID,
        Column("waves", "integer", "Waves with an index or score."),
        Column("cumulative", "real", "Their mean. NULL with fewer than `min_waves`."),
        Column("continuous", "real", "The cumulative score from amounts in place of cut-offs.", "mean z-score"),
        Column("class", "text", "The likeliest class. NULL when the data show no distinct classes."),
        Column("probability", "real", "Its posterior probability."),
    ),
    key=("analysis", "cohort", "participant_id"),
)

LIFESTYLE_POSTERIORS = Table(
    "lifestyle_posteriors",
    "One row per person and class of the chosen solution. Empty when the data show no distinct classes.",
    (ANALYSIS, COHORT, PARTICIPANT_ID, _CLASS, Column("probability", "real", "The posterior probability.")),
    key=("analysis", "cohort", "participant_id", "class"),
)

TABLES: tuple[Table, ...] = (
    LIFESTYLE_FITS,
    LIFESTYLE_CLASSES,
    LIFESTYLE_CURVES,
    LIFESTYLE_WAVES,
    LIFESTYLE_SCORES,
    LIFESTYLE_POSTERIORS,
)
