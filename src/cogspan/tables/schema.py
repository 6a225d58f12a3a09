"""What a table's declaration holds, and how rows are held to it."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

ColumnType = Literal["text", "integer", "real", "boolean"]

POLARS_TYPES: dict[ColumnType, type[pl.DataType]] = {
    "text": pl.String,
    "integer": pl.Int64,
    "real": pl.Float64,
    "boolean": pl.Boolean,
}


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    description: str
    unit: str | None = None

    @property
    def comment(self) -> str:
        return f"{self.description} Unit: {self.unit}." if self.unit else self.description


@dataclass(frozen=True)
class Table:
    """A warehouse table. A row about one person must have `cohort` and `participant_id`: withdrawal goes by them."""

    name: str
    description: str = field(compare=False)
    columns: tuple[Column, ...] = field(compare=False)
    key: tuple[str, ...] = field(default=(), compare=False)
    """The columns that no two rows share. Empty for a plain list."""
    is_open: bool = field(default=False, compare=False)
    """Whether the study's own variables follow the declared columns."""

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({column.name: POLARS_TYPES[column.type] for column in self.columns})

    def conform(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows with declared types, NULL for NaN and for columns left out, in an order set by their content."""
        schema = self.schema
        extra = [name for name in rows.columns if name not in schema]
        if extra and not self.is_open:
            raise ValueError(f"{self.name} does not declare {extra}")
        if rows.width == 0:
            return pl.DataFrame(schema=schema)
        absent = [pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in rows]
        rows = rows.with_columns(absent).select(*schema, *extra).cast(dict(schema))  # type: ignore[arg-type]
        rows = rows.with_columns(pl.col(pl.Float64, pl.Float32).fill_nan(None))
        if self.key and rows.select(self.key).is_duplicated().any():
            raise ValueError(f"{self.name} has rows that share {self.key}")
        return rows.sort(self.key or list(schema))


COHORT = Column("cohort", "text", "The cohort's name in the study file, or `pooled`.")
PARTICIPANT_ID = Column("participant_id", "text", "The participant's id within the cohort.")
VISIT_ID = Column("visit_id", "text", "The visit's id within the participant. Order visits by `time`, never by id.")
ANALYSIS = Column("analysis", "text", "The analysis's name in the study file.")
MODEL = Column("model", "text", "The model's name in the study file.")
NAME = Column("name", "text", "The model or analysis, or `visits` and `images` for the reading of a cohort.")

VISIT_COLUMNS = (COHORT, PARTICIPANT_ID, VISIT_ID)
VISIT_KEY = ("cohort", "participant_id", "visit_id")
