"""A stage: one Dagster asset's worth of work."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cogspan.store.pointers import Pointer, Unit, address
from cogspan.study.settings import Study
from cogspan.tables.schema import Table

if TYPE_CHECKING:
    from cogspan.pipeline.run import Run

Upstream = Mapping[str, Pointer]
"""Pointers by address."""


@dataclass(frozen=True)
class Stage:
    name: str
    description: str
    table: Table
    """The main table that it fills."""
    upstream: tuple["Stage", ...]

    @property
    def is_source(self) -> bool:
        """Whether it reads the cohort's own files. What it last accepted then stands until something replaces it."""
        return False

    def partitions(self, study: Study) -> list[str | None]:
        raise NotImplementedError

    def settings_for(self, study: Study, cohort: str | None) -> Mapping[str, object]:
        """The settings of each thing that it has to do, by name. Empty when it has nothing to do."""
        raise NotImplementedError

    def files_for(self, study: Study, cohort: str | None) -> list[Path]:
        return []

    def cohorts_read(self, study: Study, cohort: str | None) -> Iterable[str]:
        raise NotImplementedError

    def units(self, run: "Run", upstream: Upstream, cohort: str | None) -> list[Unit]:
        raise NotImplementedError

    def upstream_addresses(self, study: Study, cohort: str | None) -> dict[str, "Stage"]:
        """The pointers that it reads, each with its stage. A stage with nothing to do has none to give."""
        if not self.settings_for(study, cohort):
            return {}
        cohorts = {None, *self.cohorts_read(study, cohort)}
        parts = [(stage, part) for stage in self.upstream for part in stage.partitions(study) if part in cohorts]
        return {address(stage.name, part): stage for stage, part in parts if stage.settings_for(study, part)}


@dataclass(frozen=True)
class CohortStage(Stage):
    """Works on one cohort at a time."""

    settings: Callable[[Study, str], Mapping[str, object]]
    build: Callable[["Run", Upstream, str], Iterable[Unit]]
    files: Callable[[Study, str], list[Path]] | None = None

    @property
    def is_source(self) -> bool:
        return self.files is not None

    def partitions(self, study: Study) -> list[str | None]:
        return [*study.cohorts]

    def settings_for(self, study: Study, cohort: str | None) -> Mapping[str, object]:
        return self.settings(study, str(cohort))

    def files_for(self, study: Study, cohort: str | None) -> list[Path]:
        return self.files(study, str(cohort)) if self.files else []

    def cohorts_read(self, study: Study, cohort: str | None) -> Iterable[str]:
        return [str(cohort)]

    def units(self, run: "Run", upstream: Upstream, cohort: str | None) -> list[Unit]:
        return list(self.build(run, upstream, str(cohort)))


@dataclass(frozen=True)
class PooledStage(Stage):
    """Always reads all of its cohorts, whichever were asked for."""

    cohorts: Callable[[Study], Mapping[str, list[str]]]
    """The cohorts of each model or analysis that it runs."""
    build: Callable[["Run", Upstream, str, list[str]], Iterable[Unit]]

    def partitions(self, study: Study) -> list[str | None]:
        return [None]

    def settings_for(self, study: Study, cohort: str | None) -> Mapping[str, object]:
        return {name: [study.methods[name], cohorts] for name, cohorts in self.cohorts(study).items()}

    def cohorts_read(self, study: Study, cohort: str | None) -> Iterable[str]:
        return {cohort for cohorts in self.cohorts(study).values() for cohort in cohorts}

    def units(self, run: "Run", upstream: Upstream, cohort: str | None) -> list[Unit]:
        planned = self.cohorts(run.study).items()
        return [unit for name, cohorts in planned for unit in self.build(run, upstream, name, cohorts)]
