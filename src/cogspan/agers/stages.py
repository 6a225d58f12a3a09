"""The three stages of feature selection (Mohammadiarvejeh et al., GeroScience, doi 10.1007/s11357-024-01458-9).

`X` is standardised. Its first `covariates` columns are in every model, and indices count from the column after them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from cogspan.agers.auc import auc
from cogspan.agers.equation import Array, Indices, Mask
from cogspan.agers.lasso import LassoPath

_BLOCK = 512
_PENALTY_STEPS = 0.8 ** np.arange(32)
_PATIENCE = 5


@dataclass(frozen=True)
class Curve:
    """What a stage kept, and the cross-validated AUC at each step of its search."""

    kept: Indices
    sizes: list[int]
    aucs: list[float]
    chosen: int
    c: list[float] | None = None


def mutual_information(X: Array, is_positive: Mask) -> Array:
    """Each column's information about the class, in nats, from bins of equal count, less what chance would give.

    On weak effects a few bins are far steadier than scikit-learn's nearest-neighbour estimate.
    """
    people = len(X)
    bins = int(np.clip(np.cbrt(people) / 3, 3, 8))
    edges = np.quantile(X, np.arange(1, bins) / bins, axis=0)
    # An edge at the greatest value would split nothing off, which would hide a 0/1 column that is mostly 1.
    edges = np.where(edges < X.max(axis=0), edges, np.nextafter(edges, -np.inf))
    codes = np.count_nonzero(edges[:, None] < X, axis=0)
    sides = codes[is_positive], codes[~is_positive]
    joint = np.array([[np.sum(side == code, axis=0) for code in range(bins)] for side in sides]) / people
    by_bin, by_class = joint.sum(axis=0), joint.sum(axis=1)
    plug_in = xlogy(joint, joint).sum(axis=(0, 1)) - (xlogy(by_bin, by_bin).sum(0) + xlogy(by_class, by_class).sum(0))
    filled = np.count_nonzero(by_bin, axis=0)
    return np.where(filled > 1, plug_in - (filled - 1) / (2 * people), 0.0)


def prune_correlated(X: Array, information: Array, max_correlation: float) -> Indices:
    """Stage A's second half: drop each column that correlates too closely with any more informative one.

    As in the paper, that other column may itself be dropped, so a chain of near-duplicates keeps one member.
    """
    order = np.argsort(-information, kind="stable")
    unit = X[:, order] / np.linalg.norm(X[:, order], axis=0)
    is_kept = np.ones(len(order), dtype=bool)
    for start in range(0, len(order), _BLOCK):
        correlations = unit[:, start : start + _BLOCK].T @ unit[:, : start + _BLOCK]
        closest = np.abs(np.tril(correlations, start - 1)).max(axis=1)
        is_kept[start : start + _BLOCK] = np.minimum(closest, 1) <= max_correlation
    return np.sort(order[is_kept])


def select_by_l1(X: Array, is_positive: Mask, folds: Indices, covariates: int, tolerance: float) -> Curve:
    """Stage B: the features at the smallest C that no larger one beats.

    To beat it is to gain more than `tolerance`, and more than the standard error of the gain across folds.
    """
    whole = LassoPath(X, is_positive, covariates)
    penalties = max(whole.entry_penalty(), 1e-9) * _PENALTY_STEPS * 1.001
    tests = [folds == fold for fold in np.unique(folds)]
    paths = [(LassoPath(X[~test], is_positive[~test], covariates), X[test], is_positive[test]) for test in tests]
    by_fold: list[list[Array]] = []
    supports = []
    for penalty in penalties:
        by_fold.append([auc(truth, held_out @ path.fit(penalty)[1:]) for path, held_out, truth in paths])
        supports.append(np.flatnonzero(whole.fit(penalty)[1 + covariates :]))
        means = np.mean(by_fold, axis=1)
        if len(means) > _PATIENCE and means[-_PATIENCE:].max() <= means[:-_PATIENCE].max() + tolerance / 10:
            break
    gains = by_fold[int(means.argmax())] - np.array(by_fold)
    errors = gains.std(axis=1, ddof=1) / np.sqrt(len(tests))
    is_enough = gains.mean(axis=1) <= np.maximum(errors, tolerance)
    chosen = int(is_enough.argmax())
    if not covariates:  # A classifier needs something to work with.
        chosen = max(chosen, 1)
    c = 1 / (penalties[: len(supports)] * len(X))
    return Curve(supports[chosen], [len(support) for support in supports], means.tolist(), chosen, c.tolist())


def select_forward(
    X: Array, is_positive: Mask, folds: Indices, covariates: int, tolerance: float, max_features: int
) -> Curve:
    """Stage C: keep adding the feature that most raises the cross-validated AUC of a linear discriminant."""
    fits = [_Discriminant(X, is_positive, folds == fold) for fold in np.unique(folds)]
    for fit in fits:
        for column in range(covariates):
            fit.add(column)
    is_open = np.arange(X.shape[1]) >= covariates
    kept: list[int] = []
    aucs = [float(np.mean([auc(fit.truth, fit.decisions) for fit in fits]))]
    while is_open.any() and len(kept) < max_features:
        # Rounding leaves equal candidates equal, so that the first is taken on every machine.
        offers = np.where(is_open, np.mean([fit.offers() for fit in fits], axis=0), -np.inf).round(12)
        column = int(offers.argmax())
        if offers[column] - aucs[-1] <= tolerance and (kept or covariates):
            break
        for fit in fits:
            fit.add(column)
        is_open[column] = False
        kept.append(column - covariates)
        aucs.append(float(offers[column]))
    return Curve(np.array(kept, dtype=np.intp), list(range(len(aucs))), aucs, len(kept))


class _Discriminant:
    """Least squares on the class, for one fold, which orders people as a linear discriminant does.

    Every column is kept orthogonal to those in the model, so one pass gives the model with each candidate added.
    """

    def __init__(self, X: Array, is_positive: Mask, test: Mask) -> None:
        means = X[~test].mean(axis=0)
        self._train, self._test = np.ascontiguousarray((X[~test] - means).T), np.ascontiguousarray((X[test] - means).T)
        self._products = self._train @ is_positive[~test]
        self._squares = np.einsum("ij,ij->i", self._train, self._train)
        self._floor = 1e-8 * len(X)
        self._directions = np.empty((0, X.shape[1]))
        self.truth, self.decisions = is_positive[test], np.zeros(test.sum())

    def _coefficients(self) -> Array:
        return np.where(self._squares > self._floor, self._products / np.maximum(self._squares, self._floor), 0.0)

    def offers(self) -> Array:
        return auc(self.truth, self.decisions + self._coefficients()[:, None] * self._test)

    def add(self, column: int) -> None:
        if (square := self._squares[column]) <= self._floor:
            return
        overlaps = self._train @ self._train[column] - self._directions[:, column] @ self._directions
        self.decisions = self.decisions + self._products[column] / square * self._test[column]
        self._test -= np.outer(overlaps / square, self._test[column])
        self._products -= overlaps / square * self._products[column]
        self._squares -= overlaps**2 / square
        self._directions = np.vstack([self._directions, overlaps / np.sqrt(square)])
