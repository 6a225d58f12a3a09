"""An outcome as objects on disk."""

from collections.abc import Callable

import polars as pl
from pydantic import BaseModel, ConfigDict

from cogspan.outcome import Origin, Outcome
from cogspan.store.objects import Objects
from cogspan.tables.core import FEATURES, VARIABLES
from cogspan.tables.schema import Table


class Record(BaseModel):
    """Something that the store keeps as JSON. It holds names and counts, and nothing about a participant."""

    model_config = ConfigDict(frozen=True)


class Stored(Record):
    """The fields of an `Outcome`, with object names in place of content."""

    tables: dict[str, str] = {}
    row_counts: dict[str, int] = {}
    variables: str | None = None
    origins: dict[str, Origin] = {}
    features: dict[str, str] = {}
    fitted: str | None = None
    files: dict[str, str] = {}
    voxel_values: str | None = None
    skipped: str | None = None
    """The reason, when the method declined."""

    def objects(self) -> list[str]:
        single = [name for name in (self.variables, self.fitted, self.voxel_values) if name]
        return [*self.tables.values(), *self.features.values(), *self.files.values(), *single]

    def with_rows_replaced(self, replace: Callable[[str], str]) -> "Stored":
        """The same record over other versions of its tables and feature sets."""
        tables = {table: replace(name) for table, name in self.tables.items()}
        features = {feature_set: replace(name) for feature_set, name in self.features.items()}
        return self.model_copy(update={"tables": tables, "features": features})


def store_outcome(objects: Objects, outcome: Outcome, name: str, cohort: str) -> Stored:
    """Label an outcome's rows with the work's name and cohort, hold them to their tables, and write them."""

    def labelled(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
        labels = {"analysis": name, "model": name, "name": name, "cohort": cohort}
        declared = {column: label for column, label in labels.items() if column in table.schema}
        return table.conform(
            rows.with_columns(
                (pl.col(column).fill_null(label) if column in rows else pl.lit(label)).alias(column)
                for column, label in declared.items()
            )
        )

    def put(kind: str, table: Table, rows: pl.DataFrame) -> str:
        return objects.put_rows(kind, cohort, labelled(table, rows))

    tables = {table: rows for table, rows in outcome.tables.items() if rows.height}
    variables, voxels = outcome.variables, outcome.voxel_values
    return Stored(
        tables={table.name: put(table.name, table, rows) for table, rows in tables.items()},
        row_counts={table.name: rows.height for table, rows in tables.items()},
        variables=None if variables is None else put("_variables", VARIABLES, variables),
        origins=outcome.origins,
        features={feature_set: put(FEATURES.name, FEATURES, rows) for feature_set, rows in outcome.features.items()},
        fitted=None if outcome.fitted is None else objects.put_state(cohort, outcome.fitted),
        files={file: objects.put_bytes("_files", cohort, content) for file, content in outcome.files.items()},
        voxel_values=objects.put_bytes("voxel_values", cohort, voxels, ".parquet") if voxels else None,
    )
