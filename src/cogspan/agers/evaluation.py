"""The whole procedure, from the labels to the tuned classifiers, fitted without one fold and then tried on it."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from cogspan.agers.classifiers import Decide, Forest, fit_tuned
from cogspan.agers.equation import (
    NORMAL,
    POSITIVE,
    Array,
    Equation,
    Indices,
    Mask,
    given_equation,
    pca_equation,
)
from cogspan.agers.inputs import Inputs
from cogspan.agers.label_search import FEWEST_PER_CLASS, optimised_equations
from cogspan.agers.performance import HeldOut, fold_auc
from cogspan.agers.selection import MultiStageSelector
from cogspan.agers.settings import AgersSettings, ClassifierName
from cogspan.agers.standardiser import Standardiser
from cogspan.errors import Skipped
from cogspan.seeds import seed_for

EVERYONE = -1
"""The fold that holds nobody out."""
MAIN = "all"
INPUT_ARMS = (MAIN, "features", "covariates")
SELECTION_ARMS = {"l1_alone": "B", "sequential_alone": "C"}


@dataclass(frozen=True)
class Task:
    tests: Array
    inputs: Inputs
    folds: Indices
    draws: Array
    settings: AgersSettings

    @property
    def arms(self) -> list[str]:
        """The variants to evaluate. Each differs from the main one in its inputs, its selection or its labels."""
        settings, has_features = self.settings, bool(self.inputs.feature_sets)
        arms = [MAIN] + ["features"] * has_features + ["covariates"] * bool(self.inputs.covariates)
        if settings.alternatives:
            arms += list(SELECTION_ARMS) * has_features + ["pca_labels"] * (settings.labels != "pca")
            arms += [f"quantile_{quantile:g}" for quantile in settings.quantiles if len(settings.quantiles) > 1]
        return arms

    @property
    def outer_folds(self) -> list[int]:
        return np.unique(self.folds).tolist()


@dataclass(frozen=True)
class Trial:
    """One arm in one fold. `rows` are the held-out people in the extreme classes."""

    selector: MultiStageSelector
    columns: Indices
    rows: Indices
    is_positive: Mask
    decisions: dict[ClassifierName, Array]
    shap: Array | None = None
    importances: Array | None = None


@dataclass
class Part:
    """What was fitted without one fold. An arm that could not be run has a reason in place of a trial."""

    fold: int
    equation: Equation | None = None
    trials: dict[str, Trial] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)


def fit_part(task: Task, fold: int) -> Part:
    """Every arm, for an outer fold. For `EVERYONE`, only what is reported: the equation, selections and importances."""
    arms = [arm for arm in task.arms if fold != EVERYONE or arm == MAIN or arm in SELECTION_ARMS]
    return _fit_arms(task, fold, arms, task.settings.classifiers if fold != EVERYONE else [], explain=True)


def null_auc(task: Task, shuffle: int) -> float:
    """The first classifier's AUC after the inputs are shuffled among people. A shuffle that fails counts as 1."""
    usable = np.flatnonzero(task.inputs.is_usable)
    X = task.inputs.X.copy()
    X[usable] = X[np.random.default_rng(seed_for(task.settings.seed, "agers null", shuffle)).permutation(usable)]
    shuffled, first = replace(task, inputs=replace(task.inputs, X=X)), task.settings.classifiers[:1]
    parts = [_fit_arms(shuffled, fold, [MAIN], first, explain=False) for fold in task.outer_folds]
    try:
        return fold_auc(held_out(parts, MAIN, first[0])).value
    except Skipped:
        return 1.0


def held_out(parts: list[Part], arm: str, classifier: ClassifierName) -> HeldOut:
    """An arm's predictions from all outer folds. Without one of them it would describe other people, so it fails."""
    if reasons := [part.reasons[arm] for part in parts if arm in part.reasons]:
        raise Skipped(reasons[0])
    trials = [part.trials[arm] for part in parts]
    return HeldOut(
        rows=np.concatenate([trial.rows for trial in trials]),
        folds=np.repeat([part.fold for part in parts], [len(trial.rows) for trial in trials]),
        is_positive=np.concatenate([trial.is_positive for trial in trials]),
        decisions=np.concatenate([trial.decisions[classifier] for trial in trials]),
    )


def _fit_arms(task: Task, fold: int, arms: list[str], classifiers: list[ClassifierName], *, explain: bool) -> Part:
    is_training, seed = task.folds != fold, seed_for(task.settings.seed, "agers", fold)
    X, known = task.inputs.X, is_training & task.inputs.is_usable
    X = Standardiser.of(X[known]).apply(X) if known.any() else X
    try:
        equations = _equations(task, X, is_training, seed)
    except Skipped as reason:
        return Part(fold, reasons=dict.fromkeys(arms, str(reason)))
    part, fitter = Part(fold, equations[MAIN]), _Fitter(task, X, is_training, seed)
    for arm in arms:
        try:
            equation = equations.get(arm if arm.startswith(("pca", "quantile")) else MAIN)
            if equation is None:
                raise Skipped("these labels do not give two distinct extreme classes that are large enough")
            part.trials[arm] = fitter.trial(arm, equation, classifiers, explain=explain and arm == MAIN)
        except Skipped as reason:
            part.reasons[arm] = str(reason)
    return part


def _equations(task: Task, X: Array, is_training: Mask, seed: int) -> dict[str, Equation]:
    settings, tests = task.settings, task.tests[is_training]
    signs = np.array([test.sign for test in settings.tests.values()], dtype=float)
    if len(tests) < 2 and not is_training.all():
        raise Skipped("too few people are left when a fold is held out")
    if settings.equation:
        equations = {MAIN: given_equation(settings.equation, list(settings.tests), tests)}
    elif settings.labels == "pca":
        return {MAIN: pca_equation(tests, signs, settings.quantiles[0])}
    else:
        has_inputs = task.inputs.is_usable[is_training]
        X = X[is_training][has_inputs]
        if len(X) < 2 * FEWEST_PER_CLASS or not np.ptp(X, axis=0).any():
            raise Skipped(
                "too few people have the tests and inputs that vary, which are needed to optimise the labels; "
                "see `data_issues`, check `features_at`, or use `labels: pca`"
            )
        found = optimised_equations(
            tests,
            signs,
            X,
            has_inputs=has_inputs,
            covariates=task.inputs.covariates,
            quantiles=settings.quantiles,
            trials=settings.budget.label_trials,
            seed=seed,
        )
        equations = {MAIN: found[0]} | {f"quantile_{equation.quantile:g}": equation for equation in found}
    if len(tests) < 2 * FEWEST_PER_CLASS:
        return equations
    # The baseline's classes are as extreme as the main ones, since smaller tails alone raise the AUC.
    share = equations[MAIN].quantile or float(np.mean(equations[MAIN].classes(tests) != NORMAL)) / 2
    with suppress(Skipped):
        equations["pca_labels"] = pca_equation(tests, signs, share)
    return equations


class _Fitter:
    """Selects and fits on one fold's training people. Arms that come to the same labels and columns share a fit."""

    def __init__(self, task: Task, X: Array, is_training: Mask, seed: int) -> None:
        self._task, self._X, self._is_training, self._seed = task, X, is_training, seed
        self._fits: dict[tuple[str, bytes, bytes], Decide] = {}

    def trial(self, arm: str, equation: Equation, classifiers: list[ClassifierName], *, explain: bool) -> Trial:
        task = self._task
        if not task.inputs.names:
            raise Skipped("there is no feature or covariate to predict the classes from")
        if not task.inputs.is_usable.any():
            raise Skipped("nobody has the inputs at the visits used; check `features_at` and `covariates_at`")
        classes = equation.classes(task.tests)
        is_extreme, is_positive = task.inputs.is_usable & (classes != NORMAL), classes == POSITIVE
        train, test = (np.flatnonzero(is_extreme & side) for side in (self._is_training, ~self._is_training))
        if (smaller := min(is_positive[train].sum(), (~is_positive[train]).sum())) < FEWEST_PER_CLASS:
            raise Skipped(
                f"a class is too small to split: {smaller} training people with inputs, and {FEWEST_PER_CLASS} are "
                "needed; raise `quantile` or pool cohorts"
            )
        selector, columns = self._select(arm, train, is_positive[train])
        X = self._X[np.ix_(test, columns)]
        decisions = {
            name: self._fit(name, train, is_positive[train], columns)(X) if len(test) else np.empty(0)
            for name in classifiers
        }
        trial = Trial(selector, columns, test, is_positive[test], decisions)
        if explain:
            forest = self._fit("random_forest", train, is_positive[train], columns)
            assert isinstance(forest, Forest)
            trial = replace(trial, shap=forest.shap_values(X)[:, :-1], importances=forest.importances())
        return trial

    def _select(self, arm: str, train: Indices, is_positive: Mask) -> tuple[MultiStageSelector, Indices]:
        settings, covariates = self._task.settings, self._task.inputs.covariates
        start = covariates if arm == "features" else 0
        offered = np.arange(start, covariates if arm == "covariates" else self._X.shape[1])
        selector = MultiStageSelector(
            SELECTION_ARMS.get(arm, "ABC"),
            covariates=covariates - start,
            folds=settings.budget.inner_folds,
            **settings.selection.model_dump(),
        ).fit(self._X[np.ix_(train, offered)], is_positive, self._task.draws[train])
        columns = offered[selector.get_support()]
        if not np.ptp(self._X[np.ix_(train, columns)], axis=0).any():
            raise Skipped("none of these inputs varies among the training people")
        return selector, columns

    def _fit(self, name: ClassifierName, train: Indices, is_positive: Mask, columns: Indices) -> Decide:
        key = (name, (2 * train + is_positive).tobytes(), columns.tobytes())
        if key not in self._fits:
            budget = self._task.settings.budget
            X, draws = self._X[np.ix_(train, columns)], self._task.draws[train]
            self._fits[key] = fit_tuned(
                name, X, is_positive, draws, trials=budget.tuning_trials, trees=budget.trees, seed=self._seed
            )
        return self._fits[key]
