"""Excel and OpenDocument workbooks."""

import logging
import re
import zipfile
from collections.abc import Collection, Sequence

import fastexcel
import polars as pl

from cogspan.errors import InputError, Problem, suggestion
from cogspan.readers import limits
from cogspan.readers.paths import File
from cogspan.readers.sheet import HEAD_LINES, LINE, Recognise, Sheet, fold, header_row

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')

# It would announce every empty column.
logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)


def sheet_names(file: File) -> list[str]:
    return _open(file).sheet_names


def open_workbook(file: File, sheet: str | None, recognise: Recognise) -> Sheet:
    book = _open(file)
    names = [name for name in book.sheet_names if sheet is None or fold(name) == fold(sheet)]
    if not names:
        raise InputError(Problem(file.name, f"there is no sheet '{sheet}'", suggestion(str(sheet), book.sheet_names)))
    found = []
    for name in names:
        head = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=HEAD_LINES, dtypes="string")
        if rows := head.to_polars().fill_null("").rows():
            at, recognised = header_row(rows, recognise)
            found.append((recognised, name, at, list(rows[at]), head.selected_columns[0].absolute_index))
    if not found:
        raise InputError(Problem(file.name, "the sheet is empty", "export the table again, with a header and rows"))
    best = max(recognised for recognised, *_ in found)
    fitting = [candidate for candidate in found if candidate[0] == best]
    if len(fitting) > 1 and best:
        sheets = ", ".join(f"'{name}'" for _, name, *_ in fitting)
        raise InputError(Problem(file.name, f"the sheets {sheets} all have these columns", "name one with `sheet`"))
    _, name, at, headers, first_column = fitting[0]

    def load(positions: Sequence[int], dtypes: "fastexcel.DType | None") -> pl.DataFrame:
        columns = [first_column + position for position in positions]
        cells = book.load_sheet(
            name, header_row=None, skip_rows=at + 1, schema_sample_rows=None, use_columns=columns, dtypes=dtypes
        ).to_polars()
        return cells.rename(dict(zip(cells.columns, map(str, positions), strict=True)))

    def read(positions: Sequence[int], numeric: Collection[int]) -> pl.DataFrame:
        cells = load(positions, None)
        # Numbers in a column that also holds text arrive as text, rounded to nine decimals.
        rounded = cells.select(pl.col(pl.String).str.contains(r"^-?\d+\.\d{7,9}$").any())
        if mixed := [int(column.name) for column in rounded.iter_columns() if column.any()]:
            cells = cells.with_columns(
                pl.when(pl.col(exact.name).str.contains(".", literal=True) & exact.is_not_null())
                .then(exact.cast(pl.String))
                .otherwise(pl.col(exact.name))
                for exact in load(mixed, "float").iter_columns()
            )
        return cells.with_columns(pl.int_range(pl.len()).add(at + 2).alias(LINE))

    return Sheet(headers, read)


def _open(file: File) -> fastexcel.ExcelReader:
    """A sheet is held whole in memory, from its first cell to its last, so its size is checked first."""
    limits.hold_to(limits.WORKBOOK_BYTES, file.path.stat().st_size, "bytes", file.name)
    if file.path.suffix.lower() != ".xls" and zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as archive:
            members = archive.infolist()
            limits.hold_to(limits.WORKBOOK_BYTES, sum(m.file_size for m in members), "bytes when unpacked", file.name)
            for member in (member for member in members if "worksheets/" in member.filename):
                with archive.open(member) as stream:
                    last_cell = _LAST_CELL.search(stream.read(4096))
                if last_cell:
                    columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last_cell[1])))
                    limits.hold_to(limits.WORKBOOK_CELLS, columns * int(last_cell[2]), "cells in a sheet", file.name)
    return fastexcel.read_excel(file.path)
