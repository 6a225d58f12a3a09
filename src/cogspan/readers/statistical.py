"""SPSS, Stata and SAS files, with their value labels and declared missing values."""

from collections.abc import Collection, Sequence
from functools import partial
from string import ascii_letters
from typing import Any

import polars as pl
import pyreadstat

from cogspan.readers import limits
from cogspan.readers.paths import File, sidecar_of
from cogspan.readers.sheet import Sheet, without_lines

_READERS: dict[str, Any] = {
    ".sav": partial(pyreadstat.read_sav, user_missing=True),
    ".zsav": partial(pyreadstat.read_sav, user_missing=True),
    ".dta": partial(pyreadstat.read_dta, user_missing=True),
    ".sas7bdat": partial(pyreadstat.read_sas7bdat, user_missing=True),
    ".xpt": pyreadstat.read_xport,
}
SUFFIXES = tuple(_READERS)
_TRANSPORT_RECORD = 80
_LETTERED = [f".{letter}" for letter in f"{ascii_letters}_"]


def open_statistical(file: File, encoding: str | None) -> Sheet:
    # A transport file does not state its number of rows, so one that is cut short would read without complaint.
    if file.path.suffix.lower() == ".xpt" and file.path.stat().st_size % _TRANSPORT_RECORD:
        raise ValueError("it ends in the middle of a record")
    load = partial(_READERS[file.path.suffix.lower()], file.path, encoding=encoding, output_format="dict")
    _, meta = load(metadataonly=True)
    headers: list[str] = meta.column_names
    labels = meta.variable_value_labels
    if catalogue := sidecar_of(file.path):
        formats = pyreadstat.read_sas7bcat(catalogue, encoding=encoding, output_format="dict")[1].value_labels
        labels = {header: formats[name] for header, name in meta.variable_to_label.items() if name in formats}
    is_text = {header: kind == "string" for header, kind in meta.readstat_variable_types.items()}

    def read(positions: Sequence[int], numeric: Collection[int]) -> pl.DataFrame:
        limits.hold_to(limits.CELLS, (meta.number_rows or 0) * len(positions), "cells to read", file.name)
        wanted = [headers[at] for at in positions]
        cells, found = load(usecols=wanted)
        columns = []
        for header in wanted:
            values = list(cells.pop(header))
            letters = None
            if found.missing_user_values.get(header):
                letters = pl.Series([f".{value}" if isinstance(value, str) else None for value in values])
                values = [None if isinstance(value, str) else value for value in values]
            is_number = isinstance(next((value for value in values if value is not None), 0), int | float)
            column = pl.Series(header, values, dtype=pl.Float64 if is_number else None, strict=False)
            if is_number and meta.readstat_variable_types[header] == "float":
                column = column.cast(pl.Float32)
            columns.append(column if letters is None else letters.fill_null(column.cast(pl.String)).alias(header))
        return without_lines(pl.DataFrame(columns), positions)

    missing: dict[int, list[tuple[float, float] | str]] = {}
    for at, header in enumerate(headers):
        if spans := meta.missing_ranges.get(header):
            missing[at] = [span["lo"] if is_text[header] else (span["lo"], span["hi"]) for span in spans]
        elif not is_text[header] and file.path.suffix.lower() in (".dta", ".sas7bdat"):
            missing[at] = list(_LETTERED)
    return Sheet(
        headers,
        read,
        labels={at: {str(k): v for k, v in labels[name].items()} for at, name in enumerate(headers) if name in labels},
        missing=missing,
    )
