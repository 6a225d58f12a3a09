"""Age learners and the model null beside scikit-learn and XGBoost.

`python -m benchmarks.learners` prints the accuracy table of docs/methods/learners.md.
"""

import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from benchmarks.learner_data import AgeTable, real_tables, synthetic_regions
from benchmarks.measure import Row, timed
from cogspan.learners.choice import make_learner
from cogspan.learners.null import ModelNull, NullFold, model_null
from cogspan.seeds import person_draws, person_folds

Model = Callable[[AgeTable, NDArray[np.bool_], int], Any]
"""Fits on some rows of a table, with a seed."""


def ours(name: str, effort: Any, table: AgeTable, rows: NDArray[np.bool_], seed: int) -> Any:
    learner = make_learner(name, effort=effort, seed=seed, feature_names=table.features)
    return learner.fit(table.X[rows], table.ages[rows], person_draws(table.people, seed, "learner")[rows])


def ridge(table: AgeTable, rows: NDArray[np.bool_], seed: int) -> Any:
    model = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), RidgeCV(np.logspace(-2, 5, 30)))
    return model.fit(table.X[rows], table.ages[rows])


def kernel_ridge(table: AgeTable, rows: NDArray[np.bool_], seed: int) -> Any:
    grid = {"alpha": np.logspace(-3, 0.5, 8), "gamma": np.logspace(-2, 0.5, 6) / table.X.shape[1]}
    folds = KFold(5, shuffle=True, random_state=seed)
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=folds, scoring="neg_mean_absolute_error")
    centred = TransformedTargetRegressor(search, transformer=StandardScaler())
    model = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), centred)
    return model.fit(table.X[rows], table.ages[rows])


def papers_xgboost(table: AgeTable, rows: NDArray[np.bool_], seed: int) -> Any:
    """With the settings that Anatürk et al. chose."""
    return _papers_trees().fit(table.X[rows], table.ages[rows])


def searched_xgboost(table: AgeTable, rows: NDArray[np.bool_], seed: int, folds: int = 10) -> Any:
    """With their search."""
    grid = {"max_depth": range(2, 10), "n_estimators": [60, 100, 140, 180], "learning_rate": [0.1, 0.01, 0.05]}
    inner = KFold(folds, shuffle=True, random_state=seed)
    search = RandomizedSearchCV(
        XGBRegressor(n_jobs=1), grid, cv=inner, scoring="neg_root_mean_squared_error", random_state=seed
    )
    return search.fit(table.X[rows], table.ages[rows])


def _papers_trees() -> XGBRegressor:
    return XGBRegressor(max_depth=2, n_estimators=180, learning_rate=0.1, n_jobs=1)


MODELS: dict[str, Model] = {
    "ridge": ridge,
    "paper's XGBoost": papers_xgboost,
    "tuned kernel ridge": kernel_ridge,
    "xgboost": partial(ours, "xgboost", "standard"),
    "kernel": partial(ours, "kernel", "standard"),
    "auto, quick": partial(ours, "auto", "quick"),
    "auto": partial(ours, "auto", "standard"),
}


@dataclass(frozen=True)
class Accuracy:
    data: str
    people: int
    errors: dict[str, float]
    """Each model's out-of-fold mean absolute error in years: ten folds, the mean of three seeds."""


def out_of_fold_error(model: Model, table: AgeTable, seed: int) -> float:
    folds, predicted = person_folds(table.people, 10, seed), np.empty(len(table.ages))
    for fold in np.unique(folds):
        predicted[folds == fold] = model(table, folds != fold, seed).predict(table.X[folds == fold])
    return float(np.abs(predicted - table.ages).mean())


def accuracy(models: dict[str, Model] = MODELS) -> Iterator[Accuracy]:
    """Every model on the same folds of each real table. It takes some minutes, and yields nothing without the data."""
    for table in real_tables():
        errors = {
            name: float(np.mean([out_of_fold_error(model, table, seed) for seed in range(3)]))
            for name, model in models.items()
        }
        yield Accuracy(table.name, len(table.ages), errors)


def _error(model: Any, table: AgeTable, rows: NDArray[np.bool_]) -> float:
    return float(np.abs(model.predict(table.X[rows]) - table.ages[rows]).mean())


def _null(table: AgeTable, learner: str, permutations: int) -> ModelNull:
    folds = (NullFold(train, test, table.X[train], table.X[test]) for train, test in KFold(5).split(table.X))
    return model_null(folds, table.ages, learner=learner, permutations=permutations, seed=0)


def _searches() -> Iterator[Row]:
    table = synthetic_regions(2480, 34, seed=11)
    train, size = np.arange(2480) < 480, "one outer fold, 480 × 68"
    # Three inner folds where the paper has ten, which favours the peer's time.
    searches = {"ridge": ridge, "kernel ridge": kernel_ridge, "XGBoost": partial(searched_xgboost, folds=3)}
    peers = {name: timed(partial(search, table, train, 0)) for name, search in searches.items()}
    for name, rivals, target in [
        ("auto", list(peers), 2),
        ("kernel", ["kernel ridge"], 2),
        ("xgboost", ["XGBoost"], 2),
    ]:
        fit = timed(partial(ours, name, "standard", table, train, 0), repeats=2)
        theirs = ", ".join(f"{rival} {_error(peers[rival].answer, table, ~train):.2f}" for rival in rivals)
        quality = f"error in 2,000 other people {_error(fit.answer, table, ~train):.2f} years; {theirs}"
        peer, seconds = f"scikit-learn search of {', '.join(rivals)}", sum(peers[rival].seconds for rival in rivals)
        yield Row(f"Tune and fit `{name}`", size, fit.seconds, quality, peer, seconds, target)


def _nulls() -> Iterator[Row]:
    wide = synthetic_regions(537, 682, seed=12, signal=0.15)
    table = AgeTable(wide.name, wide.people, wide.X[:, :1363], wide.ages, wide.features[:1363])
    _null(synthetic_regions(50, 2), "xgboost", 1)  # Compiles.
    found = timed(lambda: _null(table, "xgboost", 31))
    test = partial(permutation_test_score, cv=KFold(5), n_permutations=1, scoring="neg_mean_absolute_error")
    peer = timed(lambda: test(_papers_trees(), table.X, table.ages))
    null, (observed, (shuffle,), _) = found.answer, peer.answer
    quality = (
        f"cross-validated error {null.observed['mae']:.3f} years against {-observed:.3f}; shuffled "
        f"{null.null['mae'].mean():.2f} ± {null.null['mae'].std():.2f} against {-shuffle:.2f}; "
        "the peer is extrapolated from 2 of the 32 cross-validations"
    )
    size = "537 × 1,363, 5 folds, 31 shuffles"
    yield Row("Model null, 180 trees", size, found.seconds, quality, "permutation_test_score", 16 * peer.seconds, 5)


def peers() -> Iterator[Row]:
    yield from _searches()
    yield from _nulls()


def scaling(scale: float) -> Iterator[Row]:
    """Multiples of Anatürk's 537 people, with about as many features."""
    people = round(537 * scale)
    table = synthetic_regions(people + 1000, 682, seed=13, signal=0.15)
    train, size = np.arange(people + 1000) < people, f"{people:,} × 1,364"
    guess = np.abs(table.ages[~train] - table.ages[train].mean()).mean()
    for name in ("xgboost", "auto"):
        tracemalloc.start()
        fit = timed(partial(ours, name, "quick" if name == "xgboost" else "standard", table, train, 0))
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        quality = f"error {_error(fit.answer, table, ~train):.2f} years, guessing {guess:.2f}; {peak:.0f} MB of arrays"
        yield Row(f"Fit `{name}`, effort {fit.answer.effort}", size, fit.seconds, quality)
    parts = timed(lambda: fit.answer.contributions(table.X[train]))
    missed = np.abs(parts.answer.sum(axis=1) - fit.answer.predict(table.X[train])).max()
    yield Row("Contributions of `auto`", size, parts.seconds, f"they add up to within {missed:.0e} years")


if __name__ == "__main__":
    print(f"| Data | {' | '.join(MODELS)} |\n|{'---|' * (len(MODELS) + 1)}")
    for row in accuracy():
        print(
            f"| {row.data} ({row.people}) | {' | '.join(f'{error:.2f}' for error in row.errors.values())} |", flush=True
        )
