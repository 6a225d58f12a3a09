"""Variables as the numeric columns of a regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray


@dataclass(frozen=True)
class Design:
    """How variables become columns. `levels` is plain data, so a fitted model can store it.

    A numeric variable (levels None) is one column. A categorical one has a 0/1 column per level after its first.
    """

    levels: dict[str, list[str] | None]

    @classmethod
    def of(cls, rows: pl.DataFrame, variables: Sequence[str]) -> Self:
        return cls(
            {
                name: rows[name].drop_nulls().unique().sort().to_list() if rows.schema[name] == pl.String else None
                for name in variables
            }
        )

    @property
    def terms(self) -> list[tuple[str, str | None]]:
        """The variable and level of each column."""
        terms: list[tuple[str, str | None]] = []
        for name, levels in self.levels.items():
            terms += [(name, None)] if levels is None else [(name, level) for level in levels[1:]]
        return terms

    @property
    def names(self) -> list[str]:
        return [name if level is None else f"{name}={level}" for name, level in self.terms]

    def matrix(self, rows: pl.DataFrame) -> NDArray[np.float64]:
        """The columns, without an intercept. NaN stands for a missing value, an absent variable or an unseen level."""
        matrix = np.full((rows.height, len(self.terms)), np.nan)
        for position, (name, level) in enumerate(self.terms):
            if name not in rows:
                continue
            column = pl.col(name)
            if level is not None:
                text = column.cast(pl.String)
                column = pl.when(text.is_in(self.levels[name] or [])).then(text == level)
            matrix[:, position] = rows.select(column.cast(pl.Float64)).to_series().to_numpy()
        return matrix
