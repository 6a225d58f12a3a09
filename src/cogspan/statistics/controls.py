"""Covariates and blocks as one thing that can be regressed out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.errors import Skipped
from cogspan.statistics.regression import NEGLIGIBLE, Floats, sums_by

Integers = NDArray[np.intp]

MOST_LEVELS = 200


@dataclass(frozen=True)
class Controls:
    blocks: Integers
    """Each row's block, numbered from 0. Without blocks all are in one, which is the intercept."""
    basis: Floats
    """Orthonormal columns that span the covariates within blocks."""

    def with_columns(self, columns: Floats) -> Self:
        """These controls and further columns, whose lengths are near 1."""
        if not columns.size:
            return self
        left, singular, _ = np.linalg.svd(self.residuals(columns), full_matrices=False)
        return replace(self, basis=np.column_stack([self.basis, left[:, singular > NEGLIGIBLE]]))

    @property
    def block_count(self) -> int:
        return int(self.blocks.max()) + 1

    @property
    def terms(self) -> int:
        return self.block_count + self.basis.shape[1]

    def residuals(self, columns: Floats) -> Floats:
        means = sums_by(self.blocks, columns) / np.bincount(self.blocks)[:, None]
        centred = columns - means[self.blocks]
        return centred - self.basis @ (self.basis.T @ centred)


@dataclass(frozen=True)
class Covariates:
    """Covariates as arrays, so that the controls of many subsets of the rows are quick to make."""

    numeric: dict[str, Floats]
    categorical: dict[str, Integers]
    named: Sequence[str]
    """Those that must not be collinear. The others were implied, and may repeat them."""
    blocks: Integers

    @classmethod
    def of(
        cls, rows: pl.DataFrame, named: Sequence[str], implied: Sequence[str] = (), blocks: Sequence[str] = ()
    ) -> Self:
        columns = {name: rows[name] for name in (*named, *implied)}
        numeric = {name: floats(column) for name, column in columns.items() if column.dtype.is_numeric()}
        categorical = {name: group_numbers(rows, [name]) for name in columns if name not in numeric}
        return cls(numeric, categorical, named, group_numbers(rows, blocks))

    def take(self, rows: Integers) -> Self:
        return replace(
            self,
            numeric={name: values[rows] for name, values in self.numeric.items()},
            categorical={name: values[rows] for name, values in self.categorical.items()},
            blocks=_renumbered(self.blocks[rows]),
        )

    def ranked(self) -> Self:
        return replace(self, numeric={name: ranks(values) for name, values in self.numeric.items()})

    def controls(self) -> Controls:
        """A constant covariate changes nothing, and collinear ones raise `Skipped`."""
        columns = {name: values[:, None] for name, values in self.numeric.items() if np.ptp(values)}
        for name, values in self.categorical.items():
            levels = _renumbered(values)
            require_few_levels(name, levels.max() + 1)
            columns[name] = np.eye(levels.max() + 1)[levels, 1:]
        nothing = np.empty((len(self.blocks), 0))
        named = np.hstack([nothing, *(columns.pop(name) for name in self.named if name in columns)])
        centred = np.hstack([named, *columns.values()])
        centred -= centred.mean(axis=0)
        centred /= np.linalg.norm(centred, axis=0)
        count = named.shape[1]
        if 1 < count < len(named) and np.linalg.matrix_rank(centred[:, :count], NEGLIGIBLE) < count:
            raise Skipped(f"the covariates are collinear; remove one of {', '.join(self.named)}")
        return Controls(self.blocks, nothing).with_columns(centred)


def floats(column: pl.Series) -> Floats:
    """NaN stands for null."""
    return column.to_numpy().astype(np.float64, copy=False)


def ranks(values: Floats) -> Floats:
    """From 1, with ties at their mean rank."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[place]


def group_numbers(rows: pl.DataFrame, variables: Sequence[str]) -> Integers:
    """A number from 0 for each combination of the variables' values."""
    if not variables:
        return np.zeros(rows.height, dtype=np.intp)
    return rows.select(pl.struct(*dict.fromkeys(variables)).rank("dense")).to_series().to_numpy().astype(np.intp) - 1


def require_few_levels(variable: str, levels: int) -> None:
    if levels > MOST_LEVELS:
        raise Skipped(f"'{variable}' has over {MOST_LEVELS} levels; group them, or make it a correlation's `block`")


def _renumbered(groups: Integers) -> Integers:
    return (np.bincount(groups) > 0).cumsum()[groups] - 1
