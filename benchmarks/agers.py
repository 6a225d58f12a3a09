"""Feature selection and the label search, beside the same steps written plainly with scikit-learn and Optuna."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import optuna
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SequentialFeatureSelector, mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

from benchmarks.measure import Row, timed
from cogspan.agers import tables
from cogspan.agers.analysis import run
from cogspan.agers.equation import NORMAL, POSITIVE, Array, Equation, Indices, Mask, quantile_equation
from cogspan.agers.label_search import optimised_equations
from cogspan.agers.selection import MultiStageSelector
from tests.agers.synthetic import cohort, correlated_features, found, planted_classes, settings

PEOPLE, FEATURES = 8528, 558
SEED = 2718
_TRIALS = 60


def _plain_stages_a_and_b(X: Array, y: Mask) -> Indices:
    information = mutual_info_classif(X, y, random_state=0)
    order = np.argsort(-information)[: np.sum(information > 0)]
    kept = order[np.abs(np.tril(np.corrcoef(X[:, order].T), -1)).max(axis=1) <= 0.9]
    models = [LogisticRegression(C=c, l1_ratio=1, solver="liblinear", random_state=0) for c in np.logspace(-3, 0, 10)]
    aucs = np.array([cross_val_score(model, X[:, kept], y, scoring="roc_auc") for model in models])
    gains = aucs[aucs.mean(axis=1).argmax()] - aucs
    chosen = np.argmax(gains.mean(axis=1) <= np.maximum(gains.std(axis=1, ddof=1) / np.sqrt(5), 0.001))
    return kept[models[chosen].fit(X[:, kept], y).coef_[0] != 0]


def _forest() -> RandomForestClassifier:
    return RandomForestClassifier(min_samples_leaf=5, random_state=0)


def _selection() -> Iterator[Row]:
    everyone, classes, causes = planted_classes(SEED, people=4 * PEOPLE, columns=FEATURES)
    X, y = everyone[:PEOPLE], classes[:PEOPLE]

    def describe(columns: Indices) -> tuple[float, str]:
        predicted = _forest().fit(X[:, columns], y).predict_proba(everyone[PEOPLE:, columns])[:, 1]
        auc = roc_auc_score(classes[PEOPLE:], predicted)
        return auc, f"{auc:.3f} with {len(columns)} features, {found(X, causes, columns)} of 15 planted"

    MultiStageSelector().fit(X[:200, :10], y[:200])  # Compiles.
    ours = timed(lambda: MultiStageSelector().fit(X, y).get_support(indices=True), repeats=2)
    first_two = timed(lambda: _plain_stages_a_and_b(X, y))
    offered = first_two.answer
    sequential = SequentialFeatureSelector(LogisticRegression(), tol=0.001, scoring="roc_auc")
    third = timed(lambda: offered[sequential.fit(X[:, offered], y).get_support()])
    (our_auc, our_text), (their_auc, their_text) = describe(ours.answer), describe(third.answer)
    assert our_auc >= their_auc - 0.01, (our_auc, their_auc)
    row = partial(Row, "Multi-stage feature selection", f"{PEOPLE:,} × {FEATURES}", ours.seconds, target=10)
    yield row(
        f"a forest's AUC on {len(everyone) - PEOPLE:,} other people: {our_text}; peer {their_text}",
        "scikit-learn, SequentialFeatureSelector around logistic regression",
        first_two.seconds + third.seconds,
    )

    # The first step's forests have one feature each and are the cheapest, so this understates the peer's time.
    candidates = sum(len(offered) - step for step in range(min(len(third.answer) + 1, len(offered) - 1)))
    with_forest = SequentialFeatureSelector(_forest(), n_features_to_select=1, scoring="roc_auc")
    two = timed(lambda: with_forest.fit(X[:, offered[:2]], y))
    yield row(
        f"peer's stage C timed on 2 candidates of its first step, and extrapolated to the {candidates} tried above",
        "scikit-learn, SequentialFeatureSelector around a random forest, as in the paper",
        first_two.seconds + two.seconds / 2 * candidates,
    )


def _tests_and_imaging(people: int) -> tuple[Array, Array]:
    """Three tests at two visits and 432 features, which explain the first test most and the third not at all."""
    rng = np.random.default_rng(SEED)
    X = correlated_features(rng, people, 432)
    signal = X[:, ::36] @ rng.choice([-1, 1], 12)
    ability = np.outer(signal / signal.std(), [0.7, 0.3, 0.0]) + 0.6 * rng.normal(size=(people, 1))
    return ability[:, :, None] + rng.normal(size=(people, 3, 2)), X


def _extremes(equation: Equation, tests: Array, X: Array) -> tuple[Array, Mask]:
    classes = equation.classes(tests)
    return X[classes != NORMAL], classes[classes != NORMAL] == POSITIVE


def _plain_label_search(tests: Array, X: Array) -> Equation:
    def objective(trial: optuna.Trial) -> float:
        weights = np.reshape([trial.suggest_float(str(term), 0.05, 1) for term in range(6)], (3, 2))
        rows = _extremes(quantile_equation(tests, weights, 0.15), tests, X)
        return cross_val_score(LogisticRegression(C=0.01), *rows, scoring="roc_auc").mean()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, _TRIALS)
    return quantile_equation(tests, np.reshape(list(study.best_params.values()), (3, 2)), 0.15)


def _label_search() -> Iterator[Row]:
    people = 5797
    tests, X = _tests_and_imaging(6 * people)

    def held_out_auc(equation: Equation) -> float:
        model = LogisticRegression(C=0.01).fit(*_extremes(equation, tests[:people], X[:people]))
        rows, truth = _extremes(equation, tests[people:], X[people:])
        return roc_auc_score(truth, model.decision_function(rows))

    ours = timed(lambda: optimised_equations(tests[:people], np.ones(3), X[:people], trials=_TRIALS)[0], repeats=2)
    peer = timed(lambda: _plain_label_search(tests[:people], X[:people]))
    our_auc, their_auc = held_out_auc(ours.answer), held_out_auc(peer.answer)
    assert our_auc >= their_auc - 0.01, (our_auc, their_auc)
    quality = f"AUC on {5 * people:,} other people's labels: {our_auc:.3f}; peer {their_auc:.3f}"
    size = f"{people:,} × 432, {_TRIALS} trials"
    yield Row("Label search", size, ours.seconds, quality, "Optuna and scikit-learn", peer.seconds, target=2)


def peers() -> Iterator[Row]:
    yield from _selection()
    yield from _label_search()


def scaling(scale: float) -> Iterator[Row]:
    people = round(PEOPLE * scale)
    X, y, causes = planted_classes(SEED, people=people, columns=FEATURES)
    selection = timed(lambda: MultiStageSelector().fit(X, y).get_support(indices=True))
    quality = f"{found(X, causes, selection.answer)} of 15 planted features among {len(selection.answer)} selected"
    yield Row("Feature selection, outer quartiles", f"{people:,} × {FEATURES}", selection.seconds, quality)

    sample, chosen = cohort(seed=SEED, people=people, columns=60), settings(classifiers=["random_forest"])
    analysis = timed(lambda: run(sample, chosen))
    auc = analysis.answer.tables[tables.AGER_METRICS].filter(inputs="all")["auc"].item()
    assert auc > 0.8, auc
    work = "Optimised ageing classes, 5 folds, one untuned forest"
    yield Row(work, f"{people:,} × 60", analysis.seconds, f"held-out AUC {auc:.3f}")
