"""Each table's cells as typed and plausible values."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl

from cogspan.cohorts import deliveries, plausibility
from cogspan.cohorts.keys import whereabouts
from cogspan.cohorts.settings import AGE_AT_SCAN
from cogspan.errors import Problem
from cogspan.readers.findings import FILE, KEYS, PERSON, Findings, Place
from cogspan.readers.headers import WHEN, Request, Slot
from cogspan.readers.rows import LABEL, VOID, Rows
from cogspan.readers.settings import ValueSettings
from cogspan.readers.sheet import LINE, columns_of, tidy
from cogspan.readers.spellings import level_key
from cogspan.readers.values import read_feature, read_variable

AGES = (Slot("variable", "age"), Slot("variable", AGE_AT_SCAN))
_TIME = Slot("variable", "time")


def read_values(tables: list[Rows], findings: Findings) -> None:
    """Replace every table's cells by values. Units are compared first: a small file in mm³ is not a set of typos."""
    for rows in tables:
        deliveries.check_columns(rows, findings)
        _type_cells(rows, findings)
    _agree_on_types(tables, findings)
    known_problems = len(findings.problems)
    deliveries.check_units([_measures(rows) for rows in tables], findings)
    if len(findings.problems) == known_problems:
        for rows in tables:
            _drop_impossible(rows, findings)


def _sources(rows: Rows, slot: Slot) -> list[ValueSettings]:
    if slot.role == "variable":
        return [rows.table.columns[slot.name]]
    twin = rows.requests[slot].twin
    return [rows.table.features[slot.feature_set], *([rows.table.columns[twin]] if twin else [])]


def _type_cells(rows: Rows, findings: Findings) -> None:
    for name, source in rows.table.columns.items():
        if source.value is not None:
            slot = Slot("variable", name)
            rows.requests[slot] = Request(name, name)
            rows.cells = rows.cells.with_columns(pl.lit(source.value).alias(slot.column))
    slots, where = rows.slots, whereabouts(rows.cells)
    cells = rows.cells.to_dict()
    rows.cells = rows.cells.select(c for c in (*KEYS, FILE, LINE, WHEN.column) if c in cells)
    typed = []
    for slot in slots:
        place = Place(where, rows.requests[slot].spelling, rows.requests[slot].header, findings)
        values = cells.pop(slot.column)
        if (reasons := cells.get(VOID + slot.column)) is not None:
            for reason in reasons.drop_nulls().unique():
                values = place.leave_out(values, reasons == reason, reason)
        if slot.role == "variable":
            labels, source = cells.get(LABEL + slot.column), rows.table.columns[slot.name]
            values = read_variable(values, labels, source, rows.table.missing, place)
        else:
            values = read_feature(values, _sources(rows, slot), rows.table.missing, place)
        if slot in AGES and values.dtype == pl.Float64:
            values = plausibility.as_age(values, place)
        typed.append(values.alias(slot.column))
    rows.cells = rows.cells.hstack(typed)


def _agree_on_types(tables: list[Rows], findings: Findings) -> None:
    """A variable has one type in all tables, and each of its levels one spelling."""
    for slot in sorted({slot for rows in tables for slot in rows.slots if slot.role == "variable"}):
        holders = [rows for rows in tables if slot.column in rows.cells]
        filled = [rows for rows in holders if rows.cells[slot.column].count()] or holders[:1]
        dtype = filled[0].cells[slot.column].dtype
        if other := next((rows for rows in filled if rows.cells[slot.column].dtype != dtype), None):
            cause = f"'{slot.name}' has another type here than in {filled[0].table.path}"
            findings.problems.append(Problem(other.table.path, cause, "give it the same `type` in both"))
            continue
        values = pl.col(slot.column).cast(dtype)
        if dtype == pl.String:
            levels = pl.concat(rows.cells[slot.column] for rows in filled).drop_nulls().unique()
            values = values.replace(_one_spelling(levels.to_list()))
        for rows in holders:
            if dtype == pl.String or rows.cells[slot.column].dtype != dtype:
                rows.cells = rows.cells.with_columns(values)


def _one_spelling(levels: list[str]) -> dict[str, str]:
    """Of `Control`, `control` and `CONTROL`, the first. The choice does not rest on how many rows have each."""
    tidied = {level: tidy(level) for level in levels}
    tidied = {level: level_key(t) if "." in t and t.replace(".", "", 1).isdigit() else t for level, t in tidied.items()}
    chosen: dict[str, str] = {}
    for level in sorted(tidied.values(), key=lambda level: (-len(level), level.isupper() or level.islower(), level)):
        chosen.setdefault(level_key(level), level)
    return {level: chosen[level_key(spelling)] for level, spelling in tidied.items()}


def _unvouched(rows: Rows) -> list[Slot]:
    """The numbers for which no closed range and no levels vouch."""
    schema = rows.cells.schema
    return [
        slot
        for slot in rows.slots
        if schema[slot.column] == pl.Float64
        and not any((s.range and None not in s.range) or getattr(s, "levels", None) for s in _sources(rows, slot))
    ]


def _measures(rows: Rows) -> deliveries.Measures:
    slots = [slot for slot in _unvouched(rows) if slot != _TIME]
    return deliveries.Measures(
        columns_of(rows.cells, (FILE, PERSON, *(slot.column for slot in slots))),
        {slot.column: rows.requests[slot].spelling for slot in slots},
        {slot.column for slot in slots if slot.role == "feature" or slot in AGES},
    )


def _drop_impossible(rows: Rows, findings: Findings) -> None:
    where = whereabouts(rows.cells)
    keys = rows.cells.select(column for column in (*KEYS, WHEN.column) if column in rows.cells)
    occasions = keys.select(pl.struct(pl.all()).rank("dense")).to_series() if keys.is_duplicated().any() else None

    def judged(slot: Slot) -> tuple[pl.Series, plausibility.Verdict]:
        values, divided_by = rows.cells[slot.column], _sources(rows, slot)[0].divide_by
        typed = values if divided_by == 1 else (values * divided_by).round_sig_figs(12)
        if occasions is None:
            return typed, plausibility.judge(typed.to_numpy())
        # A repeated row must change nothing.
        is_distinct = pl.DataFrame([occasions, values]).to_struct().is_first_distinct()
        return typed, plausibility.judge(typed.filter(is_distinct).to_numpy())

    slots, changed = [slot for slot in _unvouched(rows) if slot not in AGES], []
    with ThreadPoolExecutor(pl.thread_pool_size()) as threads:
        for slot, (typed, verdict) in zip(slots, threads.map(judged, slots), strict=True):
            values, request = rows.cells[slot.column], rows.requests[slot]
            place = Place(where, request.spelling, request.header, findings)
            if (kept := plausibility.without_impossible(values, typed, verdict, place)) is not values:
                changed.append(kept)
    rows.cells = rows.cells.with_columns(changed)
