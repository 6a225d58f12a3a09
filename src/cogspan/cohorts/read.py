"""From a cohort's files to its visits, its feature sets, and a list of all that was left out."""

from pathlib import Path

import polars as pl

from cogspan.cohorts import deliveries, joins, keys, variables
from cogspan.cohorts.files import personal_files, without_personal_files
from cogspan.cohorts.ids import id_keys
from cogspan.cohorts.measures import AGES, read_values
from cogspan.cohorts.plausibility import IMPOSSIBLE, UNDECLARED_CODES
from cogspan.cohorts.scans import YEARS_TO_SCAN, match_scans
from cogspan.cohorts.settings import ORDERING_VALUE, STUDY_FILE, CohortSettings
from cogspan.errors import InputError, Problem, some_of
from cogspan.outcome import Origin, Outcome
from cogspan.readers.findings import FILE, KEYS, OCCASION, PERSON, Findings
from cogspan.readers.headers import PARTICIPANT, VISIT, Slot
from cogspan.readers.paths import find_files, owners
from cogspan.readers.rows import Rows, load_rows
from cogspan.readers.values import UNREADABLE
from cogspan.tables.core import DATA_ISSUES, VISITS
from cogspan.tables.schema import VISIT_KEY

_COLUMN_CHECKS = {
    UNREADABLE: (
        "Every cell could be read.",
        "Some cells of {} are not numbers or dates, and are left out. Mend them, or list them under `missing`.",
    ),
    IMPOSSIBLE: (
        "No value is orders of magnitude from the rest of its column.",
        "Some values of {} are far from the rest: see data_issues. If they are real, declare a `range`.",
    ),
    UNDECLARED_CODES: (
        "No value looks like an undeclared code for missing.",
        "Some values of {} look like codes for missing: see data_issues. List them under `missing`, or declare a "
        "`range` that holds them if they are real.",
    ),
    deliveries.SAME_COLUMNS: ("", "Some files lack {}, which others have. If a header was renamed, use `rename`."),
    deliveries.SAME_SCALE: ("", "The size of {} differs severalfold between files. Check that they use one unit."),
}


def read_cohort(name: str, settings: CohortSettings, folder: Path) -> Outcome:
    """Raises InputError with every problem in the files, or else with every problem in joining them."""
    findings = Findings()
    try:
        return _read(name, settings, folder, findings)
    except InputError as error:
        raise InputError(*without_personal_files(error.problems, personal_files(settings, folder))) from None


def _read(name: str, settings: CohortSettings, folder: Path, findings: Findings) -> Outcome:
    tables = _read_tables(settings, folder, findings)
    numbering = keys.number_visits(tables, findings)
    read_values(tables, findings)
    participant_ids = keys.spellings(tables, PARTICIPANT, PERSON, "participant_id")
    visit_ids = keys.spellings(tables, VISIT, OCCASION, "visit_id")
    findings.stop_at_problems()
    for rows in tables:
        joins.drop_empty_waves(rows, findings)
        joins.collapse_table(rows, findings)
    findings.stop_at_problems()

    def with_ids(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.join(participant_ids, PERSON, "left", maintain_order="left")
        rows = rows.join(visit_ids, OCCASION, "left", maintain_order="left")
        return rows.with_columns(pl.col("visit_id").fill_null(pl.col(OCCASION)), cohort=pl.lit(name))

    visits = with_ids(joins.all_visits(tables)).sort(VISIT_KEY)
    if visits.is_empty():
        findings.problems.append(Problem(settings.tables[0].path, "no visit is left", "check `withdrawn` and `where`"))
        findings.stop_at_problems()
    aligned = _align(tables, visits, settings, findings)
    joins.list_unmatched(aligned, findings)
    _refuse_ages_without_visit(aligned, settings, findings)
    merged = joins.merge(aligned, findings)
    visits = _with_mapped(visits, aligned, merged, settings, findings)
    visits = variables.derive(visits, settings, settings.variable_names(), findings)
    findings.stop_at_problems()

    standard = {"age": pl.Float64, "sex": pl.String, "site": pl.String}
    visits = visits.with_columns(
        pl.lit(None, t).alias(column) for column, t in standard.items() if column not in visits
    )
    visits = variables.with_time(visits, "time" not in {*settings.mapped_names(), *settings.derivations()}, findings)
    visits = variables.with_reference(visits, settings.reference, findings)
    features = _feature_sets(visits, merged, settings, findings)
    findings.stop_at_problems()
    _compare_deliveries(aligned, visits, findings)

    own = sorted(settings.variable_names() - set(VISITS.schema))
    if numbering is not None:
        visits, own = visits.join(numbering, KEYS, "left", maintain_order="left"), [*own, ORDERING_VALUE]
    outcome = Outcome(features=features)
    outcome.origins = {n: Origin(tuple(sorted(variables.rests_on(n, settings)))) for n in settings.derivations()}
    outcome.add(VISITS, visits.select(*VISITS.schema, *own).with_columns(pl.col(pl.Date).cast(pl.String)))
    issues = findings.issues()
    if (is_nobodys := issues[PERSON].is_null()).any():
        patterns = issues[FILE].replace(personal_files(settings, folder))
        issues = issues.with_columns(patterns.zip_with(is_nobodys, issues[FILE]))
    if not any(table.has_visits and not (table.visit and table.visit.nearest) for table in settings.tables):
        issues = issues.with_columns(pl.when(pl.col(PERSON).is_not_null()).then(pl.lit("1")).alias(OCCASION))
    issues = with_ids(issues).rename({FILE: "file"}).select(column for column in DATA_ISSUES.schema if column != "name")
    outcome.tables[DATA_ISSUES] = issues.sort(pl.all())
    _record_checks(outcome, findings)
    return outcome


def _read_tables(settings: CohortSettings, folder: Path, findings: Findings) -> list[Rows]:
    withdrawn = set(id_keys(settings.withdrawn))
    loaded = (load_rows(table, folder, withdrawn, findings.problems) for table in settings.tables)
    tables = [rows for rows in loaded if rows is not None]
    met = {key for rows in tables for key in keys.identify(rows, withdrawn, findings)}
    if withdrawn:
        met |= {key for table in settings.tables for key in owners(find_files(table, folder), table) if key}
        unmet = len(withdrawn - met)
        detail = (
            f"{unmet:,} of the {len(withdrawn):,} ids under `withdrawn` match no row or file. A misspelt id leaves the "
            "person in. This is fine if their rows were deleted, or are only in a cohort that shares ids."
        )
        findings.checks.append(("withdrawn_ids_found", not unmet, detail if unmet else "Every withdrawn id was found."))
    return tables


def _align(
    tables: list[Rows], visits: pl.DataFrame, settings: CohortSettings, findings: Findings
) -> list[joins.Aligned]:
    aligned = [joins.align(rows, visits) for rows in tables if not joins.is_scans(rows)]
    if scans := [(rows, rows.table.visit) for rows in tables if rows.table.visit and joins.is_scans(rows)]:
        # The visits' dates come first. What is found on the way is found again below, so it is not kept.
        unheard = Findings(problems=findings.problems)
        dated = _with_mapped(visits, aligned, joins.merge(aligned, unheard), settings, unheard)
        dated = variables.derive(dated, settings, [str(rule.to) for _, rule in scans], unheard)
        findings.stop_at_problems()
        for rows, rule in scans:
            match_scans(rows, rule, dated, findings)
            aligned.append(joins.align(rows, visits))
    return aligned


def _with_mapped(
    visits: pl.DataFrame,
    aligned: list[joins.Aligned],
    merged: dict[Slot, pl.Series],
    settings: CohortSettings,
    findings: Findings,
) -> pl.DataFrame:
    columns = [values for slot, values in merged.items() if slot.role == "variable"]
    waits = [table.cells[YEARS_TO_SCAN] for table in aligned if YEARS_TO_SCAN in table.cells]
    visits = visits.with_columns(
        *columns,
        pl.coalesce(table.cells[FILE] for table in aligned),
        pl.coalesce(*waits, pl.lit(None, pl.Float64)).alias(YEARS_TO_SCAN),
    )
    return variables.with_every_mapped(visits, settings, findings)


def _refuse_ages_without_visit(aligned: list[joins.Aligned], settings: CohortSettings, findings: Findings) -> None:
    """One age or scan for all of a person's visits would be wrong at all but one of them."""
    has_several = aligned[0].cells[PERSON].is_duplicated()
    changing: set[str] = set()
    for table in aligned:
        rows, fixed = table.rows, []
        is_wide = bool(rows.table.visit and rows.table.visit.waves)
        for slot in rows.slots:
            if rows.table.has_visits and (rows.requests[slot].is_per_wave or not is_wide):
                changing.add(slot.name)
            elif slot in (*AGES, Slot("variable", "time")) or slot.role == "feature":
                fixed.append(slot)
        if fixed and (has_several & table.cells[FILE].is_not_null()).any():
            what = " and ".join(dict.fromkeys(f"'{slot.feature_set or slot.name}'" for slot in fixed))
            fix = (
                "put {visit} in its header" if is_wide else "give the table a `visit`, such as `visit: {value: 1}`"
            ) + "; or map an age as `baseline_age`, and derive `age` from it"
            cause = f"people have several visits, and nothing says at which of them {what} was measured"
            findings.problems.append(Problem(rows.table.path, cause, fix))
    if "age" in settings.derivations() and has_several.any():
        is_by_id = any(
            "visit_id" in settings.derivations().get(n, "") for n in {"age", *variables.rests_on("age", settings)}
        )
        if not is_by_id and not variables.rests_on("age", settings) & changing:
            cause = "people have several visits, and the derived `age` rests on nothing that changes between them"
            findings.problems.append(Problem(STUDY_FILE, cause, "add the time since baseline to it"))


def _feature_sets(
    visits: pl.DataFrame, merged: dict[Slot, pl.Series], settings: CohortSettings, findings: Findings
) -> dict[str, pl.DataFrame]:
    sets: dict[str, dict[str, pl.Series]] = {}
    for slot, values in merged.items():
        if slot.role == "feature":
            sets.setdefault(slot.feature_set, {})[values.name] = values
    for table in settings.tables:
        for name, chosen in table.features.items():
            for values in (visits[variable] for variable in chosen.variables):
                if values.dtype != pl.Float64:
                    cause = f"'{values.name}' in feature set '{name}' is not a number"
                    findings.problems.append(Problem(STUDY_FILE, cause, "give it numbers with `levels`"))
                elif values.count() or not chosen.optional:
                    sets.setdefault(name, {})[values.name] = values
    features = {}
    for name, columns in sorted(sets.items()):
        if clash := next((column for column in columns if column.casefold() in (*VISIT_KEY, "person")), None):
            cause = f"feature set '{name}' takes in the id column '{clash}'"
            findings.problems.append(Problem(STUDY_FILE, cause, "leave it out with `exclude`"))
            continue
        frame = visits.select(VISIT_KEY).hstack([columns[column] for column in sorted(columns)])
        if all(values.has_nulls() for values in columns.values()):
            frame = frame.filter(pl.any_horizontal(pl.exclude(VISIT_KEY).is_not_null()))
        features[name] = frame
    return features


def _compare_deliveries(aligned: list[joins.Aligned], visits: pl.DataFrame, findings: Findings) -> None:
    for table in aligned:
        if "{participant}" in table.rows.table.path or table.cells[FILE].drop_nulls().n_unique() < 2:
            continue
        people = visits.select(*KEYS, "age", "sex", "site", "is_reference").with_columns(table.cells[FILE])
        for name in table.rows.table.features:
            slots = [slot for slot in table.rows.slots if slot.feature_set == name]
            if columns := [table.cells[slot.column].alias(table.rows.requests[slot].spelling) for slot in slots]:
                deliveries.check_shift(name, pl.DataFrame(columns), people, findings)


def _record_checks(outcome: Outcome, findings: Findings) -> None:
    for check_name, (if_passed, if_failed) in _COLUMN_CHECKS.items():
        if columns := findings.doubts.get(check_name):
            outcome.check(check_name, False, if_failed.format(some_of(sorted(columns))))
        elif if_passed:
            outcome.check(check_name, True, if_passed)
    for check in findings.checks:
        outcome.check(*check)
    if deliveries.NO_SHIFT in findings.doubts and all(check[0] != deliveries.NO_SHIFT for check in findings.checks):
        outcome.check(deliveries.NO_SHIFT, True, "No file's features are shifted against the largest file's.")
