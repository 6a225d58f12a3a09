"""Which reader opens a file, and what a user is told when it cannot."""

import csv
import json
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl
import pyreadstat

from cogspan.errors import InputError, Problem
from cogspan.readers import limits, statistical
from cogspan.readers.paths import File, sidecar_of
from cogspan.readers.settings import FileSettings
from cogspan.readers.sheet import Recognise, Sheet, without_lines
from cogspan.readers.text import open_text
from cogspan.readers.workbooks import open_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
SUFFIXES = (".csv", ".tsv", ".txt", ".tab", ".stats", *WORKBOOKS, *_PARQUET, *statistical.SUFFIXES)
_FAULTS = (
    ValueError,
    EOFError,
    csv.Error,
    zlib.error,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    fastexcel.FastExcelError,
    pyreadstat.ReadstatError,
    pyreadstat.PyreadstatError,
)


def open_sheet(file: File, settings: FileSettings, recognise: Recognise) -> Sheet:
    """Go by the file's ending. Anything unknown is taken for delimited text. Call it under `reading`."""
    size, suffix = file.path.stat().st_size, file.path.suffix.lower()
    limits.hold_to(limits.FILE_BYTES, size, "bytes", file.name)
    if not size:
        raise InputError(Problem(file.name, "the file is empty", "export the table again, with a header and rows"))
    if suffix in WORKBOOKS:
        sheet = open_workbook(file, settings.sheet, recognise)
    elif suffix in _PARQUET:
        sheet = _open_parquet(file)
    elif suffix in statistical.SUFFIXES:
        sheet = statistical.open_statistical(file, settings.encoding)
    else:
        sheet = open_text(file, settings.encoding, recognise)
        if sidecar := sidecar_of(file.path):
            sheet = replace(sheet, labels=_bids_labels(sidecar, file, sheet.headers))
    limits.hold_to(limits.COLUMNS, len(sheet.headers), "columns", file.name)
    return sheet


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn a library's complaint about a file into a problem that its owner can act on."""
    try:
        yield
    except UnicodeError:
        fix = "save it as UTF-8, or name its encoding: `encoding: cp1252` fits most files from Windows"
        raise InputError(Problem(name, "it is not text in the expected encoding", fix)) from None
    except OSError as error:
        cause = f"it cannot be read ({error.strerror or 'it is damaged'})"
        raise InputError(Problem(name, cause, "check the file and its permissions")) from None
    except _FAULTS as error:
        # The library's words may quote a cell, so they go where participants' values go.
        cause = f"it is damaged, unfinished, or not what its ending '{Path(name).suffix}' says"
        said = str(error).strip().split("\n")[0][:200]
        raise InputError(Problem(name, cause, "copy or export it again", example=said)) from None


def _open_parquet(file: File) -> Sheet:
    scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    headers = scan.collect_schema().names()

    def read(positions: Sequence[int], numeric: Collection[int]) -> pl.DataFrame:
        rows = scan.select(pl.len()).collect().item()
        limits.hold_to(limits.CELLS, rows * len(positions), "cells to read", file.name)
        return without_lines(scan.select(pl.nth(positions)).collect(), positions)

    return Sheet(headers, read)


def _bids_labels(sidecar: Path, file: File, headers: list[str]) -> dict[int, dict[str, str]]:
    """The `Levels` of a BIDS sidecar. A level is a text, or an object with a `Description`."""
    name = Path(file.name).with_suffix(".json").as_posix()
    with reading(name):
        limits.hold_to(limits.SIDE_FILE_BYTES, sidecar.stat().st_size, "bytes", name)
        described = json.loads(sidecar.read_bytes())
    labels = {}
    for at, header in enumerate(headers):
        entry = described.get(header) if isinstance(described, dict) else None
        if isinstance(entry, dict) and isinstance(levels := entry.get("Levels"), dict):
            texts = {code: text.get("Description") if isinstance(text, dict) else text for code, text in levels.items()}
            labels[at] = {code: text for code, text in texts.items() if isinstance(text, str) and text.strip()}
    return labels
