"""Whose each row is, and which visit."""

from collections.abc import Collection

import polars as pl

from cogspan.cohorts.ids import id_key, part_of, tidy_id
from cogspan.cohorts.settings import ORDERING_VALUE, STUDY_FILE
from cogspan.errors import Problem
from cogspan.expressions import evaluate
from cogspan.readers.findings import FILE, KEYS, OCCASION, PERSON, Findings, Place
from cogspan.readers.freesurfer import is_id_header
from cogspan.readers.headers import PARTICIPANT, VISIT, WHEN, Slot
from cogspan.readers.rows import Rows
from cogspan.readers.settings import ColumnSettings, IdSettings
from cogspan.readers.sheet import LINE, columns_of, fold
from cogspan.readers.spellings import as_text, parse_numbers
from cogspan.readers.values import read_dates, read_variable, without_blanks, without_codes

_SUMMARY = r"(?i)^(?:(?:grand )?totals?|mean|average|median|stdev|count|n ?= ?\d+):?$"
_SUMMARY_OR_INITIALS = r"(?i)^(?:sum|sd|std|min|max):?$"
_ROUNDED = r"^\d(?:[.,]\d+)?[eE]\+\d+$"


def place_of(rows: Rows, slot: Slot, findings: Findings) -> Place:
    request = rows.requests.get(slot)
    header, spelling = (request.header, request.spelling) if request else (rows.table.path, slot.name)
    return Place(whereabouts(rows.cells), spelling, header, findings)


def whereabouts(cells: pl.DataFrame) -> pl.DataFrame:
    return columns_of(cells, (*KEYS, FILE, LINE))


def identify(rows: Rows, withdrawn: Collection[str], findings: Findings) -> set[str]:
    """Give the rows their keys, and drop those that are nobody's or withdrawn. Returns the withdrawn that it met."""
    typed = without_blanks(as_text(rows.cells[PARTICIPANT.column]))
    request = rows.requests.get(PARTICIPANT)
    if request and is_id_header(request.header) and not rows.table.participant.pattern:
        # FreeSurfer writes each subject as it was named on the command line, which is often a path.
        typed = typed.str.replace(r"^(?:.*/)?([^/]+)/stats/[^/]+$|^.*/([^/]+)/?$", "${1}${2}")
    ids = _ids(typed, rows.table.participant)
    keys = _keys(ids)
    whole_keys = _keys(typed) if rows.table.participant.pattern else keys
    is_withdrawn = keys.fill_null(whole_keys).is_in(list(withdrawn)).fill_null(False)
    if (is_misnamed := whole_keys.is_in(list(withdrawn)) & ~is_withdrawn).any():
        cause = f"`withdrawn` spells an id as {rows.table.path} does, before its `pattern` is applied"
        example = f"'{typed.filter(is_misnamed)[0]}' for '{ids.filter(is_misnamed)[0]}'"
        findings.problems.append(Problem(STUDY_FILE, cause, "write it as the results' participant_id", None, example))
    rows.cells = rows.cells.with_columns(
        ids.alias(PARTICIPANT.column), keys.alias(PERSON), pl.lit(None, pl.String).alias(OCCASION), typed=typed
    )
    _keep(rows, ~is_withdrawn)
    _drop_furniture(rows, findings)
    _require(rows, PARTICIPANT, rows.cells["typed"], rows.table.participant, findings)
    if VISIT.column in rows.cells:
        visit = rows.table.visit or IdSettings()
        typed = without_blanks(as_text(rows.cells[VISIT.column]))
        rows.cells = rows.cells.with_columns(_ids(typed, visit).alias(VISIT.column), typed=typed)
        rows.cells = rows.cells.with_columns(id_key(pl.col(VISIT.column)).alias(OCCASION))
    rows.ids = rows.cells.select(name for name in (*KEYS, PARTICIPANT.column, VISIT.column) if name in rows.cells)
    _apply_where(rows, findings)
    if VISIT.column in rows.cells:
        _require(rows, VISIT, rows.cells["typed"], visit, findings)
    if WHEN.column in rows.cells:
        _read_when(rows, findings)
    _refuse_unsafe_ids(rows, findings)
    if rows.cells.is_empty() and not is_withdrawn.any() and not rows.table.where:
        findings.problems.append(Problem(rows.table.path, "the table is empty: no row has its ids", "export it again"))
    return set(keys.fill_null(whole_keys).filter(is_withdrawn))


def _keys(ids: pl.Series) -> pl.Series:
    return ids if _are_plain_numbers(ids) else pl.select(id_key(pl.lit(ids))).to_series()


def _are_plain_numbers(ids: pl.Series) -> bool:
    """A biobank's half a million ids need no tidying."""
    return ids.str.contains(r"^[1-9][0-9]*$").all()


def _ids(typed: pl.Series, source: IdSettings) -> pl.Series:
    if source.pattern is None and _are_plain_numbers(typed):
        return typed
    return pl.select(tidy_id(part_of(tidy_id(pl.lit(typed)), source.pattern))).to_series().replace("", None)


def _keep(rows: Rows, wanted: pl.Series) -> None:
    if not (wanted := wanted.fill_null(False)).all():
        rows.cells = rows.cells.filter(wanted)


def _drop_furniture(rows: Rows, findings: Findings) -> None:
    """Empty rows, repeats of the header, notes and totals are no one's."""
    typed = rows.cells["typed"]
    is_furniture = pl.repeat(False, len(typed), eager=True)
    if (is_unlikely := (typed.is_null() | typed.str.contains(r"\s|^#")).fill_null(True)).any():
        unlikely = rows.cells.filter(is_unlikely)
        slots = [*rows.slots, *(slot for slot in (VISIT, WHEN) if slot in rows.requests)]
        blanks = [without_blanks(unlikely[slot.column]).is_null() for slot in slots]
        is_bare = pl.DataFrame([unlikely["typed"].is_null(), *blanks]).select(
            pl.all_horizontal(pl.exclude("typed")) if blanks else "typed"
        )
        is_furniture = is_furniture.scatter(is_unlikely.arg_true(), is_bare.to_series())
        notes = rows.cells.filter(is_furniture & typed.is_not_null()).select(FILE)
        findings.list_rows(notes, "a row holds a note, or an id and nothing else")
    if PARTICIPANT in rows.requests:
        is_summary = typed.str.contains(_SUMMARY).fill_null(False)
        if is_summary.any():
            is_summary |= typed.str.contains(_SUMMARY_OR_INITIALS).fill_null(False)
        findings.list_rows(columns_of(rows.cells, [FILE]).filter(is_summary), "a row holds a total or another summary")
        is_header = typed.str.strip_chars("\ufeff").str.to_lowercase() == rows.requests[PARTICIPANT].header.lower()
        is_furniture |= is_summary | is_header.fill_null(False)
    _keep(rows, ~is_furniture)


def _require(rows: Rows, slot: Slot, typed: pl.Series, source: IdSettings, findings: Findings) -> None:
    """List and drop the rows that lack this id."""
    place, is_lacking = place_of(rows, slot, findings), rows.cells[slot.column].is_null()
    if is_lacking.all():
        cause = f"the pattern '{source.pattern}' matches no {slot.name} id in '{place.header}'"
        place.refuse(typed, typed.is_not_null(), cause, "write it to fit the ids")
    place.flag(typed, is_lacking & typed.is_not_null(), f"the {slot.name} id does not match the pattern")
    # With no id to tell such rows apart, their line does.
    nameless = place.rows.filter(is_lacking & typed.is_null())
    lines = "line " + nameless[LINE].replace(0, None).cast(pl.String) if slot == PARTICIPANT else None
    findings.list_rows(nameless, f"the row has no {slot.name} id", values=lines)
    _keep(rows, ~is_lacking)


def _apply_where(rows: Rows, findings: Findings) -> None:
    if not (condition := rows.table.where):
        return
    slots = [slot for slot in rows.requests if slot.role == "where"]
    named = [
        read_variable(
            rows.cells[slot.column], None, ColumnSettings(column=slot.name), [], place_of(rows, slot, findings)
        )
        for slot in slots
    ]
    columns = [values.alias(slot.name) for slot, values in zip(slots, named, strict=True)]
    try:
        is_met = evaluate(pl.DataFrame(columns or [rows.cells[LINE]]), condition)
        if is_met.dtype != pl.Boolean:
            raise ValueError(f"`{condition}` is not a condition; compare it with a value")
        if len(is_met) and not is_met.any():
            raise ValueError(f"no row meets `{condition}`; check its spelling against the file")
    except ValueError as error:
        cause, _, fix = str(error).rpartition("; ")
        findings.problems.append(Problem(rows.table.path, cause, fix))
        return
    findings.list_rows(whereabouts(rows.cells).filter(~is_met), "the row does not meet the table's `where`")
    findings.list_rows(whereabouts(rows.cells).filter(is_met.is_null()), "the table's `where` is NULL for the row")
    _keep(rows, is_met)


def _read_when(rows: Rows, findings: Findings) -> None:
    """The number or date that places a row among its person's visits."""
    place, visit = place_of(rows, WHEN, findings), rows.table.visit
    # What the study file says of the same column as a variable holds here too.
    twins = (s for s in rows.table.columns.values() if not s.pattern and fold(s.column or "") == fold(place.header))
    source = next(twins, ColumnSettings(column=place.header))
    cells = without_codes(without_blanks(rows.cells[WHEN.column]), [*rows.table.missing, *source.missing], place)
    date_format = (visit and visit.date_format) or source.date_format
    is_text = not source.levels and 2 * parse_numbers(cells).count() < cells.count()
    if date_format or source.type == "date" or is_text:
        when = read_dates(cells, date_format, place)
    else:
        # Tables with `order_by` join by the number as it is written. A scan is compared with years.
        divide_by = source.divide_by if visit and visit.nearest else 1
        levels = {code: to for code, to in (source.levels or {}).items() if not isinstance(to, str)}
        as_number = source.model_copy(update={"type": "number", "divide_by": divide_by, "levels": levels})
        when = read_variable(cells, None, as_number, [], place)
    findings.list_rows(place.rows.filter(when.is_null()), "the row cannot be placed among the visits", place.variable)
    rows.cells = rows.cells.with_columns(when.alias(WHEN.column))
    _keep(rows, when.is_not_null())


def _refuse_unsafe_ids(rows: Rows, findings: Findings) -> None:
    place, ids = place_of(rows, PARTICIPANT, findings), rows.cells[PARTICIPANT.column]
    cause = f"the ids in '{place.header}' were saved in scientific notation, which can lose digits"
    place.refuse(ids, ids.str.contains(_ROUNDED), cause, "export the column as text")
    digits = pl.DataFrame([rows.cells[FILE], rows.cells[PERSON], ids.str.len_chars().alias("length")])
    if digits["length"].n_unique() > 1:
        is_unlike = digits.select(pl.col("length") > pl.col("length").min().over(FILE, PERSON)).to_series()
        cause = f"'{place.header}' has ids that differ only by leading zeros or a prefix, and may be one person or two"
        place.refuse(ids, is_unlike, cause, "spell each person's id one way, and give two people clearly different ids")


def number_visits(tables: list[Rows], findings: Findings) -> pl.DataFrame | None:
    """Number the visits of the tables that have `order_by`. They share one numbering, so that they join by value."""
    ordered = [rows for rows in tables if rows.table.visit and rows.table.visit.order_by]
    if not ordered:
        return None
    if len({rows.cells[WHEN.column].dtype for rows in ordered}) > 1:
        cause = "one table's `order_by` holds dates and another's numbers, so their visits cannot be joined"
        findings.problems.append(Problem(ordered[-1].table.path, cause, "order both by the same measure"))
        return None
    numbers = pl.concat(rows.cells.select(PERSON, WHEN.column) for rows in ordered).unique()
    numbers = numbers.with_columns(pl.col(WHEN.column).rank("dense").over(PERSON).cast(pl.String).alias(OCCASION))
    for rows in ordered:
        visits = rows.cells.select(PERSON, WHEN.column).join(
            numbers, [PERSON, WHEN.column], "left", maintain_order="left"
        )
        rows.cells = rows.cells.with_columns(visits[OCCASION])
    return numbers.select(*KEYS, as_text(numbers[WHEN.column]).alias(ORDERING_VALUE))


def spellings(tables: list[Rows], slot: Slot, key: str, name: str) -> pl.DataFrame:
    """The one spelling that results give each id: the fullest (`007`, not `7`), and then the first table's."""
    typed = [
        rows.ids.select(key, pl.col(slot.column).alias(name), table=order)
        for order, rows in enumerate(tables)
        if slot.column in rows.ids
    ]
    every = pl.concat(typed) if typed else pl.DataFrame({key: "1", name: "1", "table": 0})
    if (every[key] == every[name]).all():
        return every.select(key).unique().with_columns(pl.col(key).alias(name))
    every = every.unique().sort(pl.col(name).str.len_chars(), "table", name, descending=[True, False, False])
    return every.unique(key, keep="first").drop("table")
