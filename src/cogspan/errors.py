"""The two ways in which work stops on purpose. Anything else that is raised is a fault in cogspan."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

_NAMES_SHOWN = 8


@dataclass(frozen=True)
class Problem:
    """One thing that a user must put right.

    `cause` and `fix` reach logs and snapshots, so a participant's id or value goes only in `example`.
    """

    file: Path | str
    cause: str
    fix: str
    line: int | None = None
    example: str | None = None

    def describe(self, *, with_example: bool = True) -> str:
        place = f"{self.file}, line {self.line}" if self.line else f"{self.file}"
        example = f" (for example {self.example})" if with_example and self.example else ""
        return f"{place}: {self.cause.rstrip('.')}{example}. Fix: {self.fix.rstrip('.')}."


class InputError(Exception):
    """Bad input. Commands print its problems without a traceback."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(problem.describe() for problem in self.problems)

    def without_examples(self) -> str:
        """The message as it may be logged and stored."""
        return " ".join(problem.describe(with_example=False) for problem in self.problems)


class Skipped(Exception):
    """The data cannot support this model or analysis. The message is the reason, and names no participant."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The fix for a name that is not among the known ones."""
    names = sorted(known)
    by_folded = {candidate.casefold(): candidate for candidate in names}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5):
        return f"use '{by_folded[nearest[0]]}' if that is what you meant"
    if not names:
        return "remove it, or define it first"
    return f"use one of {', '.join(names[:12])}{', …' if len(names) > 12 else ''}"


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(f"'{name}'" for name in names[:_NAMES_SHOWN]) + more
