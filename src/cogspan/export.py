"""Writes a table for a spreadsheet or a statistics package."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

import polars as pl

from cogspan.errors import InputError, Problem

ExportFormat = Literal["csv", "xlsx", "parquet", "dta", "sav"]

_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_575, 16_384
_LONGEST_NAME = {"dta": 32, "sav": 64}
_RESERVED_NAMES = {
    *("all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"),  # SPSS
    *("byte", "double", "float", "if", "in", "int", "long", "strl", "using"),  # Stata
}


def claim_files(folder: Path, files: Collection[Path]) -> None:
    """Refuse to overwrite a file that no export wrote: `visits.csv` could well be the study's own data."""
    record = folder / ".cogspan-export"
    exported = set(record.read_text(encoding="utf-8").splitlines()) if record.exists() else set()
    if foreign := [file for file in files if file.exists() and file.name not in exported]:
        raise InputError(Problem(foreign[0], "this file is not an earlier export", "choose another folder with --to"))
    folder.mkdir(parents=True, exist_ok=True)
    record.write_text("\n".join(sorted(exported | {file.name for file in files})), encoding="utf-8")


def write_table(rows: pl.DataFrame, file: Path, format: ExportFormat, descriptions: Mapping[str, str]) -> None:
    match format:
        case "parquet":
            rows.write_parquet(file)
        case "csv":
            # The mark makes Excel read the file as UTF-8.
            as_spreadsheet_text(rows).write_csv(file, include_bom=True)
        case "xlsx":
            _write_excel(rows, file)
        case "dta" | "sav":
            _write_labelled(rows, file, format, descriptions)


def as_spreadsheet_text(rows: pl.DataFrame) -> pl.DataFrame:
    """CSV has no types, so text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def guarded(text: pl.Expr) -> pl.Expr:
        is_formula = text.str.contains(r"^\s*[=+\-@]|^[\t\r]") & ~text.str.contains(r"^[+-]?\d*\.?\d+([eE][+-]?\d+)?$")
        return pl.when(is_formula).then("'" + text).otherwise(text)

    headers = pl.select(guarded(pl.lit(pl.Series(rows.columns, dtype=pl.String)))).to_series()
    columns = [
        column.to_frame("text").select(guarded(pl.col("text"))).to_series() if column.dtype == pl.String else column
        for column in rows
    ]
    return pl.DataFrame(dict(zip(headers, columns, strict=True)))


def _write_excel(rows: pl.DataFrame, file: Path) -> None:
    from xlsxwriter import Workbook

    if rows.height > _EXCEL_ROWS or rows.width > _EXCEL_COLUMNS:
        cause = f"{rows.height:,} rows and {rows.width:,} columns do not fit on an Excel sheet"
        raise InputError(Problem(file.name, cause, "export this table as csv or parquet"))
    with file.open("wb") as output, Workbook(output, {"constant_memory": True, "nan_inf_to_errors": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, type(sheet).write_string)  # Never a formula or a link, whatever it starts with.
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, rows.columns, workbook.add_format({"bold": True}))
        for number, row in enumerate(rows.iter_rows(), 1):
            sheet.write_row(number, 0, row)


def _write_labelled(rows: pl.DataFrame, file: Path, format: str, descriptions: Mapping[str, str]) -> None:
    import pyreadstat

    names = _plain_names(rows.columns, _LONGEST_NAME[format])
    # A column that had to be renamed keeps its real name as its label.
    labels = [descriptions.get(old, "") if old == new else old for old, new in zip(rows.columns, names, strict=True)]
    plain = pl.DataFrame(dict(zip(names, rows.cast({pl.Boolean: pl.Int32}), strict=True)))
    plain = plain.cast({pl.Int64: pl.Float64, pl.Int32: pl.Float64}).with_columns(pl.col(pl.String).fill_null(""))
    write = pyreadstat.write_dta if format == "dta" else pyreadstat.write_sav
    write(plain, str(file), column_labels=[label.encode()[:80].decode(errors="ignore") for label in labels])


def _plain_names(names: list[str], longest: int) -> list[str]:
    """Names that Stata and SPSS accept, all different. One that is acceptable already keeps its spelling."""

    def plain(name: str) -> str:
        name = re.sub(r"\W", "_", name, flags=re.ASCII)
        return (name if name[:1].isalpha() and name.lower() not in _RESERVED_NAMES else f"v_{name}")[:longest]

    chosen: dict[str, str] = {}
    taken: set[str] = set()
    for name in sorted(names, key=lambda name: plain(name) != name):
        candidate, copies = plain(name), 1
        while candidate.lower() in taken:
            copies += 1
            candidate = f"{plain(name)[: longest - len(str(copies)) - 1]}_{copies}"
        chosen[name] = candidate
        taken.add(candidate.lower())
    return [chosen[name] for name in names]
