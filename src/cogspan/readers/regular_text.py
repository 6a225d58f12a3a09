"""The fast way through a large text file in which every line is one row of the header's width.

Polars skips unwanted cells several times faster than Arrow, but blindly: a row with a cell too many passes, with its
values in the wrong columns. So it is given only lines whose separators have been counted.
"""

import re
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cogspan.readers import limits
from cogspan.readers.paths import File
from cogspan.readers.sheet import LINE

BATCH_BYTES = 30 << 20
_BLOCK_BYTES = 1 << 18
"""Small enough to stay in the processor's cache between two passes."""
_QUOTED = re.compile(rb'"[^"\n]*"')
_NEWLINE = ord("\n")


def read_regular(
    file: File, separator: str, width: int, lines_above: int, positions: Sequence[int], numeric: Collection[int]
) -> pl.DataFrame | None:
    """The cells, with the `numeric` positions as numbers where they are. None unless the whole file is regular."""
    texts = dict.fromkeys(map(str, range(width)), pl.String)
    schemas = [pl.Schema({**texts, **dict.fromkeys(map(str, numeric), pl.Float64)}), pl.Schema(texts)]
    rows_read: list[int] = []
    failures: list[None] = []

    def read_batch(span: tuple[int, int]) -> pl.DataFrame | None:
        if failures:
            return None
        with file.path.open("rb", buffering=0) as stream:
            stream.seek(span[0])
            batch = stream.read(span[1] - span[0])
        if lines := _count_regular_lines(batch, ord(separator), width - 1):
            rows_read.append(lines)
            limits.hold_to(limits.CELLS, sum(rows_read) * len(positions), "cells to read", file.name)
            for schema in schemas:
                if (cells := _parse(batch, separator, schema, positions)) is not None and cells.height == lines:
                    return cells
        failures.append(None)
        return None

    with ThreadPoolExecutor(min(pl.thread_pool_size(), 8)) as threads:
        parts = [part for part in threads.map(read_batch, pairwise(_cuts(file.path, lines_above))) if part is not None]
    if failures or not parts:
        return None
    lines = pl.int_range(pl.len()).add(lines_above + 1).alias(LINE)
    return pl.concat(parts, how="vertical_relaxed").with_columns(lines)


def _cuts(path: Path, lines_above: int) -> list[int]:
    """Offsets about a batch apart, each at the start of a line."""
    size = path.stat().st_size
    with path.open("rb") as stream:
        for _ in range(lines_above):
            stream.readline(limits.LINE_BYTES)
        cuts = [stream.tell()]
        while cuts[-1] < size:
            stream.seek(cuts[-1] + BATCH_BYTES)
            stream.readline(limits.LINE_BYTES)
            cuts.append(min(stream.tell(), size))
    return cuts


def _parse(batch: bytes, separator: str, schema: Any, positions: Sequence[int]) -> pl.DataFrame | None:
    blank = "NA" if separator == "," else "n/a"
    # Most large exports hold no such letter, and comparing every cell with it costs more than one search.
    may_be_blank = positions if blank[0].encode() in batch else ()
    absent = {str(at): blank for at in may_be_blank if schema[str(at)] == pl.Float64}
    try:
        rows = pl.scan_csv(batch, has_header=False, separator=separator, schema=schema, null_values=absent or None)
        return rows.select(map(str, positions)).collect()
    except pl.exceptions.PolarsError:
        return None


def _line_starts(batch: bytes, *, is_wide: bool) -> np.ndarray:
    """Where each line starts, and where the last one ends. A search per line is faster only for long lines."""
    if not is_wide:
        return np.r_[0, np.flatnonzero(np.frombuffer(batch, np.uint8)[:-1] == _NEWLINE) + 1, len(batch)]
    starts = [0]
    while starts[-1] < len(batch):
        starts.append(batch.find(b"\n", starts[-1]) + 1 or len(batch))
    return np.array(starts)


def _count_regular_lines(batch: bytes, separator: int, per_line: int) -> int:
    """The number of lines, or 0 if one has another number of separators."""
    content = np.frombuffer(batch, np.uint8)
    words = np.zeros(len(batch) // 64 + 1, "<u8")
    bits = words.view(np.uint8)
    for start in range(0, len(batch), _BLOCK_BYTES):
        block = content[start : start + _BLOCK_BYTES]
        packed = np.packbits(block == separator, bitorder="little")
        bits[start // 8 : start // 8 + len(packed)] = packed
    starts = _line_starts(batch, is_wide=per_line > 100)
    # The separators before a line: those in all earlier words of 64 bits, and those in the low bits of its own.
    through_word = np.bitwise_count(words).cumsum(dtype=np.int32)[starts // 64]
    before = through_word - np.bitwise_count(words[starts // 64] >> (starts % 64).astype(np.uint64))
    for line in np.flatnonzero(np.diff(before) != per_line):
        # A separator inside quotes is text.
        if _QUOTED.sub(b"", batch[starts[line] : starts[line + 1]]).count(separator) != per_line:
            return 0
    return len(starts) - 1
