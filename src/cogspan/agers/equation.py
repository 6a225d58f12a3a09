"""The cognitive score and its three classes (Fili et al. 2025, eq. 18-29; Mohammadiarvejeh et al. for `pca`).

`tests` is an array of people × tests × the two visits, already transformed.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from cogspan.agers.settings import CognitiveTest, GivenEquation
from cogspan.errors import Skipped
from cogspan.state import State

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

CLASSES = ("cognitive_decliner", "normal_ager", "positive_ager")
DECLINER, NORMAL, POSITIVE = range(3)
VISITS = ("first", "later")


@dataclass(frozen=True)
class Equation:
    """`weights`, `means` and `sds` are tests × visits. The cuts are on the sum of the two adjusted scores."""

    weights: Array
    means: Array
    sds: Array
    lower_cut: float
    upper_cut: float
    intercept: float = 0.0
    is_sigmoid: bool = True
    quantile: float | None = None
    variance_explained: float | None = None

    def adjusted_scores(self, tests: Array) -> Array:
        """Eq. 22-23, as people × visits. No matrix product, whose rounding could part people with equal results."""
        return ((tests - self.means) / self.sds * self.weights).sum(axis=1)

    def levels(self, tests: Array) -> Array:
        """Both visits on the first visit's scale and the mean of the two weights, so equal results are equal."""
        return ((tests - self.means[:, :1]) / self.sds[:, :1] * self.weights.mean(axis=1, keepdims=True)).sum(axis=1)

    def total(self, tests: Array) -> Array:
        return self.adjusted_scores(tests).sum(axis=1)

    def score(self, tests: Array) -> Array:
        return self._as_score(self.total(tests))

    def classes(self, tests: Array) -> Indices:
        """Positions in `CLASSES`. Everyone tied at a cut is in the extreme class (eq. 20)."""
        total = self.total(tests)
        return np.select([total <= self.lower_cut, total >= self.upper_cut], [DECLINER, POSITIVE], NORMAL)

    @property
    def bounds(self) -> tuple[float, float]:
        lower, upper = self._as_score(np.array([self.lower_cut, self.upper_cut]))
        return float(lower), float(upper)

    def _as_score(self, total: Array) -> Array:
        return expit(self.intercept + total) if self.is_sigmoid else total

    def describe(self, tests: Mapping[str, CognitiveTest]) -> str:
        lines = []
        for visit, label in enumerate(VISITS):
            terms = []
            for position, (name, test) in enumerate(tests.items()):
                value = {"none": name, "log": f"ln({name})", "log1p": f"ln({name} + 1)"}[test.transform]
                weight, mean, sd = (part[position, visit] for part in (self.weights, self.means, self.sds))
                terms.append(f"{_signed(weight, 4)} × ({value} {_signed(-mean, 5)}) / {sd:.5g}")
            lines.append(f"{label} = {' '.join(terms).removeprefix('+ ')}")
        total = "first + later" + (f" {_signed(self.intercept, 4)}" if self.intercept else "")
        lower, upper = self.bounds
        return "\n".join(
            [
                f"score = sigmoid({total})" if self.is_sigmoid else f"score = {total}",
                *lines,
                f"Cognitive Decliner: score ≤ {lower:.4g} (first + later ≤ {self.lower_cut:.3f})",
                f"Positive-Ager: score ≥ {upper:.4g} (first + later ≥ {self.upper_cut:.3f})",
            ]
        )

    def to_state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state)


def _signed(value: float, digits: int) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value):.{digits}g}"


def moments(tests: Array) -> tuple[Array, Array]:
    """Means and SDs. A test without spread, as when nearly everyone passes it, gets an SD of 1 and adds nothing."""
    return tests.mean(axis=0), np.where(np.ptp(tests, axis=0) > 0, tests.std(axis=0, ddof=1), 1.0)


def quantile_equation(tests: Array, weights: Array, quantile: float) -> Equation:
    """The equation with these relative weights whose extreme classes each hold `quantile` of these people.

    Neither an intercept nor the weights' overall size changes a label, so the sum gets mean 0 and SD 1.
    """
    uncut = Equation(np.where(np.ptp(tests, axis=0) > 0, weights, 0.0), *moments(tests), 0.0, 0.0, quantile=quantile)
    if spread := uncut.total(tests).std(ddof=1):
        uncut = replace(uncut, weights=uncut.weights / spread)
    lower, upper = np.quantile(uncut.total(tests), [quantile, 1 - quantile])
    if upper - lower < 1e-9:
        raise Skipped("so many people tie on the score that both cuts fall on one value; add a finer test")
    return replace(uncut, lower_cut=float(lower), upper_cut=float(upper))


def first_component(tests: Array, signs: Array) -> tuple[Array, float]:
    """The loadings of the standardised tests, oriented so that higher is better, and their share of the variance."""
    means, sds = moments(tests)
    standardised = ((tests - means) / sds).reshape(len(tests), -1)
    variances, components = np.linalg.eigh(standardised.T @ standardised)
    loadings = components[:, -1].reshape(means.shape)
    loadings = loadings if np.sum(loadings * signs[:, None]) >= 0 else -loadings
    return loadings, float(variances[-1] / max(variances.sum(), 1e-300))


def pca_equation(tests: Array, signs: Array, quantile: float = 0.25) -> Equation:
    """General cognition: the first component of the tests at both visits. `signs` is -1 where lower is better."""
    loadings, share = first_component(tests, signs)
    return replace(quantile_equation(tests, loadings, quantile), is_sigmoid=False, variance_explained=share)


def given_equation(given: GivenEquation, names: list[str], tests: Array) -> Equation:
    """A published equation (eq. 25 and 27 give its cuts). Means and SDs that it leaves out come from `tests`."""
    terms = [given.terms[name] for name in names]
    means, sds = (np.ones((len(names), 2)),) * 2 if given.is_complete else moments(tests)
    return Equation(
        weights=np.array([term.weights for term in terms]),
        means=np.array([term.means or own for term, own in zip(terms, means, strict=True)]),
        sds=np.array([term.sds or own for term, own in zip(terms, sds, strict=True)]),
        lower_cut=float(logit(given.lower_bound) - given.intercept),
        upper_cut=float(logit(given.upper_bound) - given.intercept),
        intercept=given.intercept,
    )
