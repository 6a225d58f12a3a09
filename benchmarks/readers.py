"""Reading a biobank export against a bare polars scan of the same columns, and wide feature tables."""

import multiprocessing
import resource
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.measure import Row, timed
from cogspan.cohorts.read import read_cohort
from cogspan.cohorts.settings import CohortSettings
from cogspan.tables.core import VISITS

ROWS, COLUMNS, MAPPED = 500_000, 2_000, 50
PAPER_PEOPLE, PAPER_FEATURES = 5_000, 1_400
_DISTINCT_ROWS = 2_000


def write_export(path: Path, rows: int, columns: int, missing: float) -> None:
    """Synthetic. Ids and ages differ in every row, and the other cells repeat a block of rows, to save time."""
    rng = np.random.default_rng(0)
    values = rng.normal(50, 10, (_DISTINCT_ROWS, columns - 2)).round(2)
    values[rng.random(values.shape) < missing] = np.nan
    block = pl.DataFrame(values).fill_nan(None)
    lines = block.write_csv(include_header=False).encode().splitlines(keepends=True)
    with path.open("wb") as file:
        file.write(",".join(["eid", "age", *block.columns]).encode() + b"\n")
        for row, age in enumerate(rng.uniform(45, 80, rows)):
            file.write(b"%d,%.2f," % (1_000_000 + row, age) + lines[row % _DISTINCT_ROWS])


def _mapped() -> list[str]:
    return [f"column_{at}" for at in np.linspace(0, COLUMNS - 3, MAPPED - 2).astype(int)]


def _read(path: Path) -> pl.DataFrame:
    table = {"path": path.name, "participant": "eid", "columns": {name: name for name in ("age", *_mapped())}}
    return read_cohort("export", CohortSettings(tables=[table]), path.parent).tables[VISITS]


def _scan(path: Path) -> pl.DataFrame:
    return pl.scan_csv(path).select("eid", "age", *_mapped()).collect()


def _measured(reader: str, path: Path) -> tuple[float, float, float]:
    """Seconds, the sum of all values read, and peak memory in GB. Run in a process of its own."""
    timing = timed(lambda: {"cogspan": _read, "polars": _scan}[reader](path), repeats=2)
    total = timing.answer.select("age", *_mapped()).sum().sum_horizontal().item()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return timing.seconds, total, peak / 1e9


def peers(rows: int = ROWS) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        write_export(path := Path(folder) / "export.csv", rows, COLUMNS, missing=0.3)
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            peer_seconds, expected, _ = pool.apply(_measured, ("polars", path))
            seconds, total, peak = pool.apply(_measured, ("cogspan", path))
        np.testing.assert_allclose(total, expected, rtol=1e-12)
        yield Row(
            "Read and check an export",
            f"{rows:,} rows × {COLUMNS:,} columns ({path.stat().st_size / 1e9:.1f} GB of CSV), {MAPPED} mapped",
            seconds,
            f"same sum of all values; peak memory {peak:.1f} GB; the peer only parses",
            "polars scan_csv",
            peer_seconds,
            target=0.5,
        )


def scaling(scale: float) -> Iterator[Row]:
    people = round(PAPER_PEOPLE * scale)
    table = {"path": "wide.csv", "participant": "eid", "columns": {"age": "age"}, "features": {"all": "column_.*"}}
    with TemporaryDirectory() as folder:
        write_export(Path(folder) / "wide.csv", people, PAPER_FEATURES + 2, missing=0.01)
        timing = timed(lambda: read_cohort("wide", CohortSettings(tables=[table]), Path(folder)))
        expected = pl.scan_csv(Path(folder) / "wide.csv").select("column_0", "column_1399").collect()
    features = timing.answer.features["all"]
    assert features.width == PAPER_FEATURES + 3 and features.select(expected.columns).equals(expected)
    yield Row("Read and check a feature table", f"{people:,} × {PAPER_FEATURES:,}", timing.seconds, "values as written")
