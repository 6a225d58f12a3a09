"""Cross-fitted training of a proxy: filling, tuning and boosting all happen without the fold that they will score."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cogspan.compute import SERIAL, Compute
from cogspan.design import Design
from cogspan.errors import Skipped
from cogspan.reserve.filling import Filler
from cogspan.reserve.normal import Array
from cogspan.reserve.proxy import Member, Proxy, fewest_inputs, input_of_column
from cogspan.reserve.recipe import Recipe, known
from cogspan.reserve.tuning import Budget, Tuned, tune
from cogspan.seeds import person_draws, person_folds, seed_for

FOLDS = 4
"""Each fold is a quarter, so that the first one left out is also the paper's 75/25 split."""
TEST_FOLD = 0
FEWEST_PEOPLE = 50
MOST_COLUMNS = 200


def folds_of(people: Iterable[str], seed: int) -> NDArray[np.intp]:
    return person_folds(people, FOLDS, seed, "reserve")


@dataclass(frozen=True)
class Trained:
    proxy: Proxy
    """Without its `reference`, which comes from scoring."""
    tuned: list[Tuned]
    people: list[int]
    """How many trained each member."""


@dataclass(frozen=True)
class _Work:
    X: Array
    targets: Array
    folds: NDArray[np.intp]
    tuning_folds: NDArray[np.intp]
    draws: Array
    budget: Budget
    seed: int

    def training_rows(self, fold: int) -> NDArray[np.bool_]:
        return (self.folds != fold) & np.isfinite(self.targets[:, fold])


def train_proxy(
    recipe: Recipe,
    inputs: pl.DataFrame,
    targets: Array,
    people: list[str],
    budget: Budget,
    *,
    seed: int = 0,
    least_inputs: float = 1 / 3,
    tuning_folds: int = 10,
    compute: Compute = SERIAL,
) -> Trained:
    """Train on one row a person from `recipe.take`. Column k of `targets` is the index as fitted without fold k."""
    # Inputs, categories and ranges that only people without an index have teach the trees nothing.
    has_index = np.isfinite(targets.sum(axis=1))
    inputs, targets, people = inputs.filter(has_index), targets[has_index], list(compress(people, has_index))
    varying = [name for name in known(inputs, recipe.inputs) if inputs[name].drop_nulls().n_unique() > 1]
    if not varying:
        raise Skipped("none of its inputs is known and varies among the people with an index")
    design = Design.of(inputs, varying)
    if len(design.terms) > MOST_COLUMNS:
        raise Skipped(f"its inputs make {len(design.terms)} columns, over {MOST_COLUMNS}; merge rare categories")
    X = design.matrix(inputs)
    present = (~(np.isnan(X) @ input_of_column(design.levels))).sum(axis=1)
    is_usable = present >= fewest_inputs(len(varying), least_inputs)
    work = _Work(
        X,
        np.where(is_usable[:, None], targets, np.nan),
        folds_of(people, seed),
        person_folds(people, tuning_folds, seed, "reserve tuning"),
        np.column_stack([person_draws(people, seed, "reserve filling", name) for name in design.names]),
        budget,
        seed,
    )
    if is_usable.sum() < FEWEST_PEOPLE:
        raise Skipped(f"{is_usable.sum()} people have an index and enough of its inputs, and it needs {FEWEST_PEOPLE}")
    fits = list(compute.map(_train_member, work, range(FOLDS), "Tuning a reserve proxy"))
    numeric = [name for name in known(inputs, inputs.columns) if inputs.schema[name] != pl.String]
    ranges = {name: np.nanpercentile(inputs[name].to_numpy(), [0, 100]).tolist() for name in numeric}
    return Trained(
        Proxy(recipe, design.levels, [member for member, _ in fits], least_inputs, ranges, np.empty(0)),
        [tuned for _, tuned in fits],
        [int(work.training_rows(fold).sum()) for fold in range(FOLDS)],
    )


def _train_member(work: _Work, fold: int) -> tuple[Member, Tuned]:
    rows = work.training_rows(fold)
    y, seed = work.targets[rows, fold], seed_for(work.seed, "reserve proxy", fold)
    filler = Filler.fit(work.X[rows], y)
    X = filler.for_training(work.X[rows], y, work.draws[rows])
    tuned = tune(X, y, work.tuning_folds[rows], work.budget, seed)
    return Member(tuned.train(X, y, seed), filler), tuned
