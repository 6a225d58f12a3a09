"""A table in a file, whatever the format: its headers now, and the columns that are asked for later."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

LINE = "line"
"""The column of line numbers: 0 where the format has none."""
HEAD_LINES = 50
"""How far down a header is looked for."""

INVISIBLE = "\ufeff\u200b\u200e\u200f\x00"
_ANY_INVISIBLE = re.compile(f"[{INVISIBLE}]")

Recognise = Callable[[Sequence[str]], int]
"""How well a row fits the headers that the study file expects: 0 if not at all."""


@dataclass(frozen=True)
class Sheet:
    headers: list[str]
    read: Callable[[Sequence[int], Collection[int]], pl.DataFrame]
    """Given positions, and those of them that should hold numbers: `LINE`, and a column named by each position."""
    is_text: bool = False
    """Whether its numbers were spelled by a person's or a program's locale."""
    labels: dict[int, dict[str, str]] = field(default_factory=dict)
    """By position, what each code means."""
    missing: dict[int, list[tuple[float, float] | str]] = field(default_factory=dict)
    """By position, the ranges and codes that the file itself declares missing."""


def tidy(text: str) -> str:
    return " ".join(_ANY_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def fold(text: str) -> str:
    """The form in which headers and levels are compared."""
    return tidy(text).casefold()


def header_row(rows: Sequence[Sequence[str]], recognise: Recognise) -> tuple[int, int]:
    """Which of a file's first rows is the header, below any title, and how well it was recognised."""
    scores = [recognise(row) for row in rows]
    if (best := max(scores, default=0)) > 0:
        return scores.index(best), best
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widest = max(filled, default=0)
    return next((at for at, count in enumerate(filled) if count >= max(0.8 * widest - 1, min(widest, 2))), 0), 0


def columns_of(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Like `select`, which takes a third of a second on a frame with 1,400 columns."""
    return pl.DataFrame([frame[name] for name in names])


def without_lines(cells: pl.DataFrame, positions: Sequence[int]) -> pl.DataFrame:
    """Columns from a format that has no lines, named as `Sheet.read` promises."""
    named = [column.alias(str(at)) for at, column in zip(positions, cells.iter_columns(), strict=True)]
    return pl.DataFrame(named).with_columns(pl.lit(0, pl.Int64).alias(LINE))
