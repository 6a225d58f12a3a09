"""The compiled inner loops of the elastic net. Plain loops keep the first compilation short."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Indices = NDArray[np.intp]

compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")

_MOST_SWEEPS = 100_000
# Lets a lasso's singular Gram matrix be factored. It bends the Newton step, never the point that the steps reach.
_JITTER = 1e-10


@compiled
def _dot(left: Floats, right: Floats, length: int) -> float:
    total: Any = left.dtype.type(0)
    for i in range(length):
        total += left[i] * right[i]
    return total


@compiled
def _subtract(values: Floats, multiple: float, other: Floats, length: int) -> None:
    for i in range(length):
        values[i] -= multiple * other[i]


@compiled
def row_products(matrix: Floats, rows: Indices, vector: Floats, out: Floats) -> None:
    """`matrix[rows] @ vector`, without the copy."""
    for k in range(len(rows)):
        out[k] = _dot(matrix[rows[k]], vector, len(vector))


@compiled
def _solve_factored(lower: Floats, values: Floats, first: int) -> None:
    """Overwrite `values`, which are zero before `first`, with the solution of L Lᵀ x = values."""
    size = len(values)
    for i in range(first, size):
        values[i] = (values[i] - _dot(lower[i], values, i)) / lower[i, i]
    for i in range(size - 1, -1, -1):
        values[i] /= lower[i, i]
        _subtract(values, values[i], lower[i], i)


@compiled
def _newton(gram: Floats, gradient: Floats, l1: float, l2: float, coefficients: Floats) -> None:
    """Move to the exact minimum for the present signs, holding at zero each coefficient that gets there first."""
    active = np.empty(len(coefficients), np.intp)
    size = 0
    for j in range(len(coefficients)):
        if coefficients[j] != 0:
            active[size] = j
            size += 1
    hessian, step, now = np.empty((size, size)), np.empty(size), np.empty(size)
    for a in range(size):
        row = gram[active[a]]
        for b in range(size):
            hessian[a, b] = row[active[b]]
        hessian[a, a] += l2 + _JITTER * hessian[a, a]
        now[a] = coefficients[active[a]]
        step[a] = gradient[active[a]] - l2 * now[a] - (l1 if now[a] > 0 else -l1)
    lower = np.linalg.cholesky(hessian)
    _solve_factored(lower, step, 0)
    held = hessian  # Its rows now hold the directions that keep dropped coefficients at zero.
    for dropped in range(size):
        length, blocking = 1.0, -1
        for a in range(size):
            if now[a] * step[a] < 0 and -now[a] / step[a] < length:
                length, blocking = -now[a] / step[a], a
        for a in range(size):
            if now[a] != 0:
                now[a] += length * step[a]
            step[a] *= 1 - length
        if blocking < 0:
            break
        now[blocking] = 0
        direction = held[dropped]
        for a in range(size):
            direction[a] = a == blocking
        _solve_factored(lower, direction, blocking)
        for earlier in range(dropped):
            _subtract(direction, held[earlier, blocking], held[earlier], size)
        pivot = direction[blocking]
        if not pivot > 0:
            break
        _subtract(step, step[blocking] / pivot, direction, size)
        for a in range(size):
            direction[a] /= np.sqrt(pivot)
    for a in range(size):
        _subtract(gradient, now[a] - coefficients[active[a]], gram[active[a]], len(gradient))
        coefficients[active[a]] = now[a]


@compiled
def descend(gram: Floats, gradient: Floats, l1: float, l2: float, coefficients: Floats, slack: float) -> bool:
    """Solve in place until no optimality condition is off by more than `slack`, and say whether that was reached.

    `gradient` is Xᵀ(y − Xb)/n, on entry and on return. Coordinate descent (Friedman, Hastie and Tibshirani 2010)
    finds the signs, and Newton steps finish what it would crawl through on correlated columns.
    """
    size, sweeps = len(coefficients), 0
    for _ in range(_MOST_SWEEPS):
        worst, active = 0.0, 0
        for j in range(size):
            value = coefficients[j]
            if value == 0:
                worst = max(worst, abs(gradient[j]) - l1)
            else:
                active += 1
                worst = max(worst, abs(gradient[j] - l2 * value - (l1 if value > 0 else -l1)))
        if worst <= slack:
            return True
        # A factorisation costs about as much as this many sweeps.
        if active > 0 and sweeps >= 3 + active // 20:
            _newton(gram, gradient, l1, l2, coefficients)
            sweeps = 0
            continue
        sweeps += 1
        for j in range(size):
            pull = gradient[j] + gram[j, j] * coefficients[j]
            excess = abs(pull) - l1
            value = 0.0 if excess <= 0 else (excess if pull > 0 else -excess) / (gram[j, j] + l2)
            if value != coefficients[j]:
                _subtract(gradient, value - coefficients[j], gram[j], size)
                coefficients[j] = value
    return False
