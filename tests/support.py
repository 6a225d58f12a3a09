"""Builders that tests of every subject share."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from cogspan.compute import SERIAL
from cogspan.sample import VISIT_ORDER, Sample
from cogspan.store.query import open_warehouse

COMMAND = [sys.executable, "-m", "cogspan.orchestration.cli"]


def sample_of(visits, features=None, origins=None, cohort="synthetic"):
    """A Sample from columns of equal length. The base columns that are not given get plain defaults."""
    visits = pl.DataFrame(visits, strict=False)
    defaults = {
        "cohort": pl.lit(cohort),
        "participant_id": pl.format("p{}", pl.int_range(pl.len())),
        "visit_id": pl.lit("1"),
        "age": pl.lit(None, pl.Float64),
        "sex": pl.lit(None, pl.String),
        "site": pl.lit(None, pl.String),
        "is_reference": pl.lit(True),
    }
    visits = visits.with_columns(**{name: value for name, value in defaults.items() if name not in visits})
    visits = visits.with_columns(pl.col("participant_id", "visit_id").cast(pl.String))
    if "person" not in visits:
        visits = visits.with_columns(person=pl.format("{}/{}", "cohort", "participant_id"))
    if "time" not in visits:
        visits = visits.with_columns(time=(pl.col("age") - pl.col("age").min().over("person")).fill_null(0))
    visits = visits.with_columns(pl.selectors.numeric().cast(pl.Float64).fill_nan(None))
    sets = {name: pl.DataFrame(frame).cast(pl.Float64).fill_nan(None) for name, frame in (features or {}).items()}
    sets = {name: frame.select(sorted(frame.columns)) for name, frame in sets.items()}
    order = visits.select(pl.arg_sort_by(VISIT_ORDER, nulls_last=True)).to_series()
    return Sample(visits, sets, origins=origins or {}).take(order)


@dataclass
class Published:
    """A results folder, and what the run that filled it did."""

    results: Path
    journal: object = None

    def query(self, sql, as_of=None):
        with open_warehouse(self.results, as_of) as warehouse:
            return warehouse.sql(sql).pl()

    @property
    def statuses(self):
        """The status of each (cohort, name)."""
        rows = self.query("SELECT cohort, name, status FROM analysis_status").rows()
        return {(cohort, name): status for cohort, name, status in rows}

    def assert_all_done(self):
        assert self.query("FROM analysis_status WHERE status <> 'done'").rows() == [], self.journal


def run_study(folder, results, compute=SERIAL, report=False):
    """Run a study through the pipeline's stages, without Dagster around them."""
    from cogspan.pipeline.refresh import refresh
    from cogspan.study.load import load_study

    return Published(Path(results), refresh(load_study(folder), Path(results), compute, report=report))


def cogspan(*arguments, **options):
    """Run the real command."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options)
