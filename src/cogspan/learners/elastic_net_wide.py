"""One fold's elastic net when there are more columns than rows.

A solver is a generator. Whenever it needs every column's correlation with a residual, it yields the residual and is
sent the correlations, so that one matrix product can serve all folds and mixes.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from cogspan.learners.elastic_net_loops import Floats, Indices, descend, row_products

Solving = Generator[Floats, Floats, "Solution"]

_MOST_STEPS = 500
_BLOCK = 512
# Shares of the L1 penalty. They set the speed, and never the answer.
_NEARLY, _BAND, _ROUGHLY = 0.93, 0.05, 0.007


class NotConverged(ArithmeticError):
    """A fit did not reach its optimality conditions. It is never used."""


@dataclass(frozen=True)
class Solution:
    """One fit's non-zero coefficients, and the sum of its squared errors on the rows that it did not see."""

    columns: NDArray[np.integer]
    coefficients: Floats
    intercept: float
    held_out_error: float

    def dense(self, width: int) -> NDArray[np.float64]:
        coefficients = np.zeros(width)
        coefficients[self.columns] = self.coefficients
        return coefficients


class Fold:
    """The training rows of one fold. Vectors keep every row, and a residual is zero on the rows held out."""

    def __init__(self, columns: Floats, y: Floats, is_training: NDArray[np.bool_], means: Floats) -> None:
        self.columns = columns
        self.means = means
        self.training = np.flatnonzero(is_training)
        self.size = len(self.training)
        self.weights = is_training.astype(np.float64)
        self.mean_y = float(y[is_training].mean())
        self.all_y = y - self.mean_y
        self.y = self.all_y * self.weights

    def centred(self, chosen: Indices) -> Floats:
        block = self.columns[chosen]
        block -= self.means[chosen, None]
        return block

    def scaled(self, residual: Floats) -> Floats:
        """What the columns are multiplied by to give their correlations. Centring it stands in for centring them."""
        return ((residual - self.weights * (residual.sum() / self.size)) / self.size).astype(self.columns.dtype)

    def solution(self, active: Indices, coefficients: Floats, fitted: Floats) -> Solution:
        errors = (self.all_y - fitted) * (1 - self.weights)
        intercept = self.mean_y - float(self.means[active] @ coefficients)
        return Solution(active.astype(np.int32), coefficients, intercept, float(errors @ errors))


class Trail:
    """The last two solutions on a path. Correlations are linear in the residual, so both extrapolate alike."""

    def __init__(self, residual: Floats, correlations: Floats) -> None:
        self.early = self.late = (float(np.abs(correlations).max()), residual, correlations)

    def extend(self, l1: float, residual: Floats, correlations: Floats) -> None:
        self.early, self.late = self.late, (l1, residual, correlations)

    def guess(self, l1: float) -> tuple[Floats, Floats]:
        (early_l1, early_residual, early), (late_l1, late_residual, late) = self.early, self.late
        reach = min((late_l1 - l1) / (early_l1 - late_l1), 1.0) if early_l1 > late_l1 else 0.0
        return late_residual + reach * (late_residual - early_residual), late + reach * (late - early)


class Primal:
    """For few active columns: descent on the Gram matrix of a working set, which grows until nothing violates."""

    def __init__(self, fold: Fold, trail: Trail, least_l2: float) -> None:
        self.fold, self.trail = fold, trail
        self.residual = fold.y
        self.members, self.is_member = np.empty(0, np.intp), np.zeros(len(fold.columns), bool)
        self.coefficients, self.gradient, self.gram = np.empty(0), np.empty(0), np.empty((0, 0))
        # Without a ridge, only double precision keeps a nearly singular Gram matrix positive.
        self.block = np.empty((0, len(fold.y)), fold.columns.dtype if least_l2 > 1e-3 else np.float64)

    def solve(self, l1: float, l2: float, slack: float) -> Solving:
        fold = self.fold
        correlations = self.trail.guess(l1)[1]
        for _ in range(_MOST_STEPS):
            # Columns near the threshold are watched one by one, since a product with all of them is dear.
            watched = np.flatnonzero((np.abs(correlations) > _NEARLY * l1) & ~self.is_member)
            values = correlations[watched]
            # In a large working set, the first solve only has to show which columns are still missing.
            allowed, is_solved = max(slack, _ROUGHLY * l1 * (len(self.members) > 150)), False
            while (violators := np.flatnonzero(np.abs(values) > l1 + slack)).size or not is_solved:
                strongest = np.argsort(-np.abs(values[violators]), kind="stable")[: 30 + len(self.members) // 3]
                self._admit(watched[violators[strongest]])
                if not descend(self.gram, self.gradient, l1, l2, self.coefficients, allowed):
                    raise NotConverged
                fitted = self.coefficients.astype(self.block.dtype) @ self.block
                self.residual = fold.y - fitted * fold.weights
                watched = watched[~self.is_member[watched]]
                values = values[: len(watched)]
                row_products(fold.columns, watched, fold.scaled(self.residual), values)
                values *= 1 + (allowed - slack) / (2 * l1)  # Admits the near misses of a rough solve.
                allowed, is_solved = slack, allowed == slack
            correlations = yield fold.scaled(self.residual)
            if self.is_member[np.abs(correlations) > l1 + 2 * slack].all():
                self.trail.extend(l1, self.residual, correlations)
                active = self.coefficients != 0
                solution = fold.solution(self.members[active], self.coefficients[active], fitted)
                if active.sum() < 0.85 * active.size:
                    self._keep(np.flatnonzero(active))
                return solution
        raise NotConverged

    def _admit(self, entrants: Indices) -> None:
        if not entrants.size:
            return
        self.is_member[entrants] = True
        old, new = len(self.members), self.fold.centred(entrants).astype(self.block.dtype)
        self.block = np.concatenate([self.block, new])
        gram = np.empty((len(self.block), len(self.block)))
        gram[:old, :old] = self.gram
        gram[old:] = (new * (self.fold.weights / self.fold.size).astype(new.dtype)) @ self.block.T
        gram[:old, old:] = gram[old:, :old].T
        self.gram = gram
        self.members = np.concatenate([self.members, entrants])
        self.coefficients = np.concatenate([self.coefficients, np.zeros(len(entrants))])
        self.gradient = np.concatenate([self.gradient, new @ self.residual / self.fold.size])

    def _keep(self, kept: Indices) -> None:
        self.is_member[np.delete(self.members, kept)] = False
        self.gram, self.block = self.gram[kept].take(kept, axis=1), self.block[kept]
        self.members, self.coefficients, self.gradient = (
            self.members[kept],
            self.coefficients[kept],
            self.gradient[kept],
        )


class Dual:
    """For more active columns than rows: semismooth Newton on the residual (Boschi, Reimherr and Chiaromonte 2020).

    It minimises ½‖r‖² − yᵀr + n/(2 l2) Σ soft(xⱼᵀr/n, l1)², whose Hessian needs only the rows' Gram matrix over
    the active columns. That matrix is updated as columns come and go, never rebuilt.
    """

    def __init__(self, fold: Fold, trail: Trail) -> None:
        rows, dtype = len(fold.y), fold.columns.dtype
        self.fold, self.trail = fold, trail
        self.signs = np.zeros(len(fold.columns), np.int8)
        self.gram, self.signed_sum = np.zeros((rows, rows), dtype, order="F"), np.zeros(rows)
        self.factor: Floats | None = None
        self._syrk, self._symv, self._trsv = get_blas_funcs(("syrk", "symv", "trsv"), dtype=dtype)
        (self._potrf,) = get_lapack_funcs(("potrf",), dtype=dtype)

    def solve(self, l1: float, l2: float, slack: float) -> Solving:
        fold = self.fold
        residual, correlations = self.trail.guess(l1)
        last_distance, is_measured = np.inf, False
        # Steps look only at the columns near the threshold. The fit is accepted once all have been measured.
        is_watched = _is_near(correlations, l1)
        for _ in range(_MOST_STEPS):
            changes = self._follow(correlations, l1)
            fitted = (self._times_gram(residual) / fold.size - l1 * self.signed_sum) / l2
            downhill = fold.y - fitted * fold.weights - residual
            # By Cauchy-Schwarz, this bounds how far any column is from its optimality condition.
            distance = float(np.linalg.norm(downhill) / np.sqrt(fold.size))
            is_stalled = changes <= 2 and last_distance * 0.9 < distance < self._rounding(residual, l2)
            if distance > slack and not is_stalled:
                step = self._newton_step(downhill, fold.size * l2, max(0.3 * slack / distance, 0.003))
                watched = np.flatnonzero(is_watched)
                start, end = correlations[watched], np.empty(len(watched), correlations.dtype)
                row_products(fold.columns, watched, fold.scaled(residual + step), end)
                length = _step_length(start, end, l1, float(downhill @ step) * l2 / fold.size)
                residual, correlations[watched] = residual + length * step, start + length * (end - start)
                last_distance, is_measured = distance, False
            elif not is_measured:
                correlations, is_measured = (yield fold.scaled(residual)), True
                is_watched |= _is_near(correlations, l1) | (_signs(correlations, l1) != self.signs)
            else:
                self.trail.extend(l1, residual, correlations)
                active = np.flatnonzero(self.signs != 0)
                coefficients = (correlations[active] - l1 * self.signs[active].astype(correlations.dtype)) / l2
                return fold.solution(active, coefficients, fitted)
        raise NotConverged

    def _rounding(self, residual: Floats, l2: float) -> float:
        """The distance that the Gram matrix's precision can no longer tell from zero."""
        condition = float(self.gram.trace()) / (self.fold.size * l2)
        return 10 * float(np.finfo(self.gram.dtype).eps * condition * np.linalg.norm(residual)) / self.fold.size

    def _follow(self, correlations: Floats, l1: float) -> int:
        """Bring the Gram matrix and the signed sum into line with the active columns, and count those that changed."""
        signs = _signs(correlations, l1)
        changed = np.flatnonzero(signs != self.signs)
        growth = np.abs(signs[changed]) - np.abs(self.signs[changed])
        for direction in (1, 0, -1):
            chosen = changed[growth == direction]
            for start in range(0, len(chosen), _BLOCK):
                part = chosen[start : start + _BLOCK]
                block = self.fold.centred(part)
                self.signed_sum += (signs[part] - self.signs[part]).astype(block.dtype) @ block
                if direction:
                    self._syrk(direction, block.T, beta=1, c=self.gram, lower=1, overwrite_c=1)
        self.signs = signs
        return len(changed)

    def _times_gram(self, vector: Floats) -> Floats:
        return self._symv(1, self.gram, vector, lower=1).astype(np.float64)

    def _newton_step(self, downhill: Floats, ridge: float, accuracy: float) -> Floats:
        """Conjugate gradients, preconditioned by an older Hessian's factor for as long as that works well."""
        fold, step, left = self.fold, np.zeros_like(downhill), downhill.copy()
        goal = accuracy**2 * (downhill @ downhill)
        direction, product = np.zeros_like(downhill), 1.0
        for iteration in range(40):
            if left @ left <= goal:
                break
            if self.factor is None or iteration == 6:
                self._factorise(ridge)
                direction[:] = 0
            half = self._trsv(self.factor, left[fold.training], lower=1)
            guess = np.zeros_like(left)
            guess[fold.training] = self._trsv(self.factor, half, lower=1, trans=1)
            product, last_product = float(left @ guess), product
            direction = guess + (product / last_product) * direction
            image = direction + self._times_gram(direction) * (fold.weights / ridge)
            length = product / (direction @ image)
            step += length * direction
            left -= length * image
        return step

    def _factorise(self, ridge: float) -> None:
        training = self.fold.training
        hessian = self.gram.T[training].take(training, axis=1).T
        # Rounding must not make it indefinite, and a preconditioner need not be exact.
        floor = 10 * float(np.finfo(hessian.dtype).eps * hessian.trace())
        hessian[np.diag_indices_from(hessian)] += max(ridge, floor)
        self.factor, failure = self._potrf(hessian, lower=1, clean=0, overwrite_a=1)
        if failure:
            raise NotConverged


def _step_length(start: Floats, end: Floats, l1: float, promised: float) -> float:
    """Armijo's rule. Only the columns that cross the threshold make the objective differ from its quadratic model."""
    crossing = _signs(end, l1) != _signs(start, l1)
    signs, origin = _signs(start[crossing], l1), start[crossing].astype(np.float64)
    change, length = end[crossing] - origin, 1.0
    while length > 1e-6:
        there = origin + length * change
        excess, modelled = np.maximum(np.abs(there) - l1, 0), signs * there - l1 * np.abs(signs)
        if (excess @ excess - modelled @ modelled) / 2 <= (0.9 * length - length**2 / 2) * promised:
            break
        length /= 2
    return length


def _is_near(correlations: Floats, l1: float) -> NDArray[np.bool_]:
    return np.abs(np.abs(correlations) - l1) < _BAND * l1


def _signs(correlations: Floats, l1: float) -> NDArray[np.int8]:
    return (correlations > l1).view(np.int8) - (correlations < -l1).view(np.int8)
