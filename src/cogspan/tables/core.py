"""The tables that belong to no single method."""

from cogspan.tables.schema import COHORT, NAME, VISIT_COLUMNS, VISIT_KEY, Column, Table

VISITS = Table(
    "visits",
    "One row per visit, with the mapped and derived variables after the columns listed here.",
    (
        *VISIT_COLUMNS,
        Column("time", "real", "Time since the participant's first visit.", "years"),
        Column("age", "real", "Age at the visit.", "years"),
        Column("sex", "text", "`female`, `male` or another declared level."),
        Column("site", "text", "The site or scanner."),
        Column("is_reference", "boolean", "Whether the visit meets the cohort's `reference` rule."),
    ),
    key=VISIT_KEY,
    is_open=True,
)

FEATURES = Table(
    "features",
    "One feature set: a row per visit that has it, and a column per feature.",
    VISIT_COLUMNS,
    key=VISIT_KEY,
    is_open=True,
)

FEATURE_SUMMARIES = Table(
    "feature_summaries",
    "How complete each feature is, and on what scale, over the visits that have its set.",
    (
        COHORT,
        Column("feature_set", "text", "The set's name. Its values are in the view `features_NAME`."),
        Column("feature", "text", "The feature."),
        Column("n", "integer", "Visits with a value."),
        Column("missing", "integer", "Visits without one."),
        Column("mean", "real", "The mean, in the feature's own unit."),
        Column("sd", "real", "The standard deviation."),
    ),
    key=("cohort", "feature_set", "feature"),
)

VARIABLES = Table("variables", "The scores of one model or analysis.", VISIT_COLUMNS, key=VISIT_KEY, is_open=True)

VISIT_SCORES = Table(
    "visit_scores",
    "One row per visit, then one column per score, named as the study file names it.",
    tuple(column for column in VISITS.columns if column.name in (*VISIT_KEY, "time", "age", "sex")),
    key=VISIT_KEY,
    is_open=True,
)

DATA_ISSUES = Table(
    "data_issues",
    "Every value, row or image that was left out or flagged, with the reason.",
    (
        *VISIT_COLUMNS,
        NAME,
        Column("file", "text", "The file it came from, relative to the study file."),
        Column("variable", "text", "The variable or feature. NULL when the whole row is meant."),
        Column("reason", "text", "Why. It holds no id and no value, so rows can be counted by it."),
        Column("value", "text", "The value in question, where there is one."),
    ),
)

CHECKS = Table(
    "checks",
    "What cogspan verified about each cohort, model and analysis. Read the failed ones before publishing a number.",
    (
        COHORT,
        NAME,
        Column("check_name", "text", "What was checked."),
        Column("is_passed", "boolean", "Whether it held."),
        Column("detail", "text", "What was found, and what to do about a failure."),
    ),
)

ANALYSIS_STATUS = Table(
    "analysis_status",
    "One row per cohort for its reading and for each model and analysis.",
    (
        COHORT,
        NAME,
        Column("status", "text", "`done`, `skipped`, `failed` or `stale`."),
        Column("reason", "text", "Why it is not `done`."),
    ),
    key=("cohort", "name"),
)

INPUT_FILES = Table(
    "input_files",
    "The table files behind each cohort's accepted visits.",
    (
        COHORT,
        Column("participant_id", "text", "For a file named after one person, their id in the form used for matching."),
        Column("file", "text", "The file, relative to the study file."),
        Column("checksum", "text", "The XXH3-128 hash of its bytes."),
    ),
    key=("cohort", "file"),
)

SNAPSHOT = Table(
    "snapshot",
    "One row: the publish that this warehouse holds.",
    (
        Column("number", "integer", "Its number in `cogspan history`."),
        Column("created_at", "text", "When it was made, in UTC."),
        Column("format", "integer", "The version of the stored format."),
        Column("seed", "integer", "The study's seed."),
        Column("is_redacted", "boolean", "Whether a later withdrawal removed rows from it."),
        Column("settings", "text", "The study file with its defaults filled in, as JSON."),
        Column("versions", "text", "The versions of cogspan and its libraries, as JSON."),
    ),
)

TABLES = (VISITS, VISIT_SCORES, FEATURE_SUMMARIES, DATA_ISSUES, CHECKS, ANALYSIS_STATUS, INPUT_FILES, SNAPSHOT)
