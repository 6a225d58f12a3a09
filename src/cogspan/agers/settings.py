"""The study file's `kind: agers`."""

import re
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

from cogspan.study.base import Effort, FittedAnalysisSettings, Needs, Settings, Tier

Transform = Literal["none", "log", "log1p"]
ClassifierName = Literal["random_forest", "svm", "logistic"]
Quantile = Annotated[float, Field(gt=0, lt=0.5)]
Spread = Annotated[FiniteFloat, Field(gt=0)]


@dataclass(frozen=True)
class Budget:
    folds: int
    inner_folds: int
    label_trials: int
    tuning_trials: int
    trees: int


BUDGETS: dict[Effort, Budget] = {
    "quick": Budget(folds=5, inner_folds=3, label_trials=20, tuning_trials=3, trees=80),
    "standard": Budget(folds=5, inner_folds=5, label_trials=60, tuning_trials=10, trees=200),
    "paper": Budget(folds=10, inner_folds=5, label_trials=200, tuning_trials=50, trees=500),
}


class CognitiveTest(Settings):
    better: Literal["higher", "lower"] = "higher"
    """Which way is good: `lower` for times and error counts."""
    transform: Transform = "none"
    """`log` for times; `log1p`, which is log(x + 1), for counts that can be zero."""

    @property
    def sign(self) -> int:
        return 1 if self.better == "higher" else -1


class GivenTerm(Settings):
    weights: tuple[FiniteFloat, FiniteFloat]
    """The weights of the standardised test at the two visits."""
    means: tuple[FiniteFloat, FiniteFloat] | None = None
    """Its means after the transform. Default: those of the people that the analysis is fitted on."""
    sds: tuple[Spread, Spread] | None = None
    """Its standard deviations after the transform. Default: as for `means`."""


class GivenEquation(Settings):
    """A published score: sigmoid(intercept + the weighted, standardised tests)."""

    intercept: FiniteFloat = 0.0
    """The constant inside the sigmoid."""
    lower_bound: float = Field(gt=0, lt=1)
    """A score at or below this is a Cognitive Decliner's."""
    upper_bound: float = Field(gt=0, lt=1)
    """A score at or above this is a Positive-Ager's."""
    terms: dict[str, GivenTerm]
    """An entry for each of `tests`."""

    @property
    def is_complete(self) -> bool:
        return all(term.means and term.sds for term in self.terms.values())

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.lower_bound >= self.upper_bound:
            raise ValueError("`lower_bound` is not below `upper_bound`; swap or correct them")
        return self


class SelectionSettings(Settings):
    min_information: float = Field(0.0, ge=0, lt=1)
    """Stage A drops a feature with no more mutual information than this with the class, in nats beyond chance."""
    max_correlation: float = Field(0.9, gt=0, le=1)
    """Stage A drops a feature whose absolute correlation with a more informative one is above this."""
    tolerance: float = Field(0.001, ge=0, lt=0.5)
    """The least gain in cross-validated AUC that stages B and C count as an improvement."""
    max_features: int = Field(60, ge=1)
    """Stage C stops at this many features."""


class AgersSettings(FittedAnalysisSettings):
    """Positive-Agers and Cognitive Decliners: who they are, what tells them apart, and how they change."""

    tier: ClassVar[Tier] = "agers"

    kind: Literal["agers"] = "agers"
    labels: Literal["optimised", "pca", "given"] = "optimised"
    """`optimised` searches for the tests' weights, `pca` takes their first component, `given` uses `equation`."""
    tests: dict[str, CognitiveTest] = Field(min_length=1)
    """The cognitive tests that define the score, each with its direction and transform."""
    visits: tuple[str, str]
    """The ids of the two visits, the earlier first."""
    visits_in: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """The ids of those two visits in each cohort that names them differently."""
    features: list[str] = Field(default_factory=list)
    """The feature sets, usually imaging, from which the classes are predicted."""
    covariates: list[str] = Field(default_factory=list)
    """Demographics. They are the baseline to beat, and selection never drops them."""
    features_at: str | None = None
    """The id of the visit whose features are used. Default: the later of `visits`."""
    covariates_at: str | None = None
    """The id of the visit whose covariates are used. Default: the earlier of `visits`."""
    compare: list[str] = Field(default_factory=list)
    """Further variables on which to compare the classes, such as tests that do not define them."""
    quantile: Quantile | Annotated[list[Quantile], Field(min_length=1)] | None = None
    """The share of people in each extreme class: 0.15 for `optimised` and 0.25 for `pca` by default.
    With a list, `optimised` takes the best within each training fold."""
    equation: GivenEquation | None = None
    """The score for `labels: given`."""
    classifiers: list[ClassifierName] = Field(["random_forest", "svm", "logistic"], min_length=1)
    """The classifiers to evaluate. Importances and SHAP values always come from a random forest."""
    selection: SelectionSettings = SelectionSettings()
    """The thresholds of feature selection."""
    alternatives: bool = True
    """Also evaluate L1 selection alone, sequential selection alone, PCA labels and each listed quantile."""
    feature_pattern: str | None = None
    """A regular expression whose groups `measure` and `region` split a feature's name, for summing SHAP values.
    By default names such as `FA_fornix` and `lh_insula_thickness` are understood."""
    grid_years: int | None = Field(None, ge=1)
    """The width of the expected-slope grid's age bands. Default: one year at the paper's size, more below it."""
    grid_window: Spread | None = None
    """The half-width of its score windows, in SDs of the first-visit score. Default: 0.125, more in small samples."""
    permutations: int = Field(0, ge=0, le=10_000)
    """The size of the null for the first classifier's AUC. Each shuffle repeats the label search and selection."""
    folds: int | None = Field(None, ge=2, le=20)
    """Outer folds. Default: 5, or 10 at `effort: paper`."""
    label_trials: int | None = Field(None, ge=1)
    """Trials in each search for the weights. Default: 20, 60 or 200, by `effort`."""
    tuning_trials: int | None = Field(None, ge=1)
    """Trials in each classifier's tuning. Default: 3, 10 or 50, by `effort`."""
    trees: int | None = Field(None, ge=1)
    """Trees in a forest. Default: 80, 200 or 500, by `effort`."""

    @property
    def budget(self) -> Budget:
        names = ("folds", "label_trials", "tuning_trials", "trees")
        return replace(BUDGETS[self.effort], **{name: value for name in names if (value := getattr(self, name))})

    @property
    def quantiles(self) -> list[float]:
        if self.quantile is None:
            return [0.15 if self.labels == "optimised" else 0.25]
        return sorted(set(self.quantile)) if isinstance(self.quantile, list) else [self.quantile]

    def needs(self) -> Needs:
        return Needs((*self.tests, *self.covariates), optional=tuple(self.compare), features=tuple(self.features))

    def needs_to_apply(self) -> Needs:
        return Needs(tuple(self.tests), optional=tuple(dict.fromkeys((*self.covariates, *self.compare))))

    def yields(self) -> tuple[str, ...]:
        return (self.name, f"{self.name}.class")

    @field_validator("tests", mode="before", json_schema_input_type=dict[str, CognitiveTest | None])
    @classmethod
    def _bare_names_take_defaults(cls, tests: object) -> object:
        if isinstance(tests, dict):
            return {name: {} if test is None else test for name, test in tests.items()}
        return tests

    @field_validator("tests")
    @classmethod
    def _order_is_no_matter(cls, tests: dict[str, CognitiveTest]) -> dict[str, CognitiveTest]:
        return dict(sorted(tests.items()))

    @field_validator("features", "covariates", "compare", "classifiers")
    @classmethod
    def _no_repeats(cls, names: list[str]) -> list[str]:
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"'{repeated[0]}' is listed twice; list it once")
        return names

    @field_validator("feature_pattern")
    @classmethod
    def _names_its_groups(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not {"measure", "region"} <= set(re.compile(pattern).groupindex):
                raise ValueError("the pattern lacks a named group; give it (?P<measure>…) and (?P<region>…)")
        except re.error as error:
            raise ValueError(f"the pattern is not a regular expression ({error}); correct it") from error
        return pattern

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if any(first == later for first, later in (self.visits, *self.visits_in.values())):
            raise ValueError("the two visits are the same; name an earlier and a later one")
        if circular := [name for name in (*self.covariates, *self.compare) if name in self.tests]:
            raise ValueError(f"'{circular[0]}' defines the classes; remove it from `covariates` and `compare`")
        if self.labels == "optimised" and not (self.features or self.covariates):
            raise ValueError("optimised labels are those easiest to predict; add `features`, or use `labels: pca`")
        if self.labels == "pca" and len(self.quantiles) > 1:
            raise ValueError("only `labels: optimised` chooses among quantiles; give one quantile")
        if (self.labels == "given") != (self.equation is not None):
            raise ValueError("`labels: given` and `equation` go together; give both or neither")
        if self.equation and self.quantile is not None:
            raise ValueError("a given equation has its own bounds; remove `quantile`")
        if self.equation and set(self.equation.terms) != set(self.tests):
            raise ValueError("the equation's `terms` are not the `tests`; give one term for each test")
        for name, term in self.equation.terms.items() if self.equation else ():
            if any(weight * self.tests[name].sign < 0 for weight in term.weights):
                raise ValueError(f"a weight of '{name}' rewards the worse result; correct its sign, or `better`")
        return self
