"""Elastic-net paths for every fold, mix and penalty at once (Zou and Hastie 2005).

Each fit minimises ‖y − a − Xb‖²/2n + penalty × (mix × ‖b‖₁ + (1 − mix) × ‖b‖²/2) over its training rows, as
scikit-learn's ElasticNet does, and is accepted only when every column meets its optimality condition.
"""

from collections import deque
from collections.abc import Generator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cogspan.learners.elastic_net_loops import Floats, descend
from cogspan.learners.elastic_net_wide import Dual, Fold, NotConverged, Primal, Solution, Trail

MIXES = (0.01, 0.2575, 0.505, 0.7525, 1.0)

_GRAM_BYTES = 2**30
_ROW_BLOCK = 4096


def penalty_grid(X: Floats, y: Floats, mixes: Sequence[float], count: int, smallest: float) -> Floats:
    """For each mix, penalties in equal ratios from the least that empties the model down to `smallest` times that."""
    largest = float(np.abs((y - y.mean()).astype(X.dtype) @ X).max()) / len(y)
    return np.outer(max(largest, 1e-12) / np.asarray(mixes), np.geomspace(1, smallest, count))


def solve_paths(
    X: Floats, y: Floats, held_out: ArrayLike, mixes: Sequence[float], penalties: Floats, tolerance: float = 3e-4
) -> list[list[list[Solution]]]:
    """The solutions by fold, mix and penalty.

    `X` has standardised columns, and is fastest in Fortran order and float32. `held_out` has a row per fold, true
    for the rows that it leaves out. `penalties` has a falling row per mix. `tolerance` is how far a column may be
    from its optimality condition, as a share of the L1 penalty.
    """
    y, is_held_out = np.asarray(y, np.float64), np.atleast_2d(np.asarray(held_out, dtype=bool))
    # No test can be stricter than the rounding of the sums that it rests on.
    rounding = 20 * float(np.finfo(X.dtype if X.shape[1] > len(X) else np.float64).eps * y.std())
    steps = [
        [(float(p * mix), float(p * (1 - mix)), max(float(tolerance * p * mix), rounding)) for p in row]
        for mix, row in zip(mixes, penalties, strict=True)
    ]
    return (_wide_paths if X.shape[1] > len(X) else _tall_paths)(X, y, is_held_out, steps)


Steps = list[tuple[float, float, float]]
"""The L1 penalty, the L2 penalty and the slack of each fit on a path."""


def _tall_paths(X: Floats, y: Floats, held_out: NDArray[np.bool_], steps: list[Steps]) -> list[list[list[Solution]]]:
    """Each row is read twice. After that a fold is only its cross-products: the total less the rows held out."""
    width, offset = X.shape[1], y.mean()

    def cross_products(rows: NDArray[np.intp]) -> Floats:
        total = np.zeros((width + 2, width + 2))
        for start in range(0, len(rows), _ROW_BLOCK):
            part = rows[start : start + _ROW_BLOCK]
            block = np.column_stack([X[part], y[part] - offset, np.ones(len(part))])
            total += block.T @ block
        return total

    everyone, folds = cross_products(np.arange(len(y))), []
    for is_held_out in held_out:
        unseen = cross_products(np.flatnonzero(is_held_out))
        moments = (everyone - unseen) / np.count_nonzero(~is_held_out)
        means = moments[-1, :-1]
        covariance = moments[:-1, :-1] - np.outer(means, means)
        gram, paths = covariance[:-1, :-1].copy(), []
        for path in steps:
            coefficients, gradient = np.zeros(width), covariance[-1, :-1].copy()
            found = np.empty((len(path), width))
            for position, (l1, l2, slack) in enumerate(path):
                if not descend(gram, gradient, l1, l2, coefficients, slack):
                    raise NotConverged
                found[position] = coefficients
            intercepts = means[-1] - found @ means[:-1]
            residuals = np.column_stack([-found, np.ones(len(path)), -intercepts])
            errors = ((residuals @ unseen) * residuals).sum(axis=1)
            paths.append(
                [
                    Solution(active := row.nonzero()[0], row[active], intercept + offset, error)
                    for row, intercept, error in zip(found, intercepts, errors, strict=True)
                ]
            )
        folds.append(paths)
    return folds


def _wide_paths(X: Floats, y: Floats, held_out: NDArray[np.bool_], steps: list[Steps]) -> list[list[list[Solution]]]:
    columns = np.ascontiguousarray(X.T)
    shares = ~held_out / (~held_out).sum(axis=1, keepdims=True)
    means = shares.astype(X.dtype) @ columns.T
    folds = [Fold(columns, y, ~is_held_out, mean) for is_held_out, mean in zip(held_out, means, strict=True)]
    starts = np.stack([fold.scaled(fold.y) for fold in folds]) @ columns.T
    solutions: list[list[list[Solution]]] = [[[] for _ in steps] for _ in folds]
    waiting = deque(
        _path(fold, start, path, solutions[f][m])
        for m, path in enumerate(steps)
        for f, (fold, start) in enumerate(zip(folds, starts, strict=True))
    )
    lanes = max(1, _GRAM_BYTES // (8 * len(y) ** 2))
    running: dict[Generator[Floats, Floats, None], Floats] = {}
    while waiting or running:
        while waiting and len(running) < lanes:
            path = waiting.popleft()
            running[path] = next(path)
        correlations = np.stack(list(running.values())) @ columns.T
        for path, answer in zip(list(running), correlations, strict=True):
            try:
                running[path] = path.send(answer.copy())
            except StopIteration:
                del running[path]
    return solutions


def _path(fold: Fold, correlations: Floats, steps: Steps, found: list[Solution]) -> Generator[Floats, Floats, None]:
    solver: Primal | Dual = Primal(fold, Trail(fold.y, correlations), least_l2=steps[-1][1])
    for l1, l2, slack in steps:
        if isinstance(solver, Primal) and _suits_dual(solver, l1, l2):
            solver = Dual(fold, solver.trail)
        found.append((yield from solver.solve(l1, l2, slack)))


def _suits_dual(solver: Primal, l1: float, l2: float) -> bool:
    active = int(np.count_nonzero(solver.coefficients))
    return l2 > 0.2 * l1 and active > (0.4 if l2 > 20 * l1 else 1.2) * solver.fold.size
