"""A commented study file for one cohort, in which `TODO` marks what its files left open."""

import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from cogspan.cohorts.drafting.guesses import Entry, TableDraft, draft_table
from cogspan.cohorts.drafting.survey import survey
from cogspan.cohorts.ids import id_key, part_of
from cogspan.errors import InputError, Problem

TODO = "TODO"
_ID_PATTERNS = (r"^([^_]+_[^_]+_[^_]+)", r"^([^-_]+[-_][^-_]+)", r"^([^-_]+)", r"(\d+)")
_WHOLE_WORDS: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
_PRESET_MODELS = {
    "adnimerge": {"brain": "volumes", "cognitive": "battery"},
    "nacc": {"cognitive": "battery"},
    "ukbiobank": {"brain": "grey_matter", "cognitive": "battery"},
}
_PRESET_REFERENCES = {"adnimerge": "coalesce(diagnosis, '') = 'CN'", "nacc": "diagnosis = 'normal'"}


def draft_study(paths: list[Path], folder: Path, cohort: str) -> str:
    """The text of a study file that will stand in `folder`."""
    surveys, problems = survey(paths, folder)
    if not surveys:
        fix = "name CSV, TSV, Excel, Parquet, SPSS, Stata, SAS or FreeSurfer files, or a folder that holds some"
        raise InputError(*problems or [Problem(paths[0], "there is no table here", fix)])
    # The table with the ages goes first: the others are joined to it.
    tables = sorted(map(draft_table, surveys), key=lambda table: (not _has_age(table), -len(_ids(table))))
    tables = _with_deliveries_joined(tables)
    _settle_ids(tables)
    _settle_visits(tables)
    _settle_names(tables)
    return "\n".join(_lines(cohort, tables, problems)) + "\n"


def _has_age(table: TableDraft) -> bool:
    return "age" in table.columns or "age" in table.derived or _preset(table) in _PRESET_MODELS


def _ids(table: TableDraft) -> pl.Series:
    return pl.Series(dtype=pl.String) if table.ids is None else table.ids


def _preset(table: TableDraft) -> str:
    return table.keys["preset"].value if "preset" in table.keys else ""


def _with_deliveries_joined(tables: list[TableDraft]) -> list[TableDraft]:
    """Files with the same headers, whose names differ only by numbers, become a glob that takes in the next one."""
    groups: dict[tuple[Any, ...], list[TableDraft]] = {}
    for table in tables:
        folder, slash, name = table.survey.path.rpartition("/")
        pattern = folder + slash + re.sub(r"\d[-\d_]*(?=[^.]*\.)", "*", name)
        groups.setdefault((pattern, table.survey.sheet, *table.survey.headers), []).append(table)
    joined = []
    for (pattern, *_), group in groups.items():
        is_only_shape = sum(key[0] == pattern for key in groups) == 1
        ids = [table.ids for table in group if table.ids is not None]
        repeats_people = bool(ids) and pl.concat(some.unique() for some in ids).is_duplicated().mean() > 0.2  # type: ignore[operator]
        if len(group) > 1 and repeats_people and not group[0].has_visits:
            for number, table in enumerate(sorted(group, key=_numbers_in_path), 1):
                table.keys["visit"] = Entry({"value": number}, doubt="each of these files was taken for one visit")
        elif len(group) > 1 and is_only_shape:
            group[0].survey.path, group[0].ids = pattern, pl.concat(ids) if ids else None
            group = group[:1]
        joined += group
    return joined


def _numbers_in_path(table: TableDraft) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", table.survey.path)]


def _keys(ids: pl.Series, pattern: str | None = None) -> set[str]:
    return set(pl.select(id_key(part_of(pl.lit(ids), pattern))).to_series().drop_nulls())


def _settle_ids(tables: list[TableDraft]) -> None:
    """Where a table's ids are not the first table's, look for a part of them that is."""
    if (first := tables[0].ids) is None:
        return
    known = _keys(first)
    for table in tables[1:]:
        if table.ids is None or known & _keys(table.ids) or table.survey.headers == tables[0].survey.headers:
            continue
        count = len(first.unique().head(len(table.ids))) / 2
        pattern = next((p for p in _ID_PATTERNS if len(known & _keys(table.ids, p)) >= count), None)
        entry = table.keys["participant"]
        if pattern:
            entry.value = {"column": entry.value, "pattern": pattern}
            entry.doubt = f"this part of the ids matches those of {tables[0].survey.path}. Check that it is the person"
        else:
            table.is_active = False
            table.doubts.append(
                f"none of its ids is in {tables[0].survey.path}. Mend `participant`, or make it a cohort"
            )


def _settle_visits(tables: list[TableDraft]) -> None:
    if not any(table.has_visits for table in tables if table.is_active):
        return
    for table in (table for table in tables if not table.has_visits):
        for entry in (*table.features.values(), *(e for name, e in table.columns.items() if name.startswith("age"))):
            entry.is_active = False
            entry.doubt = "other tables have visits. Say at which of them this was measured, with `visit`"


def _settle_names(tables: list[TableDraft]) -> None:
    """Columns of one name are merged, so a name is kept to one table unless the tables are alike."""
    owners: dict[str, TableDraft] = {}
    for table in (table for table in tables if table.is_active):
        for name, entry in table.columns.items():
            if entry.is_active and (owner := owners.setdefault(name, table)).survey.headers != table.survey.headers:
                entry.is_active, entry.note = False, f"already taken from {owner.survey.path}"
    for table in tables:
        for name in table.derived.keys() & owners.keys():
            table.derived[name].is_active = False


def _yaml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if not isinstance(value, str) or not value.isprintable():
        return json.dumps(value)
    if "'" in value and "\\" not in value:
        return json.dumps(value, ensure_ascii=False)
    is_plain = re.fullmatch(r"(?:[A-Za-z_/]|\.\./)[\w./-]*(?: [\w./-]+)*", value)
    return (
        value if is_plain and value.lower() not in ("true", "false", "null") else "'" + value.replace("'", "''") + "'"
    )


def _comment(text: str, indent: str) -> list[str]:
    return textwrap.wrap(
        " ".join(text.split()), 120, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ", **_WHOLE_WORDS
    )


def _entries(entries: dict[str, Entry], indent: str) -> Iterator[str]:
    for name, entry in entries.items():
        if entry.doubt:
            yield from _comment(f"{TODO}: {entry.doubt}.".replace("?.", "?"), indent)
        line = f"{_yaml(name)}: {_yaml(entry.value)}"
        start = indent if entry.is_active else f"{indent}# "
        if isinstance(entry.value, list):
            yield from textwrap.wrap(line, 112, initial_indent=start, subsequent_indent=f"{start}  ", **_WHOLE_WORDS)
        else:
            yield start + line + (f"  # {entry.note}" if entry.note else "")


def _section(name: str, entries: dict[str, Entry], indent: str) -> Iterator[str]:
    if entries:
        is_active = any(entry.is_active for entry in entries.values())
        yield f"{indent}{name}:" if is_active else f"{indent}# {name}:"
        yield from _entries(entries, f"{indent}  ")


def _table_lines(table: TableDraft) -> Iterator[str]:
    for doubt in table.doubts:
        yield from _comment(f"{TODO}: {doubt}.", " " * 6)
    lines = [
        f"- path: {_yaml(table.survey.path)}",
        *_entries(table.keys, "  "),
        *_section("columns", table.columns, "  "),
        *_section("features", table.features, "  "),
    ]
    yield from (" " * 6 + ("" if table.is_active else "# ") + line for line in lines)


def _lines(cohort: str, tables: list[TableDraft], unread: list[Problem]) -> Iterator[str]:
    yield f"# Drafted by `cogspan init`. Settle each {TODO}, remove what you do not need, and run `cogspan check`."
    yield from (
        "seed: 0",
        "effort: standard  # search budgets: quick, standard or paper",
        "cohorts:",
        f"  {_yaml(cohort)}:",
    )
    rules = (table.reference or _PRESET_REFERENCES.get(_preset(table)) for table in tables if table.is_active)
    rule = next(filter(None, rules), True)
    doubt = "age models learn from the healthy visits. Check that this picks them: true, or a condition"
    yield from _entries({"reference": Entry(rule, doubt=doubt)}, " " * 4)
    if not any(map(_has_age, tables)):
        yield f"    # {TODO}: no header looks like an age. Map a column to `age`, or derive it."
    yield "    tables:"
    for table in tables:
        yield from _table_lines(table)
    for problem in unread:
        yield from _comment(f"{TODO}: left out {problem.describe(with_example=False)}", " " * 6)
    active = [table for table in tables if table.is_active]
    yield from _section("derived", {name: entry for t in active for name, entry in t.derived.items()}, " " * 4)
    yield from _section("models", _models(active), "")


def _models(tables: list[TableDraft]) -> dict[str, Entry]:
    mapped = {name for t in tables for name, entry in (*t.columns.items(), *t.derived.items()) if entry.is_active}
    sets = dict.fromkeys(name for table in tables for name, entry in table.features.items() if entry.is_active)
    brain = [name for name in sets if any(name in table.brain_sets for table in tables)]
    models = {}
    if brain:
        adjust = [name for name in ("sex", "site", "icv") if name in mapped]
        model = {"kind": "brain", "features": brain} | ({"adjust": adjust} if adjust else {})
        models["brain_age"] = Entry(model, "age" in mapped)
    others = [name for name in sets if name not in brain] or ["battery"]
    doubt = "for cognitive age, name feature sets that hold raw test scores, and none that are normed for age"
    models["cognitive_age"] = Entry({"kind": "cognitive", "features": others}, False, doubt)
    for table in tables:
        for kind, features in _PRESET_MODELS.get(_preset(table), {}).items():
            models[f"{kind}_age"] = Entry({"kind": kind, "features": [features]})
    return models
