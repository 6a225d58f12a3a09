"""Multi-stage feature selection as a scikit-learn selector."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from cogspan.agers.auc import stratified_folds
from cogspan.agers.equation import Array, Indices, Mask
from cogspan.agers.stages import Curve, mutual_information, prune_correlated, select_by_l1, select_forward
from cogspan.agers.standardiser import Standardiser


class MultiStageSelector(SelectorMixin, BaseEstimator):
    """Selects features for two classes (Mohammadiarvejeh et al., GeroScience, doi 10.1007/s11357-024-01458-9).

    Stage A filters by mutual information and then by correlation, B by L1 logistic regression, and C by forward
    selection. `stages="B"` or `"C"` runs one alone. The first `covariates` columns are always kept, and stages B and C
    judge the others by what they add to them. With no covariates, one feature at least is kept. NaN is allowed.

    After fitting, `kept_` holds the columns left by each of `information`, `correlation`, `l1` and `sequential`
    (the last in order of entry), `curves_` the searches of the last two, and `information_` each column's score.
    """

    def __init__(
        self,
        stages: str = "ABC",
        *,
        covariates: int = 0,
        min_information: float = 0.0,
        max_correlation: float = 0.9,
        tolerance: float = 0.001,
        max_features: int = 60,
        folds: int = 5,
        random_state: int = 0,
    ) -> None:
        self.stages = stages
        self.covariates = covariates
        self.min_information = min_information
        self.max_correlation = max_correlation
        self.tolerance = tolerance
        self.max_features = max_features
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, draws: Array | None = None) -> Self:
        """Rows are people, one each. `draws` (`cogspan.seeds.person_draws`) sets their inner folds."""
        rows, labels = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        if not self.stages or set(self.stages) - set("ABC") or not 0 <= self.covariates <= rows.shape[1]:
            raise ValueError("`stages` takes the letters A, B and C, and `covariates` counts the first columns of X")
        if type_of_target(labels, raise_unknown=True) != "binary":
            raise ValueError("Only binary classification is supported: y must hold two classes")
        is_positive = labels == np.unique(labels)[-1]
        if (smaller := min(is_positive.sum(), (~is_positive).sum())) < 2:
            raise ValueError("one class has fewer than two people, so it cannot be split into folds")
        draws = np.random.default_rng(self.random_state).random(len(rows)) if draws is None else draws
        folds = stratified_folds(is_positive, draws, min(self.folds, smaller))
        rows = Standardiser.of(rows).apply(rows)
        rows -= rows.mean(axis=0)

        fixed = np.arange(self.covariates)
        kept = np.setdiff1d(np.flatnonzero(np.ptp(rows, axis=0)), fixed)
        self.kept_: dict[str, Indices] = {}
        self.curves_: dict[str, Curve] = {}
        if "A" in self.stages:
            kept = self._filter(rows, is_positive, kept)
        for letter, stage in (("B", "l1"), ("C", "sequential")):
            if letter not in self.stages:
                continue
            if len(kept):
                task = (rows[:, np.r_[fixed, kept]], is_positive, folds, self.covariates, self.tolerance)
                curve = select_by_l1(*task) if letter == "B" else select_forward(*task, self.max_features)
                self.curves_[stage], kept = curve, kept[curve.kept]
            self.kept_[stage] = kept
        self.support_ = np.isin(np.arange(rows.shape[1]), np.r_[fixed, kept])
        return self

    def _filter(self, X: Array, is_positive: Mask, candidates: Indices) -> Indices:
        self.information_ = mutual_information(X, is_positive)
        scores = self.information_[candidates]
        kept = candidates[scores > self.min_information]
        if len(candidates) and not len(kept) and not self.covariates:
            kept = candidates[[scores.argmax()]]
        self.kept_["information"] = kept
        self.kept_["correlation"] = kept[prune_correlated(X[:, kept], self.information_[kept], self.max_correlation)]
        return self.kept_["correlation"]

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags
