"""Cross-validated accuracy against shuffled ages (Anatürk et al. 2021; Ojala and Garriga 2010).

The true ages and every shuffle go through one and the same learner. Settings that had been tuned on the true ages
would suit them better than any shuffle, and the test would reject too often.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from cogspan.compute import SERIAL, Compute
from cogspan.errors import Skipped
from cogspan.learners.base import Matrix
from cogspan.learners.parallel_boosting import BinnedFold
from cogspan.learners.rows import FEWEST_ROWS, as_features, by_chunks
from cogspan.learners.scaling import Scaling
from cogspan.seeds import seed_for


@dataclass(frozen=True)
class NullFold:
    """Positions in the ages, and those people's features, prepared without sight of any age."""

    train: NDArray[np.intp]
    test: NDArray[np.intp]
    train_X: Matrix
    test_X: Matrix


@dataclass(frozen=True)
class ModelNull:
    """Each dict is keyed by `r2`, `rmse` and `mae`, which pool the held-out predictions of all folds."""

    learner: str
    observed: dict[str, float]
    null: dict[str, NDArray[np.float64]]
    p: dict[str, float]


@dataclass(frozen=True)
class _Trees:
    """The settings that Anatürk et al. chose for brain age."""

    name: ClassVar[str] = "180 boosted trees of depth 2, learning rate 0.1"
    block: ClassVar[int] = 32

    bins: BinnedFold

    @classmethod
    def of(cls, train_X: Matrix, test_X: Matrix) -> Self:
        return cls(BinnedFold.of(train_X, test_X))

    def predict(self, outcomes: Matrix) -> NDArray[np.float64]:
        return self.bins.predict(outcomes, trees=180, rate=0.1)


@dataclass(frozen=True)
class _Ridge:
    """One decomposition of a fold's features serves every shuffle and every penalty."""

    name: ClassVar[str] = "ridge regression, with each shuffle's penalty set by marginal likelihood"
    block: ClassVar[int] = 256

    variances: Matrix
    train_scores: Matrix
    """Orthonormal columns."""
    test_scores: Matrix

    @classmethod
    def of(cls, train_X: Matrix, test_X: Matrix) -> Self:
        scaling = Scaling.fit(train_X)
        train, test = by_chunks(scaling.apply, train_X), by_chunks(scaling.apply, test_X)
        mean = train.mean(axis=0)
        train -= mean
        test -= mean
        is_wide = train.shape[1] > len(train)
        variances, axes = np.linalg.eigh(train @ train.T if is_wide else train.T @ train)
        is_real = variances > 1e-9 * max(variances.max(), 1)
        variances, axes = variances[is_real], axes[:, is_real]
        if is_wide:
            return cls(variances, axes, test @ train.T @ axes / variances)
        axes /= np.sqrt(variances)
        return cls(variances, train @ axes, test @ axes)

    def predict(self, outcomes: Matrix) -> NDArray[np.float64]:
        means = outcomes.mean(axis=0)
        centred = outcomes - means
        parts = self.train_scores.T @ centred
        penalties = (self.variances.sum() / len(outcomes) or 1) * np.logspace(-3, 3, 25)
        fitted = self.variances / (self.variances + penalties[:, None])
        unexplained = np.maximum((centred**2).sum(axis=0) - fitted @ parts**2, 1e-12)
        deviance = (len(outcomes) - 1) * np.log(unexplained) - np.log1p(-fitted).sum(axis=1, keepdims=True)
        return means + self.test_scores @ (fitted[deviance.argmin(axis=0)].T * parts)


@dataclass(frozen=True)
class _Work:
    learner: _Trees | _Ridge
    ages: Matrix
    train: NDArray[np.intp]
    test: NDArray[np.intp]
    seed: int


def shuffled(ages: Matrix, seed: int, number: int) -> Matrix:
    """Shuffle 0 is the true order. Each other has a seed of its own, so a longer run extends a shorter one."""
    return np.random.default_rng(seed_for(seed, "model null", number)).permutation(ages) if number else ages


def _error_sums(work: _Work, numbers: range) -> NDArray[np.float64]:
    """For each shuffle, sums over the fold's test rows: of absolute errors, squared errors, ages and squared ages."""
    outcomes = np.column_stack([shuffled(work.ages, work.seed, number) for number in numbers])
    truth = outcomes[work.test]
    errors = work.learner.predict(outcomes[work.train]) - truth
    return np.stack([np.abs(errors), errors**2, truth, truth**2]).sum(axis=1)


def model_null(
    folds: Iterable[NullFold], ages: Matrix, *, learner: str, permutations: int, seed: int, compute: Compute = SERIAL
) -> ModelNull:
    """`ages` has one row per person, in an order that does not depend on the input's.

    A model whose `learner` is `xgboost` is stood in for by fixed trees, and any other by ridge regression.
    """
    ages = np.asarray(ages, dtype=np.float64)
    if permutations < 1 or not np.isfinite(ages).all():
        raise ValueError("a null needs at least one permutation, and an age for everybody")
    if len(np.unique(ages)) < 2:
        raise Skipped("everybody has the same age")
    kind = _Trees if learner == "xgboost" else _Ridge
    numbers = range(permutations + 1)
    blocks = [numbers[start : start + kind.block] for start in numbers[:: kind.block]]
    sums, tested = np.zeros((4, len(numbers))), 0
    for position, fold in enumerate(folds, start=1):
        if len(fold.train) < FEWEST_ROWS:
            raise Skipped(f"a fold has fewer than {FEWEST_ROWS} people to learn from")
        prepared = kind.of(as_features(fold.train_X), as_features(fold.test_X))
        work = _Work(prepared, ages - ages.mean(), fold.train, fold.test, seed)
        sums += np.hstack(
            list(compute.map(_error_sums, work, blocks, f"shuffled ages, fold {position}", resumable=True))
        )
        tested += len(fold.test)
    if not tested:
        raise Skipped("no fold holds anybody out")

    absolute, squared, mean, mean_square = sums / tested
    metrics = {"r2": 1 - squared / (mean_square - mean**2), "rmse": np.sqrt(squared), "mae": absolute}
    losses = {**metrics, "r2": -metrics["r2"]}
    return ModelNull(
        kind.name,
        observed={name: float(values[0]) for name, values in metrics.items()},
        null={name: values[1:] for name, values in metrics.items()},
        # The true order counts as one of the hits, and so does a tie.
        p={name: float(np.mean(values <= values[0] + 1e-12 * abs(values[0]))) for name, values in losses.items()},
    )
