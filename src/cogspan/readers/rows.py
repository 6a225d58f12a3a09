"""A table's files as one frame of cells, with a column for each thing that the study file asks of them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import polars as pl

from cogspan.errors import InputError, Problem, suggestion
from cogspan.readers import freesurfer, voids
from cogspan.readers.findings import FILE
from cogspan.readers.formats import open_sheet, reading
from cogspan.readers.headers import PARTICIPANT, VISIT, Plan, Request, Slot, plan_for, recognise
from cogspan.readers.paths import File, find_files
from cogspan.readers.settings import WAVE, TableSettings
from cogspan.readers.sheet import LINE, Sheet, columns_of, fold
from cogspan.readers.spellings import as_text, level_key, parse_numbers, plain, with_decimal_points

VOID, LABEL = "void:", "label:"
"""Prefixes of the columns that say, beside a slot's own, why a cell is no value and what its code means."""


@dataclass
class Rows:
    table: TableSettings
    cells: pl.DataFrame
    """`FILE`, `LINE`, and a column per slot. A wide table has a row per wave."""
    requests: dict[Slot, Request] = field(default_factory=dict)
    files_by_content: dict[frozenset[Slot], list[str]] = field(default_factory=dict)
    ids: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The ids as typed and their keys, including those of rows that were then left out."""

    @property
    def slots(self) -> list[Slot]:
        """The variables and features that are there."""
        wanted = (slot for slot in self.requests if slot.role in ("variable", "feature"))
        present = set(self.cells.columns)
        return sorted(slot for slot in wanted if slot.column in present)


def load_rows(table: TableSettings, folder: Path, withdrawn: Collection[str], problems: list[Problem]) -> Rows | None:
    """Whatever of the table can be read, adding to `problems` what cannot."""
    if not (files := find_files(table, folder, withdrawn)):
        cause = "no file matches this path" if set(table.path) & set("*?[{") else "there is no such file"
        problems.append(Problem(table.path, cause, _fix_for_path(folder / table.path)))
        return None
    if unclear := next((file for file in files if file.is_ambiguous), None):
        fix = "spell out more of the path, or take the whole of it as {participant} and split that with `pattern`"
        problems.append(Problem(table.path, "a file's name can be split into ids in two ways", fix, None, unclear.name))
        return None
    rows = Rows(table, pl.DataFrame())
    plans: dict[tuple[str, ...], Plan] = {}
    parts, is_whole = [], True
    for batch in _batches(files):
        try:
            with reading(batch[0].name):
                sheet = _open(table, batch)
                if (headers := tuple(sheet.headers)) not in plans:
                    plans[headers] = plan_for(table, headers)
                parts += _cells(table, batch, sheet, plans[headers])
        except InputError as error:
            problems += error.problems
            is_whole = False
            continue
        rows.files_by_content.setdefault(plans[headers].found, []).extend(file.name for file in batch)
    if not parts:
        return None
    for plan in plans.values():
        for slot, request in plan.requests.items():
            if slot not in rows.requests or request.spelling < rows.requests[slot].spelling:
                rows.requests[slot] = request
    rows.cells = _stacked(parts)
    if is_whole:
        headers_seen = {header for plan in plans.values() for header in plan.headers if header}
        problems += _absent(rows, files[0].name if len(files) == 1 else table.path, headers_seen)
    return rows


def _fix_for_path(path: Path) -> str:
    try:
        if beside := [other.name for other in path.parent.iterdir() if other.suffix == path.suffix][:1000]:
            hint = suggestion(path.name, beside)
            if hint.endswith("meant"):
                return f"give its path relative to the study file, or {hint}"
    except (OSError, ValueError):
        pass
    return "put the file there, or give its path relative to the study file"


def _batches(files: list[File]) -> Iterator[list[File]]:
    """Each file alone, but for FreeSurfer's per-person files: all those of one name make one table."""
    per_person: dict[str, list[File]] = {}
    for file in files:
        if file.path.suffix.lower() == ".stats":
            per_person.setdefault(file.path.name, []).append(file)
        else:
            yield [file]
    yield from per_person.values()


def _open(table: TableSettings, batch: list[File]) -> Sheet:
    if batch[0].path.suffix.lower() != ".stats":
        return freesurfer.in_usual_shape(open_sheet(batch[0], table, partial(recognise, table)))
    if batch[0].participant is None:
        fix = "take the id from its folder: `path: 'freesurfer/{participant}/stats/aseg.stats'`"
        raise InputError(Problem(table.path, "nothing says whose each `.stats` file is", fix))
    return freesurfer.open_stats(batch)


def _cells(table: TableSettings, batch: list[File], sheet: Sheet, plan: Plan) -> list[pl.DataFrame]:
    """A frame for each wave."""
    name, found = batch[0].name, plan.found
    if lacking := [slot for slot in plan.requests if slot.role in ("id", "where") and slot not in found]:
        lacking += [slot for slot, ask in plan.requests.items() if ask.is_required and slot not in {*found, *lacking}]
        raise InputError(*(_no_column(name, plan.requests[slot], set(plan.headers) - {""}) for slot in lacking[:10]))
    uses = [(slot, at) for slots in plan.positions.values() for slot, positions in slots.items() for at in positions]
    values = {at for slot, at in uses if slot not in (PARTICIPANT, VISIT)}
    texts = {at for slot, at in uses if slot in (PARTICIPANT, VISIT) or _is_declared_text(table, slot)}
    numeric = values - texts - {at for slot, at in uses if _may_be_codes(table, slot)}
    wanted = {at for _, at in uses} | {other for at in values for other in voids.witnesses(plan.headers, at)}
    cells = sheet.read(sorted(wanted or {0}), () if table.decimal == "," else numeric)
    if sheet.is_text and _needs_rereading(columns_of(cells, map(str, values - texts))):
        cells = sheet.read(sorted(wanted), ())
    if cells.is_empty():
        raise InputError(Problem(name, "the table is empty: it has a header but no rows", "export it again with rows"))
    cells = pl.DataFrame([column if column.name == LINE else plain(column) for column in cells.iter_columns()])
    respelled = {str(at): plan.headers[at] for at in sorted(values - texts)}
    cells = with_decimal_points(cells, respelled, table.decimal, is_text=sheet.is_text, file=name)
    reasons = {at: voids.why_void(cells, sheet, plan, at) for at in values}

    def from_path(column: str, per_file: list[str | None]) -> pl.Expr:
        return pl.lit(per_file[0] if len(batch) == 1 else pl.Series(per_file), pl.String).alias(column)

    frames = []
    for wave, slots in plan.positions.items():
        columns = [cells[LINE]]
        for slot, positions in slots.items():
            at = positions[0]
            if len(positions) > 1:
                columns.append(_merged(cells, positions, reasons, plan.headers[at], name).alias(slot.column))
                continue
            columns.append(cells[str(at)].alias(slot.column))
            if (reason := reasons.get(at)) is not None:
                columns.append(reason.alias(VOID + slot.column))
            if slot.role == "variable" and sheet.labels.get(at):
                columns.append(_labels(cells[str(at)], sheet.labels[at]).alias(LABEL + slot.column))
        keys = [from_path(FILE, [file.name for file in batch])]
        if PARTICIPANT not in slots:
            keys.append(from_path(PARTICIPANT.column, [file.participant for file in batch]))
        if table.visit and (table.visit.value or table.visit.waves):
            visit = table.visit.value or (table.visit.waves or {})[str(wave)]
            keys.append(pl.lit(visit).alias(VISIT.column))
        elif WAVE in table.path and VISIT not in slots:
            keys.append(from_path(VISIT.column, [file.visit for file in batch]))
        frames.append(pl.DataFrame(columns).with_columns(keys))
    return frames


def _is_declared_text(table: TableSettings, slot: Slot) -> bool:
    source = table.columns[slot.name] if slot.role == "variable" else None
    return source is not None and (source.type == "date" or source.pattern is not None)


def _may_be_codes(table: TableSettings, slot: Slot) -> bool:
    """Codes keep their spelling: site `01` is not the number 1."""
    return slot.role == "variable" and (slot.name == "site" or table.columns[slot.name].type == "categorical")


def _needs_rereading(cells: pl.DataFrame) -> bool:
    """Once a file has numbers with commas, what its points mean is open, and must be judged from the text."""
    if pl.Float64 not in cells.dtypes or pl.String not in cells.dtypes:
        return False
    return any(cells.select(pl.col(pl.String).str.contains(r"^[-+\d.\s]+,[\d.,\s]+$").any()).row(0))


def _labels(codes: pl.Series, labels: dict[str, str]) -> pl.Series:
    by_key, codes = {level_key(code): label for code, label in labels.items()}, as_text(codes)
    meanings = {code: by_key.get(level_key(code)) for code in codes.drop_nulls().unique()}
    return codes.replace_strict(meanings, default=None, return_dtype=pl.String)


def _merged(
    cells: pl.DataFrame, positions: list[int], reasons: dict[int, pl.Series | None], header: str, file: str
) -> pl.Series:
    """Columns with one name, as when FreeSurfer's tables are pasted side by side, are one if they agree."""
    copies = []
    for at in positions:
        copy = as_text(cells[str(at)]).str.strip_chars().replace("", None)
        copies.append(copy if (reason := reasons.get(at)) is None else copy.set(reason.is_not_null(), None))
    merged = pl.select(pl.coalesce(copies)).to_series()
    for copy in copies:
        is_close = parse_numbers(copy).is_close(parse_numbers(merged), rel_tol=1e-6).fill_null(False)
        if (differs := (copy != merged) & ~is_close).any():
            cause = f"{len(positions)} columns are headed '{header}', and they disagree"
            raise InputError(
                Problem(file, cause, "rename or remove all but one", cells[LINE].filter(differs)[0] or None)
            )
    return merged


def _stacked(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """Where one file has text and another numbers, the numbers become text."""
    if len(parts) == 1:
        return parts[0]
    texts = {name for part in parts for name, dtype in part.schema.items() if dtype == pl.String}
    parts = [
        part.with_columns(as_text(part[name]) for name, t in part.schema.items() if name in texts and t != pl.String)
        for part in parts
    ]
    return pl.concat(parts, how="diagonal_relaxed")


def _no_column(file: str, request: Request, headers: Collection[str]) -> Problem:
    fix = suggestion(request.header, headers)
    if request.spelling == "participant":
        fix = f"name the column of ids under `participant`: {fix}"
    if not any(character.isalpha() for header in list(headers)[:50] for character in header) or len(headers) < 2:
        fix = "check that the file has a header row, and that its cells are separated by commas, semicolons or tabs"
    # Without a header row, the "headers" are somebody's values.
    elif sum(parse_numbers(pl.Series(sorted(headers), dtype=pl.String)).is_not_null()) > len(headers) / 3:
        fix = "check that the file has a header row"
    return Problem(file, f"there is no column '{request.header}'", fix)


def _absent(rows: Rows, file: str, headers: set[str]) -> Iterator[Problem]:
    """What the study file asks for, and none of the table's files has."""
    for slot, request in rows.requests.items():
        if request.is_required and slot.column not in rows.cells:
            yield _no_column(file, request, headers)
    sets = {slot.feature_set for slot in rows.requests}
    for name, chosen in rows.table.features.items():
        if chosen.match and name not in sets and not chosen.optional:
            shown = ", ".join(sorted(headers, key=fold)[:6])
            fix = f"write a regular expression for whole headers, with `.*` for any text. The headers include {shown}"
            yield Problem(file, f"no header matches '{chosen.match}' of feature set '{name}'", fix)
    if rows.table.preset and not rows.slots:
        fix = "check that it is that study's export, or map its columns yourself"
        yield Problem(file, f"it has none of the columns of the preset '{rows.table.preset}'", fix)
