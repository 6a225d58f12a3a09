"""What one unit of work hands back."""

from dataclasses import dataclass, field

import polars as pl

from cogspan.state import State
from cogspan.tables.core import CHECKS, DATA_ISSUES
from cogspan.tables.schema import VISIT_KEY, Table


@dataclass(frozen=True)
class Origin:
    """Where a variable came from, for analyses that must avoid circularity."""

    built_from: tuple[str, ...] = ()
    """The variables that went into it. In a `Sample`, also those that went into them."""
    trained_on: tuple[str, ...] = ()
    """The cohorts that its model was fitted on."""


@dataclass
class Outcome:
    """Results, free of names: the pipeline fills the `analysis`, `model`, `name` and `cohort` columns left out."""

    tables: dict[Table, pl.DataFrame] = field(default_factory=dict)
    variables: pl.DataFrame | None = None
    """The visit key and a column per new variable, for later tiers and `visit_scores`."""
    origins: dict[str, Origin] = field(default_factory=dict)
    features: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Feature sets by name: the visit key and a column per feature."""
    fitted: State | None = None
    files: dict[str, bytes] = field(default_factory=dict)
    """Files to publish beside the warehouse, such as a weight map. They hold nothing about one person."""
    voxel_values: bytes | None = None
    """One map as a Parquet file. It lives as long as a row of the `images` table names it in `stored_file`."""

    def add(self, table: Table, rows: pl.DataFrame | list[dict[str, object]]) -> None:
        """Append rows to a table."""
        frame = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, infer_schema_length=None, strict=False)
        if frame.height:
            earlier = [self.tables[table]] if table in self.tables else []
            self.tables[table] = pl.concat([*earlier, frame], how="diagonal_relaxed")

    def check(self, check_name: str, is_passed: bool, detail: str) -> None:
        """Record a check. `detail` reaches the report and the Dagster UI, so it names no participant."""
        self.add(CHECKS, [{"check_name": check_name, "is_passed": bool(is_passed), "detail": detail}])

    def leave_out(self, visits: pl.DataFrame, reason: str, variable: str | None = None) -> None:
        """List visits that were not used, and why."""
        self.add(DATA_ISSUES, visits.select(VISIT_KEY).with_columns(variable=pl.lit(variable), reason=pl.lit(reason)))
