"""Training rows in an order of their own, inner folds, and work on a bounded number of rows at a time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike, NDArray
from xxhash import xxh3_64_intdigest

from cogspan.errors import Skipped
from cogspan.learners.base import Matrix

FEWEST_ROWS = 5
_CHUNK_CELLS = 2**20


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
        hashes = (xxh3_64_intdigest(row.tobytes() + age.tobytes()) for row, age in zip(X, y, strict=True))
        draws = np.fromiter(hashes, dtype=np.float64)
    if np.shape(draws) != y.shape:
        raise ValueError("draws must hold one number for each row of X")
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


def enough_folds(rows: int, folds: int, held_out: int) -> list[NDArray[np.bool_]]:
    """As many of the inner folds as it takes to hold out that many people."""
    return inner_folds(rows, folds)[: -(-held_out * folds // rows)]


def chunks(rows: int, width: int) -> list[slice]:
    """Runs of rows that keep a working matrix of that width to a few megabytes. No rows give one empty run."""
    size = max(1, _CHUNK_CELLS // max(1, width))
    return [slice(start, start + size) for start in range(0, max(1, rows), size)]


def by_chunks(
    function: Callable[[Matrix], Matrix], X: Matrix, width: int = 0, dtype: DTypeLike = np.float64
) -> NDArray:
    """A function of single rows applied to all of X. `width` is that of its widest working matrix, if X's is less."""
    result = None
    for rows in chunks(len(X), max(width, X.shape[1])):
        part = function(X[rows])
        if result is None:
            result = np.empty((len(X), *part.shape[1:]), dtype=dtype)
        result[rows] = part
    return np.asarray(result)
