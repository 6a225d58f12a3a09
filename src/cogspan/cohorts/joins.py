"""Tables joined by participant and visit, never by position."""

from dataclasses import dataclass

import polars as pl

from cogspan.cohorts.keys import whereabouts
from cogspan.errors import Problem
from cogspan.readers.findings import FILE, KEYS, OCCASION, PERSON, Findings
from cogspan.readers.headers import WHEN, Slot
from cogspan.readers.rows import Rows
from cogspan.readers.sheet import LINE, columns_of

_TOLERANCE = 1e-6
"""Two copies of a number that were rounded differently still agree."""
_DISPUTE = "rows for the same visit disagree on this value"


def is_scans(rows: Rows) -> bool:
    return bool(rows.table.visit and rows.table.visit.nearest)


def drop_empty_waves(rows: Rows, findings: Findings) -> None:
    """A wide table has cells for every wave, but a person has only the visits at which something was measured."""
    if not (rows.table.visit and rows.table.visit.waves):
        return
    per_wave = [slot.column for slot in rows.slots if rows.requests[slot].is_per_wave]
    attended = rows.cells.filter(pl.any_horizontal(pl.lit(False), pl.col(per_wave).is_not_null()))
    absent = whereabouts(rows.cells).join(attended.select(PERSON), PERSON, "anti").drop(OCCASION)
    findings.list_rows(absent, "the participant has no value at any wave")
    rows.cells = attended


def collapse(
    cells: pl.DataFrame, keys: list[str], names: dict[str, str], findings: Findings
) -> tuple[pl.DataFrame, set[str]]:
    """One row per key, and the columns that were in dispute for many keys.

    Blanks give way to values. Values that disagree are listed and lost.
    """
    cells = cells.select(*dict.fromkeys([*KEYS, *keys, FILE, *names]))
    is_repeated = cells.select(keys).is_duplicated()
    if not is_repeated.any():
        return cells, set()
    repeated = cells.filter(is_repeated)
    repeated = repeated.with_columns(repeated.select(pl.struct(keys).rank("dense").alias("group") - 1))
    groups = repeated.group_by("group")
    lowest, highest = groups.min().sort("group"), groups.max().sort("group")
    where = repeated.select(*KEYS, FILE)
    settled, often_disputed = [], set()
    for column, name in names.items():
        low, high = lowest[column], highest[column]
        if not (is_disputed := low != high).any():
            continue
        if low.dtype == pl.Float64:
            is_disputed = (high - low) > _TOLERANCE * high.abs()
        is_listed = is_disputed.gather(repeated["group"]) & repeated[column].is_not_null()
        findings.list_rows(where.filter(is_listed), _DISPUTE, name, repeated[column].filter(is_listed))
        settled.append(low.set(is_disputed.fill_null(False), None))
        if is_disputed.sum() >= max(5, 0.3 * (cells.height - repeated.height + lowest.height)):
            often_disputed.add(name)
    return pl.concat([cells.filter(~is_repeated), lowest.with_columns(settled).drop("group")]), often_disputed


def collapse_table(rows: Rows, findings: Findings) -> None:
    names = {slot.column: rows.requests[slot].spelling for slot in rows.slots}
    keys = [PERSON, WHEN.column] if is_scans(rows) else KEYS
    rows.cells, often_disputed = collapse(rows.cells, keys, names, findings)
    if often_disputed:
        cause = f"many participants have several rows that disagree on '{min(often_disputed)}'"
        if rows.table.has_visits:
            fix = "check that `participant` and `visit` tell the rows apart, or choose among them with `where`"
        else:
            fix = "say which visit each row is with `visit`, such as `visit: {order_by: COLUMN}`"
        findings.problems.append(Problem(rows.table.path, cause, fix))


def all_visits(tables: list[Rows]) -> pl.DataFrame:
    """The keys of every visit that any table has. Without visits, each participant has the one visit `1`."""
    tables = [rows for rows in tables if not is_scans(rows)]
    keys = [rows.cells.select(KEYS) for rows in tables if rows.table.has_visits]
    keys = keys or [rows.cells.select(PERSON, pl.lit("1").alias(OCCASION)) for rows in tables]
    return pl.concat(keys).unique()


@dataclass
class Aligned:
    """A table with a row for each of the cohort's visits, in their order. `FILE` is null where it had none."""

    rows: Rows
    cells: pl.DataFrame


def align(rows: Rows, visits: pl.DataFrame) -> Aligned:
    keys = KEYS if rows.table.has_visits else [PERSON]
    found = visits.select(keys).join(rows.cells.select(keys).with_row_index(LINE), keys, "left", maintain_order="left")
    cells = rows.cells.drop(KEYS)
    if not found[LINE].equals(pl.int_range(cells.height, eager=True)):
        cells = cells.rechunk().select(pl.all().gather(found[LINE]))
    return Aligned(rows, cells.hstack(visits.select(KEYS)))


def list_unmatched(tables: list[Aligned], findings: Findings) -> None:
    """List each row that has no partner in another table, unless other tables give it the same columns."""
    has_row = [table.cells[FILE].is_not_null() for table in tables]
    contents = [set(table.rows.slots) for table in tables]
    files = pl.select(pl.coalesce(table.cells[FILE] for table in tables)).to_series()
    where = columns_of(tables[0].cells, KEYS).with_columns(files)
    for at, table in enumerate(tables):
        settings = table.rows.table
        if not settings.has_visits:
            strangers = columns_of(table.rows.cells, [PERSON, FILE]).join(where, PERSON, "anti")
            findings.list_rows(strangers, "the participant has no visit in any other table")
        holders = {tuple(other for other, content in enumerate(contents) if slot in content) for slot in contents[at]}
        is_supplied = [pl.any_horizontal(has_row[other] for other in group) for group in holders or [(at,)]]
        is_unmatched = pl.select(~pl.all_horizontal(is_supplied)).to_series()
        # A table for one visit is not expected to hold the others.
        if settings.visit and (settings.visit.value or settings.visit.waves):
            is_unmatched &= where[OCCASION].is_in(table.rows.cells[OCCASION].unique().to_list())
        findings.list_rows(where.filter(is_unmatched), f"the visit has no matching row in {settings.path}")
        partners = [other for other, content in enumerate(contents) if other != at and not content & contents[at]]
        is_joined = any((has_row[at] & has_row[other]).any() for other in partners)
        if partners and not is_joined and table.rows.cells.height and not is_scans(table.rows):
            _refuse_strangers(table.rows, tables[partners[0]].rows, findings)


def _refuse_strangers(rows: Rows, other: Rows, findings: Findings) -> None:
    if other.cells.is_empty() or any(problem.file == other.table.path for problem in findings.problems):
        return
    key, what = PERSON, "participant"
    if rows.cells[PERSON].is_in(other.cells[PERSON].implode()).any():
        key, what = OCCASION, "visit"
    cause = f"none of its rows matches a row of {other.table.path}: the {what} ids differ"
    fix = f"take the shared part of the ids with `{what}: {{column: …, pattern: …}}`"
    example = f"'{rows.cells[key].min()!s}' against '{other.cells[key].min()!s}'"
    findings.problems.append(Problem(rows.table.path, cause, fix, example=example))


def merge(tables: list[Aligned], findings: Findings) -> dict[Slot, pl.Series]:
    """Every variable and feature, by visit, under the name that results give it."""
    holders: dict[Slot, list[Aligned]] = {}
    for table in tables:
        for slot in table.rows.slots:
            holders.setdefault(slot, []).append(table)
    names = {slot: min(table.rows.requests[slot].spelling for table in held) for slot, held in holders.items()}
    merged = {slot: held[0].cells[slot.column] for slot, held in holders.items() if len(held) == 1}
    if shared := {slot.column: names[slot] for slot in holders if slot not in merged}:
        parts = [t.cells.select(*KEYS, FILE, *(column for column in shared if column in t.cells)) for t in tables]
        stacked = pl.concat([part.filter(pl.col(FILE).is_not_null()) for part in parts], how="diagonal")
        cells, often_disputed = collapse(stacked, KEYS, shared, findings)
        cells = tables[0].cells.select(KEYS).join(cells, KEYS, "left", maintain_order="left")
        merged |= {slot: cells[slot.column] for slot in holders if slot not in merged}
        if slot := next((slot for slot in holders if names[slot] in often_disputed), None):  # type: ignore[assignment]
            first, second = (table.rows.table.path for table in holders[slot][:2])
            fix = "map it from one table only, or under two names: an age at scan as `age_at_scan`"
            findings.problems.append(
                Problem(second, f"it disagrees with {first} on '{names[slot]}' at many visits", fix)
            )
    return {slot: values.alias(names[slot]) for slot, values in merged.items()}
