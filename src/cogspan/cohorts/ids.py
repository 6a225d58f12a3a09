"""When two spellings are one participant, or one visit."""

import re

import polars as pl

from cogspan.readers.sheet import INVISIBLE


def tidy_id(ids: pl.Expr) -> pl.Expr:
    """An id without what a spreadsheet adds to it: spaces around it, and the `.0` of `1001.0`."""
    visible = ids.cast(pl.String).str.normalize("NFC").str.strip_chars().str.strip_chars(INVISIBLE)
    return visible.str.replace(r"^(\d+)[.,]0+$", "${1}")


def id_key(ids: pl.Expr) -> pl.Expr:
    """The form in which ids are compared: no letter case, no BIDS prefix, and no leading zeros on a plain number."""
    return tidy_id(ids).str.to_lowercase().str.replace(r"^(?:sub|ses)-(.)", "${1}").str.replace(r"^0+(\d+)$", "${1}")


def id_keys(ids: list[str]) -> list[str]:
    return pl.select(id_key(pl.lit(pl.Series(ids, dtype=pl.String)))).to_series().to_list()


def part_of(cells: pl.Expr, pattern: str | None) -> pl.Expr:
    """The first group of the pattern's first match, or the whole match if it has no group. Null without a match."""
    if pattern is None:
        return cells
    group = min(re.compile(pattern).groups, 1)
    return pl.coalesce(cells.str.extract(pattern, group), cells.str.extract(f"(?i){pattern}", group))
