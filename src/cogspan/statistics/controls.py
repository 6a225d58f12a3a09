"""Covariates and blocks as one thing that can be regressed out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.design import Design
from cogspan.errors import Skipped
from cogspan.statistics.regression import NEGLIGIBLE, Floats, sums_by

MOST_LEVELS = 200


@dataclass(frozen=True)
class Controls:
    blocks: NDArray[np.intp]
    """Each row's block, numbered from 0. Without blocks all are in one, which is the intercept."""
    basis: Floats
    """Orthonormal columns that span the covariates within blocks."""

    @classmethod
    def of(
        cls, rows: pl.DataFrame, covariates: Sequence[str], implied: Sequence[str] = (), blocks: Sequence[str] = ()
    ) -> Self:
        """Collinear `covariates` raise `Skipped`. `implied` ones may repeat them, and constant ones change nothing."""
        named = _standardised(_columns(rows, covariates))
        if named.shape[1] < rows.height and _basis(named).shape[1] < named.shape[1]:
            raise Skipped(f"the covariates are collinear; remove one of {', '.join(covariates)}")
        columns = np.column_stack([named, _standardised(_columns(rows, implied))])
        return cls(group_numbers(rows, blocks), np.empty((rows.height, 0))).with_columns(columns)

    def with_columns(self, columns: Floats) -> Self:
        """These controls and further columns, whose lengths are near 1."""
        if not columns.size:
            return self
        return type(self)(self.blocks, np.column_stack([self.basis, _basis(self.residuals(columns))]))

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


def group_numbers(rows: pl.DataFrame, variables: Sequence[str]) -> NDArray[np.intp]:
    """A number from 0 for each combination of the variables' values."""
    if not variables:
        return np.zeros(rows.height, dtype=np.intp)
    return rows.select(pl.struct(*dict.fromkeys(variables)).rank("dense") - 1).to_series().to_numpy().astype(np.intp)


def design_of(rows: pl.DataFrame, variables: Sequence[str]) -> Design:
    design = Design.of(rows, variables)
    for name, levels in design.levels.items():
        if levels and len(levels) > MOST_LEVELS:
            raise Skipped(f"'{name}' has over {MOST_LEVELS} levels; group them, or make it a correlation's `block`")
    return design


def _columns(rows: pl.DataFrame, variables: Sequence[str]) -> Floats:
    return design_of(rows, variables).matrix(rows)


def _standardised(columns: Floats) -> Floats:
    varying = columns[:, np.ptp(columns, axis=0) > 0]
    centred = varying - varying.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)


def _basis(columns: Floats) -> Floats:
    left, singular, _ = np.linalg.svd(columns, full_matrices=False)
    return left[:, singular > NEGLIGIBLE]
