"""Scans matched to the nearest visit, where the two were not on the same day and share no id."""

import polars as pl

from cogspan.errors import Problem
from cogspan.readers.findings import FILE, KEYS, OCCASION, PERSON, Findings
from cogspan.readers.headers import WHEN
from cogspan.readers.rows import Rows
from cogspan.readers.settings import VisitSettings

YEARS_TO_SCAN = "years to scan"
DAYS_IN_YEAR = 365.25


def match_scans(rows: Rows, rule: VisitSettings, visits: pl.DataFrame, findings: Findings) -> None:
    """Give each scan its nearest visit, and `YEARS_TO_SCAN`. A visit keeps its nearest scan. Ties go earlier."""
    to, scans = str(rule.to), rows.cells.drop(OCCASION)
    are_dates = scans[WHEN.column].dtype == visits[to].dtype == pl.Date
    are_years = scans[WHEN.column].dtype == visits[to].dtype == pl.Float64 and to in ("age", "time")
    if not (are_dates or are_years):
        cause = f"'{rule.nearest}' cannot be compared with '{to}'"
        fix = "give a column of dates and a date variable, or a column of ages and `to: age`"
        findings.problems.append(Problem(rows.table.path, cause, fix))
        findings.stop_at_problems()
    days = (pl.col(WHEN.column).cast(pl.Float64) - pl.col("at").cast(pl.Float64)) * (1 if are_dates else DAYS_IN_YEAR)
    pairs = scans.select(PERSON, WHEN.column).join(visits.select(*KEYS, at=to).drop_nulls(), PERSON)
    pairs = pairs.with_columns(days=days).filter(pl.col("days").abs().round(6) <= rule.within_days)
    pairs = pairs.sort(pl.col("days").abs().round(6), "at", WHEN.column, OCCASION)
    nearest = pairs.unique([PERSON, WHEN.column], keep="first", maintain_order=True)
    chosen = nearest.unique(KEYS, keep="first")

    def list_scans(left_out: pl.DataFrame, reason: str) -> None:
        findings.list_rows(left_out, reason, values=left_out[WHEN.column])

    scan_key = [PERSON, WHEN.column]
    where = scans.select(*scan_key, FILE)
    list_scans(where.join(nearest, scan_key, "anti"), f"no visit is within {rule.within_days:g} days of the scan")
    list_scans(where.join(nearest, scan_key).join(chosen, scan_key, "anti"), "another scan is nearer to the visit")
    if scans.height and chosen.is_empty():
        cause = f"no scan is within {rule.within_days:g} days of a visit of its participant"
        findings.problems.append(Problem(rows.table.path, cause, "check the ids, `nearest`, `to` and `within_days`"))
    rows.cells = scans.join(
        chosen.select(*scan_key, OCCASION, (pl.col("days") / DAYS_IN_YEAR).alias(YEARS_TO_SCAN)), scan_key
    )
