"""Delimited text: CSV, TSV and their relatives, plain or gzipped."""

import csv
import gzip
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any, NoReturn

import numpy as np
import polars as pl

from cogspan.errors import InputError, Problem
from cogspan.readers import limits
from cogspan.readers.paths import File
from cogspan.readers.regular_text import read_regular
from cogspan.readers.sheet import HEAD_LINES, LINE, Recognise, Sheet, header_row

_SEPARATORS = "\t;,| "
_NUMBER = re.compile(r"|NA|n/a|[-+]?[\d.]+(?:[eE][-+]?\d+)?")
LARGE_BYTES = 4 << 20
_BLOCK_BYTES = 1 << 19


@dataclass(frozen=True)
class _Layout:
    encoding: str
    separator: str
    headers: list[str]
    lines_above: int
    """The header's lines, and those before it."""
    first_rows: Sequence[list[str]] = ()


def open_text(file: File, encoding: str | None, recognise: Recognise) -> Sheet:
    if _is_packed(file):
        _hold_unpacked_size(file)
    layout = _layout(file, encoding, recognise)

    def read(positions: Sequence[int], numeric: Collection[int]) -> pl.DataFrame:
        is_plain = layout.encoding.startswith("utf-8") and not _is_packed(file)
        if is_plain and file.path.stat().st_size > LARGE_BYTES:
            numeric = [at for at in numeric if all(_NUMBER.fullmatch(row[at]) for row in layout.first_rows)]
            cells = read_regular(file, layout.separator, len(layout.headers), layout.lines_above, positions, numeric)
            if cells is not None:
                return cells
        return _read_strictly(file, layout, positions)

    return Sheet(layout.headers, read, is_text=True)


def _is_packed(file: File) -> bool:
    return file.path.suffix.lower() == ".gz"


def _open(file: File) -> IO[bytes]:
    return gzip.open(file.path) if _is_packed(file) else file.path.open("rb")  # type: ignore[return-value]


def _hold_unpacked_size(file: File) -> None:
    allowed = max(limits.FREE_UNPACKED_BYTES, limits.PACKING_RATIO * file.path.stat().st_size)
    with _open(file) as stream:
        while stream.read(_BLOCK_BYTES):
            limits.hold_to(min(allowed, limits.FILE_BYTES), stream.tell(), "bytes when unpacked", file.name)


def _layout(file: File, encoding: str | None, recognise: Recognise) -> _Layout:
    with _open(file) as stream:
        # The standard library's reading of a byte-order mark, which is UTF-8 if there is none.
        encoding = encoding or json.detect_encoding(stream.read(4))
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding)
        lines = []
        for line in islice(iter(lambda: text.readline(limits.LINE_BYTES + 1), ""), HEAD_LINES):
            limits.hold_to(limits.LINE_BYTES, len(line), "characters in a line", file.name)
            lines.append(line)
    readings = []
    for separator in _SEPARATORS:
        if separator == "," or any(separator in line for line in lines):
            readings.append(_reading(lines, encoding, separator, recognise))
    layout = max(readings, key=lambda reading: reading[0])[1]
    if not layout.headers:
        raise InputError(Problem(file.name, "the file is empty", "export the table again, with a header and rows"))
    return layout


def _reading(lines: list[str], encoding: str, separator: str, recognise: Recognise) -> tuple[tuple[int, int], _Layout]:
    """The first lines as this separator splits them, and how well that fits."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    try:
        rows = [(row, reader.line_num) for row in reader]
    except csv.Error:
        rows = []
    if not rows:
        return (-1, 0), _Layout(encoding, separator, [], 0)
    at, recognised = header_row([row for row, _ in rows], recognise)
    headers, lines_above = rows[at]
    widths = Counter(len(row) for row, _ in rows[at + 1 :] if row)
    # A separator at the end of the header makes no column, unless the rows have it too.
    while headers and not headers[-1].strip() and not widths[len(headers)]:
        headers = headers[:-1]
    even_rows = widths[len(headers)] + 1 if len(headers) > 1 else 0
    first_rows = [row for row, _ in rows[at + 1 :] if len(row) == len(headers)]
    return (recognised, even_rows), _Layout(encoding, separator, headers, lines_above, first_rows)


def _read_strictly(file: File, layout: _Layout, positions: Sequence[int]) -> pl.DataFrame:
    """Arrow's reader holds every row to the header's width: a cell too many or too few would shift the others."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    width = len(layout.headers)
    positions = sorted({*positions, width - 1})
    wanted = [str(at) for at in positions]
    uneven: dict[int, list[str]] = {}
    faults: list[tuple[int, int]] = []

    def on_uneven_row(row: Any) -> str:
        cells = next(csv.reader([row.text], delimiter=layout.separator), [])
        is_note = sum(bool(cell.strip()) for cell in cells) <= 1 and _is_note(row.text, width)
        if not is_note and (len(cells) < width or any(cell.strip() for cell in cells[width:])):
            faults.append((row.number, len(cells)))
            return "error"
        uneven[row.number] = [] if is_note else cells
        return "skip"

    reading = arrow_csv.ReadOptions(
        use_threads=False,
        block_size=limits.LINE_BYTES,
        skip_rows=layout.lines_above,
        column_names=[str(at) for at in range(width)],
        encoding=layout.encoding.removesuffix("-sig"),
    )
    parsing = arrow_csv.ParseOptions(
        delimiter=layout.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_uneven_row
    )
    typing = arrow_csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string()))
    try:
        with pa.input_stream(file.path, "gzip" if _is_packed(file) else None) as stream:
            table = arrow_csv.read_csv(stream, reading, parsing, typing)
    except pa.ArrowInvalid as error:
        if faults:
            _refuse_row(file, *faults[0], width)
        if "invalid UTF8" in str(error):
            raise UnicodeError from None
        if "Empty CSV" in str(error) or "Could not skip" in str(error):
            return pl.DataFrame(schema={LINE: pl.Int64, **dict.fromkeys(wanted, pl.String)})
        raise ValueError("a quotation mark is never closed, or a line is too long") from None
    lines = layout.lines_above + np.arange(1, table.num_rows + len(uneven) + 1)
    cells = pl.DataFrame(table).with_columns(pl.Series(LINE, np.setdiff1d(lines, list(uneven), assume_unique=True)))
    _refuse_swallowed_rows(file, cells, layout.separator, width)
    if padded := [[*(row[at] for at in positions), line] for line, row in uneven.items() if row]:
        cells = pl.concat([cells, pl.DataFrame(padded, cells.schema, orient="row")])
    return cells


def _is_note(line: str, width: int) -> bool:
    """A rule, a comment or a sentence, but not somebody's row that was typed with another separator."""
    if re.match(r"\W*$|#", line):
        return True
    words = re.findall(r"[^\s;|]+", line)
    is_row = len(words) >= width and 2 * sum(bool(_NUMBER.fullmatch(word)) for word in words) >= len(words) - 1
    return bool(re.match(r"\S+ +\S", line)) and not is_row


def _refuse_swallowed_rows(file: File, cells: pl.DataFrame, separator: str, width: int) -> None:
    """A quotation mark that opens the last cell and never closes takes in the rows below, at the right width."""
    lines_below = pl.col(str(width - 1)).str.split("\n").list.slice(1)
    is_row = pl.element().str.count_matches(separator, literal=True) >= max(width - 1, 1)
    spanning = cells.filter(pl.col(str(width - 1)).str.contains("\n", literal=True))
    if (swallowing := spanning.filter(lines_below.list.eval(is_row).list.any())).height:
        cause = "a quotation mark is not closed, and takes the rows below into one cell"
        raise InputError(Problem(file.name, cause, "close or remove it", swallowing[LINE][0]))


def _refuse_row(file: File, line: int, cells: int, width: int) -> NoReturn:
    cause = f"the row has {cells:,} cells but the header has {width:,}, so its values may be in the wrong columns"
    fix = "check that the file is whole, and put text that holds the separator in double quotes"
    raise InputError(Problem(file.name, cause, fix, line)) from None
