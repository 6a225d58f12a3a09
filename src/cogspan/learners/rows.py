"""Training rows in an order of their own, and inner folds."""

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from cogspan.errors import Skipped
from cogspan.learners.base import Matrix

FEWEST_ROWS = 5


def in_draw_order(X: Matrix, y: Matrix, draws: Matrix | None) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """The rows sorted by their draws, so that any leading part is a random sample that ignores the order given.

    Without draws, a row's content stands in for its person.
    """
    X, y = as_features(X), np.asarray(y, dtype=np.float64)
    if y.shape != (len(X),) or not np.isfinite(y).all():
        raise ValueError("y must hold one finite number for each row of X")
    if len(X) < FEWEST_ROWS or X.shape[1] == 0:
        raise Skipped(f"a learner needs at least {FEWEST_ROWS} people and one feature")
    if draws is None:
        draws = np.array(
            [xxh3_64_intdigest(row.tobytes() + age.tobytes()) / 2**64 for row, age in zip(X, y, strict=True)]
        )
    order = np.argsort(draws, kind="stable")
    return X[order], y[order]


def as_features(X: Matrix, columns: int | None = None) -> NDArray[np.float32]:
    """X in single precision, with anything infinite there as missing."""
    with np.errstate(over="ignore"):
        features = np.ascontiguousarray(X, dtype=np.float32)
    if features.ndim != 2 or columns not in (None, features.shape[1]):
        raise ValueError(f"X must be a matrix with the columns of the training data, but has shape {features.shape}")
    infinite = np.isinf(features)
    return np.where(infinite, np.float32("nan"), features) if infinite.any() else features


def inner_folds(rows: int, folds: int) -> list[NDArray[np.bool_]]:
    """Each fold's held-out rows, as runs of the draw order: one more person moves at most one other per fold."""
    folds = min(folds, rows)
    fold_of = np.arange(rows) * folds // rows
    return [fold_of == fold for fold in range(folds)]
