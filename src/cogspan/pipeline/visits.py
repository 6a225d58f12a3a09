"""The visits tier: a cohort's files become its visits and feature tables."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from cogspan.cohorts.files import table_files
from cogspan.pipeline.run import Run
from cogspan.pipeline.stage import CohortStage, Upstream
from cogspan.readers.paths import find_files, owners
from cogspan.store.pointers import Unit, address
from cogspan.store.work import Deferred, Method
from cogspan.study.settings import Study
from cogspan.tables.core import FEATURE_SUMMARIES, INPUT_FILES, VISITS


def _files(study: Study, cohort: str) -> list[Path]:
    return table_files(study.cohorts[cohort], study.folder)


def _table_settings(study: Study, cohort: str) -> dict[str, object]:
    return {"visits": study.cohorts[cohort].model_copy(update={"reinstated": []})}


def _read_visits(run: Run, upstream: Upstream, cohort: str) -> Iterator[Unit]:
    study = run.study

    def files() -> dict[str, Path]:
        return run.by_relative_path(_files(study, cohort))

    def read() -> Unit:
        inputs = {
            "cohort": cohort,
            "settings": _table_settings(study, cohort)["visits"],
            "files": Deferred(lambda: study.folder, files),
        }
        unit = run.compute(Method("cogspan.cohorts.read", "read_cohort"), inputs, "visits", cohort)
        listed = run.objects.put_rows(INPUT_FILES.name, cohort, _input_files(run, cohort, files()))
        return unit.with_stored(tables=unit.stored.tables | {INPUT_FILES.name: listed})

    yield run.attempt_reading("visits", cohort, read)


def _input_files(run: Run, cohort: str, files: dict[str, Path]) -> pl.DataFrame:
    """A file that is named after one person is listed as theirs, so that their withdrawal removes it."""
    owner_of: dict[Path, str | None] = {}
    for table in run.study.cohorts[cohort].tables:
        found = find_files(table, run.study.folder)
        for file, owner in zip(found, owners(found, table), strict=True):
            owner_of[file.path] = owner_of[file.path.with_suffix(".json")] = owner or file.participant
    rows = [(cohort, owner_of.get(file), name, run.work.checksums(file)) for name, file in files.items()]
    return pl.DataFrame(rows, INPUT_FILES.schema, orient="row")


def reading_of(upstream: Upstream, cohort: str) -> Unit:
    """The cohort's visits unit. Its status is `failed` if no delivery was ever accepted."""
    return upstream[address(VISITS_STAGE.name, cohort)].units[0]


def _summarise_features(run: Run, upstream: Upstream, cohort: str) -> Iterator[Unit]:
    reading = reading_of(upstream, cohort)
    if stored := reading.stored.features:
        sets = Deferred(lambda: {name: run.objects.scan(file) for name, file in stored.items()}, lambda: stored)
        method = Method("cogspan.pipeline.feature_summaries", "summarise")
        unit = run.attempt(
            "visits", cohort, lambda: run.compute(method, {"features": sets}, "visits", cohort, reading.rests_on)
        )
        yield unit.with_stored(features=stored)


VISITS_STAGE = CohortStage(
    "visits",
    "Reads and joins a cohort's tables: one row per visit. What is left out goes to `data_issues`.",
    VISITS,
    upstream=(),
    settings=_table_settings,
    build=_read_visits,
    files=_files,
)

FEATURES_STAGE = CohortStage(
    "feature_tables",
    "A cohort's feature sets, each a view `features_NAME` over Parquet, and a summary of every feature.",
    FEATURE_SUMMARIES,
    upstream=(VISITS_STAGE,),
    settings=lambda study, cohort: {"visits": None},
    build=_summarise_features,
)
