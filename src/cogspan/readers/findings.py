"""What reading has to report: values left out, checks, and problems that stop it."""

from dataclasses import dataclass, field

import polars as pl

from cogspan.errors import InputError, Problem
from cogspan.readers.sheet import LINE
from cogspan.readers.spellings import as_text

FILE, PERSON, OCCASION = "its file", "participant key", "visit key"
"""A row's file, and its ids in the form in which they are compared."""
KEYS = [PERSON, OCCASION]
_ISSUE = pl.Schema(dict.fromkeys([*KEYS, FILE, "variable", "reason", "value"], pl.String()))


@dataclass
class Findings:
    problems: list[Problem] = field(default_factory=list)
    checks: list[tuple[str, bool, str]] = field(default_factory=list)
    doubts: dict[str, set[str]] = field(default_factory=dict)
    """By check, the columns that failed it."""
    _issues: list[pl.DataFrame] = field(default_factory=list)

    def list_rows(
        self, rows: pl.DataFrame, reason: str, variable: str | None = None, values: pl.Series | None = None
    ) -> None:
        if rows.is_empty():
            return
        listed = rows.select(column for column in (*KEYS, FILE) if column in rows).with_columns(
            variable=pl.lit(variable, pl.String),
            reason=pl.lit(reason),
            value=pl.lit(None if values is None else as_text(values), pl.String),
        )
        self._issues.append(listed)

    def issues(self) -> pl.DataFrame:
        return pl.concat([pl.DataFrame(schema=_ISSUE), *self._issues], how="diagonal_relaxed").unique()

    def doubt(self, check_name: str, column: str) -> None:
        self.doubts.setdefault(check_name, set()).add(column)

    def stop_at_problems(self) -> None:
        if self.problems:
            raise InputError(*dict.fromkeys(self.problems))


@dataclass(frozen=True)
class Place:
    """One column of some rows, for reporting on its cells."""

    rows: pl.DataFrame
    """The keys, `FILE` and `LINE` of each cell."""
    variable: str
    header: str
    findings: Findings

    def flag(self, values: pl.Series, where: pl.Series, reason: str) -> None:
        if where.any():
            self.findings.list_rows(self.rows.filter(where), reason, self.variable, values.filter(where))

    def leave_out(self, values: pl.Series, where: pl.Series, reason: str) -> pl.Series:
        """The values without these, which are listed."""
        if not where.any():
            return values
        self.flag(values, where, reason)
        return values.set(where.fill_null(False), None)

    def refuse(self, values: pl.Series, where: pl.Series, cause: str, fix: str) -> None:
        """Record a problem, with the first of these cells for its example."""
        if where.any():
            at = where.arg_true()[0]
            example = f"'{as_text(values.slice(at, 1))[0][:60]}'"
            row = self.rows.row(at, named=True)
            self.findings.problems.append(Problem(row[FILE], cause, fix, row.get(LINE) or None, example))
