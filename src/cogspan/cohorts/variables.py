"""What is worked out from the mapped variables: derived ones, time, and who is a reference."""

from collections.abc import Collection

import polars as pl

from cogspan.cohorts.joins import collapse
from cogspan.cohorts.plausibility import as_age
from cogspan.cohorts.scans import YEARS_TO_SCAN
from cogspan.cohorts.settings import AGE_AT_SCAN, STUDY_FILE, CohortSettings
from cogspan.errors import Problem
from cogspan.expressions import evaluate
from cogspan.readers.findings import FILE, KEYS, OCCASION, PERSON, Findings, Place
from cogspan.readers.spellings import as_text
from cogspan.readers.values import NUMBERS, read_sex

_EMPTY_TYPES = {"number": pl.Float64, "categorical": pl.String, "date": pl.Date}


def with_every_mapped(visits: pl.DataFrame, settings: CohortSettings, findings: Findings) -> pl.DataFrame:
    """Add the optional variables that no file has, and spread each person's own values over their visits."""
    sources = {name: source for table in settings.tables for name, source in table.columns.items()}
    for name, source in sources.items():
        if name not in visits:
            is_text = name in ("sex", "site") or any(isinstance(t, str) for t in (source.levels or {}).values())
            dtype = _EMPTY_TYPES[source.type or ("categorical" if is_text else "number")]
            visits = visits.with_columns(pl.lit(None, dtype).alias(name))
    if personal := {n: n for table in settings.tables for n, source in table.columns.items() if source.per_person}:
        people, _ = collapse(visits, [PERSON], personal, findings)
        visits = visits.drop(personal).join(people.select(PERSON, *personal), PERSON, "left", maintain_order="left")
    if "sex" in sources and visits["sex"].has_nulls():
        only = pl.when(pl.col("sex").min() == pl.col("sex").max()).then(pl.col("sex").min()).over(PERSON)
        visits = visits.with_columns(pl.col("sex").fill_null(only))
    return visits


def derive(visits: pl.DataFrame, settings: CohortSettings, names: Collection[str], findings: Findings) -> pl.DataFrame:
    """Add these computed variables, and those that they rest on."""
    order, expressions = settings.derivation_order(), settings.derivations()
    wanted = {*names, *(source for name in names for source in rests_on(name, settings))}
    for name, inputs in order.items():
        if name not in wanted or not inputs <= set(visits.columns):
            continue
        if name in expressions:
            values = _derived(visits, name, expressions[name], inputs, findings)
            visits = visits if values is None else visits.with_columns(values.alias(name))
        else:
            age = pl.col("age") if inputs else pl.lit(None, pl.Float64)
            if name == "time" and AGE_AT_SCAN in settings.mapped_names():
                age = age.fill_null(pl.col(AGE_AT_SCAN))
            years = age + pl.col(YEARS_TO_SCAN) if name == AGE_AT_SCAN else age - age.min().over(PERSON)
            visits = visits.with_columns(years.alias(name))
    return visits


def rests_on(name: str, settings: CohortSettings) -> set[str]:
    """Every variable that goes into a computed one, however indirectly."""
    sources: dict[str, set[str]] = {}
    for computed, inputs in settings.derivation_order().items():
        sources[computed] = inputs.union(*(sources.get(source, ()) for source in inputs))
    return sources.get(name, set())


def _evaluated(visits: pl.DataFrame, what: str, expression: str, findings: Findings) -> pl.Series | None:
    try:
        return evaluate(visits, expression)
    except ValueError as error:
        cause, _, fix = str(error).rpartition("; ")
        findings.problems.append(Problem(STUDY_FILE, f"in {what}, {cause}", fix))
        return None


def _derived(
    visits: pl.DataFrame, name: str, expression: str, inputs: set[str], findings: Findings
) -> pl.Series | None:
    if (values := _evaluated(visits, f"the derived variable '{name}'", expression, findings)) is None:
        return None
    place = Place(visits.select(*KEYS, pl.lit(STUDY_FILE).alias(FILE)), name, name, findings)
    has_inputs = visits.with_columns(has=pl.all_horizontal(True, pl.col(sorted(inputs)).is_not_null()))["has"]
    place.flag(values, has_inputs & values.is_null(), "the expression gives no value, though its inputs are there")
    values = values.cast(pl.Float64) if values.dtype == pl.Boolean else values
    if name in ("sex", "site"):
        return read_sex(as_text(values), place) if name == "sex" else as_text(values)
    if name in NUMBERS and values.dtype != pl.Float64:
        fix = "make it a number of years, such as years_between(born, seen)"
        findings.problems.append(Problem(STUDY_FILE, f"the derived variable '{name}' is not a number", fix))
        return None
    return as_age(values, place) if name in ("age", AGE_AT_SCAN) else values


def with_time(visits: pl.DataFrame, is_from_age: bool, findings: Findings) -> pl.DataFrame:
    """Count time from each person's first visit, and check that it can order their visits."""
    if visits[PERSON].n_unique() == visits.height:
        return visits.with_columns(time=0.0)
    if not visits["time"].count():
        visits = visits.with_columns(time="age")
    is_single = pl.len().over(PERSON) == 1
    time = pl.when(is_single).then(0.0).otherwise(pl.col("time") - pl.col("time").min().over(PERSON))
    # Rounded, so that 70.1 - 68.1 is 2.
    visits = visits.with_columns(time=time.round(9))
    repeated = visits.filter(~is_single)
    findings.list_rows(repeated.filter(pl.col("time").is_null()), "the visit has no age or time to order it by", "time")
    people = repeated.group_by(PERSON).agg(
        span=pl.col("time").filter(pl.col("age").is_not_null()).max()
        - pl.col("time").filter(pl.col("age").is_not_null()).min(),
        ageing=pl.col("age").max() - pl.col("age").min(),
        is_unordered=pl.col("time").has_nulls() | (pl.col("time").n_unique() < pl.col(OCCASION).len()),
        longest=pl.col("time").max(),
    )
    followed = people.filter(pl.col("span") >= 2)
    if not is_from_age and followed.height >= 3 and (followed["ageing"] == 0).sum() > 0.9 * followed.height:
        cause = "`age` stays the same while `time` passes: it is the age at baseline, or `time` is not in years"
        fix = "map it as `baseline_age` and derive `age: baseline_age + time`, with `time` in years"
        findings.problems.append(Problem(STUDY_FILE, cause, fix))
    elif not is_from_age and (
        (followed.height >= 3 and followed["span"].sum() > 4 * followed["ageing"].sum())
        or (people["longest"] > 110).sum() > people.height / 2
    ):
        cause = "`time` is not in years: it passes much faster than people age"
        findings.problems.append(Problem(STUDY_FILE, cause, "divide it: by 12 for months, by 365.25 for days"))
    unordered = int(people["is_unordered"].sum())
    detail = f"Time orders the visits of {people.height - unordered:,} of the {people.height:,} people with several."
    if unordered:
        detail += (
            " The others have visits with no time or the same time, and there the visit id decides. If `age` is in "
            "whole years or is the age at baseline, map or derive `time` and the age at each visit."
        )
    findings.checks.append(("visits_in_order", unordered <= 0.05 * visits[PERSON].n_unique(), detail))
    return visits


def with_reference(visits: pl.DataFrame, rule: bool | str, findings: Findings) -> pl.DataFrame:
    if isinstance(rule, bool):
        return visits.with_columns(is_reference=rule)
    if (is_met := _evaluated(visits, "`reference`", rule, findings)) is None:
        return visits
    if is_met.dtype == pl.Float64 and is_met.is_in([0.0, 1.0]).all():
        is_met = is_met.cast(pl.Boolean)
    if is_met.dtype != pl.Boolean:
        fix = "compare it with a value, as in `cdr = 0`"
        findings.problems.append(Problem(STUDY_FILE, f"`reference: {rule}` is not a condition", fix))
        return visits
    unknown = is_met.null_count()
    findings.list_rows(visits.filter(is_met.is_null()).drop(FILE), "the reference condition is NULL", "is_reference")
    detail = f"`{rule}` holds at {is_met.sum():,} of {len(is_met):,} visits."
    if unknown:
        detail += f" It is NULL at {unknown:,}, which count as false. Use coalesce() to say what a missing value means."
    findings.checks.append(("reference_condition", bool(is_met.any()) and not unknown, detail))
    return visits.with_columns(is_reference=is_met.fill_null(False))
