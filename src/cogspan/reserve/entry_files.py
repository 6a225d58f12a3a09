"""A file of people to score: one row each, with the study's variables as headers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cogspan.errors import InputError, Problem
from cogspan.readers.formats import open_sheet, reading
from cogspan.readers.paths import File
from cogspan.readers.settings import FileSettings
from cogspan.readers.sheet import LINE, tidy
from cogspan.readers.spellings import as_text, parse_numbers, plain, with_decimal_points
from cogspan.reserve.derived_inputs import UnitError
from cogspan.reserve.entries import Form, name_key


@dataclass(frozen=True)
class EntryFile:
    cells: pl.DataFrame
    """A column for each of the form's fields that the file has."""
    others: pl.DataFrame
    """The file's other columns, such as ids, as text."""


def read_entries(path: Path, form: Form, settings: FileSettings) -> EntryFile:
    fields = form.by_key

    def recognise(row: Sequence[str]) -> int:
        return len(fields.keys() & set(map(name_key, row)))

    with reading(str(path)):
        sheet = open_sheet(File(path, str(path)), settings, recognise)
        found = {at: fields[name_key(header)] for at, header in enumerate(sheet.headers) if name_key(header) in fields}
        names = [field.name for field in found.values()]
        if not names:
            fix = f"head its columns with some of {', '.join(field.name for field in form.fields)}"
            raise InputError(Problem(path, "no header is an input of the proxy", fix))
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(Problem(path, f"two columns are headed '{repeated[0]}'", "keep one of them"))
        numeric = {at: field.name for at, field in found.items() if not field.levels}
        rows = sheet.read(range(len(sheet.headers)), numeric)
    rows = pl.DataFrame([column if column.name == LINE else plain(column) for column in rows])
    is_filled = pl.exclude(LINE).cast(pl.String).str.strip_chars().fill_null("") != ""
    if (rows := rows.filter(pl.any_horizontal(is_filled))).is_empty():
        raise InputError(Problem(path, "it has a header and no rows", "add a row for each person"))
    headers = {str(at): name for at, name in numeric.items()}
    rows = with_decimal_points(rows, headers, settings.decimal, is_text=sheet.is_text, file=str(path))

    cells = {}
    for at, field in found.items():
        column = _without_declared_missing(rows[str(at)], sheet.missing.get(at, []))
        is_labelled = field.levels and not set(as_text(column).drop_nulls()) <= set(field.levels)
        cells[field.name] = as_text(column).replace(sheet.labels.get(at, {})) if is_labelled else column
    try:
        form.proxy.recipe.check_units(
            pl.DataFrame({name: parse_numbers(as_text(cells[name])) for name in numeric.values()})
        )
    except UnitError as error:
        raise InputError(Problem(path, *str(error).split("; ", 1))) from None  # type: ignore[arg-type]

    others: dict[str, pl.Series] = {}
    for at, header in enumerate(map(tidy, sheet.headers)):
        if at not in found and (header or as_text(rows[str(at)]).str.strip_chars().str.len_bytes().sum()):
            others[header if header and header not in others else f"{header} (column {at + 1})"] = as_text(
                rows[str(at)]
            )
    return EntryFile(pl.DataFrame(cells), pl.DataFrame(others))


def _without_declared_missing(column: pl.Series, declared: list[tuple[float, float] | str]) -> pl.Series:
    for code in declared:
        text = as_text(column)
        is_missing = text == code if isinstance(code, str) else parse_numbers(text).is_between(*code)
        column = column.set(is_missing.fill_null(False), None)
    return column
