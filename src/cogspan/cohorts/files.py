"""The files that reading a cohort opens."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from cogspan.cohorts.ids import id_keys
from cogspan.cohorts.settings import CohortSettings
from cogspan.errors import Problem
from cogspan.readers.paths import find_files, sidecar_of


def table_files(settings: CohortSettings, folder: Path) -> list[Path]:
    """Every file that exists and that reading would open, sidecars included. Nothing is opened, and nothing raised."""
    withdrawn = set(id_keys(settings.withdrawn))
    paths = {file.path for table in settings.tables for file in find_files(table, folder, withdrawn)}
    return sorted(paths | {sidecar for path in paths if (sidecar := sidecar_of(path))})


def personal_files(settings: CohortSettings, folder: Path) -> dict[str, str]:
    """The files whose name holds a participant's id, sidecars included, and the pattern that stands for each."""
    tables = [table for table in settings.tables if "{participant}" in table.path]
    patterns = {file.name: table.path for table in tables for file in find_files(table, folder)}
    return {Path(name).with_suffix(".json").as_posix(): pattern for name, pattern in patterns.items()} | patterns


def without_personal_files(problems: Iterable[Problem], patterns: dict[str, str]) -> Iterator[Problem]:
    """A problem's file is stored and logged, so a name that holds an id moves to its example."""
    for problem in problems:
        if pattern := patterns.get(str(problem.file)):
            place = f"{problem.file}, line {problem.line}" if problem.line else problem.file
            example = f"{problem.example} in {place}" if problem.example else str(place)
            problem = replace(problem, file=pattern, line=None, example=example)
        yield problem
