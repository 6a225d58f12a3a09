"""How a proxy's inputs are taken from a table of visits."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.errors import Skipped
from cogspan.reserve.clinical import MEASURES, SETS, SOURCES, with_sources
from cogspan.reserve.derived_inputs import MocaTable, UnitError, check_unit, possible, work_out
from cogspan.reserve.settings import ProxySettings, ReserveSettings


def known(rows: pl.DataFrame, names: Iterable[str]) -> list[str]:
    """Those of the variables that have a value in some row."""
    return [name for name in names if name in rows and rows[name].null_count() < rows.height]


def require_same_types(levels: dict[str, list[str] | None], rows: pl.DataFrame) -> None:
    for name in known(rows, levels):
        if (rows.schema[name] == pl.String) != (levels[name] is not None):
            kind = "a number" if levels[name] is None else "categorical"
            raise Skipped(f"{name} was {kind} in the fit, and is not here; map it the same way")


@dataclass(frozen=True)
class Inputs:
    values: pl.DataFrame
    """A column for each of the recipe's measures."""
    impossible: dict[str, NDArray[np.bool_]]
    """By measure, the rows whose value nobody can have. It is missing from `values`."""


@dataclass(frozen=True)
class Recipe:
    inputs: list[str]
    is_clinical: bool = False
    """Whether the inputs are those of the paper, which have known units and can be worked out from other measures."""
    clinical: dict[str, str] = field(default_factory=dict)
    moca_table: MocaTable = "monsell"

    @classmethod
    def of(cls, proxy: ProxySettings, settings: ReserveSettings) -> Self:
        if isinstance(proxy.inputs, list):
            return cls(proxy.inputs)
        return cls(list(SETS[proxy.inputs]), True, settings.clinical, settings.moca_table)

    @property
    def variables(self) -> dict[str, str]:
        """The study's variable for each measure that is read."""
        if not self.is_clinical:
            return {name: name for name in self.inputs}
        # With `amnart50: amnart`, the study's `amnart` is not the 45-item score.
        claimed = set(self.clinical.values()) - set(self.clinical)
        return {name: self.clinical.get(name, name) for name in with_sources(tuple(self.inputs)) if name not in claimed}

    def check_units(self, rows: pl.DataFrame) -> None:
        """Raise UnitError if one cohort's clinical measures are not in the paper's units."""
        sources = {source for sources in SOURCES.values() for source in sources}
        for name, variable in self.variables.items():
            if not (self.is_clinical and name in MEASURES and known(rows, [variable])):
                continue
            if rows.schema[variable] != pl.String:
                check_unit(name, rows[variable].to_numpy())
            elif name in sources or name in SOURCES:
                raise UnitError(f"{variable} is categorical; map it as a number of {MEASURES[name].unit}")

    def take(self, rows: pl.DataFrame) -> Inputs:
        blank = pl.Series(np.full(rows.height, np.nan), nan_to_null=True)
        columns = dict.fromkeys(self.inputs, blank) | {
            name: rows[variable] if known(rows, [variable]) else blank for name, variable in self.variables.items()
        }
        impossible = {}
        # Sources come before what is worked out from them.
        for name in with_sources(tuple(self.inputs)) if self.is_clinical else ():
            if name not in MEASURES or columns.setdefault(name, blank).dtype == pl.String:
                continue
            given = columns[name].cast(pl.Float64).to_numpy()
            values = possible(name, given)
            impossible[name] = ~np.isnan(given) & np.isnan(values)
            if name in SOURCES:
                sources = np.array([columns[source].to_numpy() for source in SOURCES[name]])
                is_wanted = np.isnan(values) & ~np.isnan(sources).any(axis=0)
                values = np.where(is_wanted, work_out(name, list(sources), self.moca_table), values)
                impossible[name] |= is_wanted & np.isnan(values)
            columns[name] = pl.Series(values, nan_to_null=True)
        return Inputs(pl.DataFrame(columns), impossible)
