"""Cells that hold a value, though the file's own conventions say that there is none."""

import re

import polars as pl

from cogspan.readers import freesurfer
from cogspan.readers.headers import Plan
from cogspan.readers.sheet import Sheet
from cogspan.readers.spellings import parse_numbers

_CHECKBOX = re.compile(r"(.+?)___\w+")


def witnesses(headers: list[str], at: int) -> list[int]:
    """For a REDCap checkbox: its form's status, which ends the form's columns, and then all the boxes of its field."""
    if not (box := _CHECKBOX.fullmatch(headers[at])):
        return []
    status = next((i for i in range(at, len(headers)) if headers[i].lower().endswith("_complete")), None)
    return [] if status is None else [status, *(i for i, h in enumerate(headers) if h.startswith(f"{box[1]}___"))]


def why_void(cells: pl.DataFrame, sheet: Sheet, plan: Plan, at: int) -> pl.Series | None:
    """The reason for each cell that is not a value. None when they all are."""

    def numbers(position: int) -> pl.Series:
        return parse_numbers(cells[str(position)])

    if declared := sheet.missing.get(at):
        is_void = cells[str(at)].cast(pl.String).is_in([code for code in declared if isinstance(code, str)])
        for span in declared:
            if not isinstance(span, str):
                is_void |= numbers(at).is_between(*span)
        reason = "the file declares this value missing"
    elif others := witnesses(plan.headers, at):
        status, *boxes = map(numbers, others)
        is_untouched = pl.DataFrame(boxes).sum_horizontal() == 0
        is_void = is_untouched & (status.fill_null(0) == 0) & (numbers(at) == 0)
        reason = "no box is ticked and the REDCap form is not complete, so the question may never have been asked"
    elif freesurfer.zero_is_absent(plan.headers[at], plan.is_freesurfer):
        is_void, reason = numbers(at) == 0, "FreeSurfer writes 0 for a region that is absent"
    else:
        return None
    return pl.select(pl.when(is_void).then(pl.lit(reason))).to_series() if is_void.any() else None
