"""The classifiers that tell Positive-Agers from Cognitive Decliners, and their Bayesian tuning."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from cogspan.agers.auc import auc, stratified_folds
from cogspan.agers.equation import Array, Mask
from cogspan.agers.settings import ClassifierName
from cogspan.learners import boosting
from cogspan.search import Point, Range, minimise

Decide = Callable[[Array], Array]
"""A fitted classifier. A value above 0 predicts the positive class."""

_TUNING_FOLDS = 3
_TUNING_PEOPLE = 2000
# An exact SVM's time grows with the square of the people.
_EXACT_SVM_PEOPLE = 5000


class Forest:
    """A random forest (Breiman 2001), grown by XGBoost for speed and for its exact tree SHAP.

    Squared error on a 0/1 class is the Gini criterion, and a leaf holds its share of positives.
    """

    def __init__(self, X: Array, is_positive: Mask, point: Point, trees: int, seed: int) -> None:
        parameters = {
            "num_parallel_tree": trees,
            "learning_rate": 1.0,
            "reg_lambda": 0.0,
            "subsample": 0.632,
            "colsample_bynode": X.shape[1] ** (point["width"] - 1),
            "max_depth": point["depth"],
            "min_child_weight": min(point["leaf"], len(X) // 10),
        }
        self._booster = boosting.train(boosting.quantise(X, is_positive * 1.0), parameters, 1, seed)

    def __call__(self, X: Array) -> Array:
        return boosting.predict(self._booster, X) - 0.5

    def shap_values(self, X: Array) -> Array:
        """Contributions to the probability of the positive class: a column per input, and the baseline last."""
        return boosting.shap_values(self._booster, X)

    def importances(self) -> Array:
        """Each input's share of the decrease in impurity."""
        by_name = self._booster.get_score(importance_type="total_gain")
        gains = np.array([by_name.get(f"f{column}", 0.0) for column in range(self._booster.num_features())])
        return gains / (gains.sum() or 1.0)


def _svm(X: Array, is_positive: Mask, point: Point, trees: int, seed: int) -> Decide:
    gamma = point["gamma"] / X.shape[1]
    if len(X) <= _EXACT_SVM_PEOPLE:
        return SVC(C=point["c"], gamma=gamma, random_state=seed).fit(X, is_positive).decision_function
    kernel = Nystroem(gamma=gamma, n_components=300, random_state=seed)
    linear = LinearSVC(C=point["c"], dual=False, random_state=seed)
    return make_pipeline(kernel, linear).fit(X, is_positive).decision_function


def _logistic(X: Array, is_positive: Mask, point: Point, trees: int, seed: int) -> Decide:
    return LogisticRegression(C=point["c"], max_iter=1000).fit(X, is_positive).decision_function


@dataclass(frozen=True)
class _Family:
    fit: Callable[[Array, Mask, Point, int, int], Decide]
    space: dict[str, Range]
    starts: tuple[Point, ...]


_FAMILIES: dict[ClassifierName, _Family] = {
    "random_forest": _Family(
        Forest,
        # A split considers (number of inputs) ** width of them.
        {"depth": Range(2, 10, is_integer=True), "leaf": Range(2, 50, True, True), "width": Range(0.2, 0.9)},
        ({"depth": 8, "leaf": 5, "width": 0.5}, {"depth": 4, "leaf": 10, "width": 0.5}),
    ),
    "svm": _Family(
        _svm,
        {"c": Range(0.3, 30, is_log=True), "gamma": Range(0.03, 3, is_log=True)},
        ({"c": 1.0, "gamma": 1.0}, {"c": 1.0, "gamma": 0.15}),
    ),
    "logistic": _Family(_logistic, {"c": Range(0.01, 10, is_log=True)}, ({"c": 1.0}, {"c": 0.03})),
}


def fit_tuned(
    name: ClassifierName, X: Array, is_positive: Mask, draws: Array, *, trials: int, trees: int, seed: int
) -> Decide:
    """Tune a classifier for AUC in inner folds of standardised `X`, then fit it on every row."""
    family = _FAMILIES[name]
    folds = stratified_folds(is_positive, draws, _TUNING_FOLDS)
    # Every so-many-th person of each class and fold, so that a large cohort's tuning takes no longer.
    order = np.lexsort((draws, is_positive))
    chosen = np.sort(order[:: -(-len(X) // _TUNING_PEOPLE)])
    if min(is_positive[chosen].sum(), (~is_positive[chosen]).sum()) < 3 * _TUNING_FOLDS:
        chosen = np.arange(len(X))

    def loss(point: Point) -> Iterator[float]:
        aucs = []
        for fold in range(_TUNING_FOLDS):
            train, test = chosen[folds[chosen] != fold], chosen[folds[chosen] == fold]
            decide = family.fit(X[train], is_positive[train], point, max(trees // 4, 1), seed)
            aucs.append(auc(is_positive[test], decide(X[test])))
            yield -float(np.mean(aucs))

    point = family.starts[0]
    if trials > 1:
        initial = max(len(family.starts), trials // 3)
        point = minimise(loss, family.space, trials=trials, seed=seed, starts=family.starts, initial=initial).best.point
    return family.fit(X, is_positive, point, trees, seed)
