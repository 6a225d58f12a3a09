"""What reference people's predictions say about anyone's: the bias for age, the z-score and the interval.

The corrections are those of de Lange and Cole (2020) and of Boyle et al. (2021).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cogspan.ages.settings import Correction
from cogspan.errors import Skipped

Vector = NDArray[np.float64]

COVERAGE = 0.9
MIN_PEOPLE = 20
MIN_RESCALE_SLOPE = 0.3
_ENOUGH_FOR_CURVES = 100
_MAX_QUANTILES = 999
_PRIOR_SD = np.array([np.inf, 2.5, 0.5])
"""How far a new site's trend is expected to lie from the training trend: years per decade, and per decade squared."""


def age_range(age: Vector) -> list[float]:
    """In whole years, so that it gives away nobody's age."""
    return [floor(age.min()), ceil(age.max())]


def age_terms(age: Vector, span: Sequence[float]) -> Vector:
    """An intercept, age and its square, in decades from the middle of a span. Beyond it the square goes on straight."""
    middle = (span[0] + span[1]) / 2
    decades, within = (age - middle) / 10, (age.clip(span[0], span[1]) - middle) / 10
    return np.column_stack([np.ones(len(age)), decades, within * (2 * decades - within)])


def conformal_radius(errors: Vector) -> float:
    """The least distance that a new exchangeable error stays within at the stated coverage (Lei et al. 2018)."""
    rank = min(ceil((len(errors) + 1) * COVERAGE), len(errors))
    return float(np.sort(np.abs(errors))[rank - 1])


@dataclass(frozen=True)
class Calibration:
    """Summaries of reference people's gaps. Trends are coefficients of `age_terms`."""

    n: int
    span: Sequence[float]
    line: Vector
    curve: Vector
    spread: Vector
    """The standard deviation of the gap about its trend."""
    least_spread: float
    quantiles: Vector
    """Of the z-scores, at evenly spaced probabilities."""
    radius: float

    @classmethod
    def fit(cls, age: Vector, predicted: Vector, *, expected_slope: float | None = None) -> Self:
        """From predictions that are out of sample.

        At a new site, `expected_slope` is that of the prediction on age in the training people. It stands in where
        the site's few people, or narrow ages, cannot give a trend; and the interval widens, since they also set the
        line that adapted their predictions.
        """
        n, span, gap = len(age), age_range(age), predicted - age
        terms = age_terms(age, span)
        line, curve = (_trend(terms[:, :width], gap, expected_slope) for width in (2, 3))
        is_curved = n >= _ENOUGH_FOR_CURVES
        residuals = gap - terms @ (curve if is_curved else line)
        sizes = np.abs(residuals)
        shape = _trend(terms if is_curved else terms[:, :1], sizes, None)
        least = float(sizes.mean()) / 2
        standard = np.divide(residuals, np.maximum(terms @ shape, least), out=np.zeros(n), where=least > 1e-9)
        # New people lie further from a fitted trend than the people that it was fitted to.
        optimism = np.sqrt((n + 2) / (n - 2))
        scale = float(np.sqrt(np.mean(standard**2)))
        count = min(n, _MAX_QUANTILES)
        quantiles = np.quantile(standard / (scale or 1), np.arange(1, count + 1) / (count + 1), method="weibull")
        radius = conformal_radius(gap) * (1 if expected_slope is None else optimism)
        return cls(n, span, line, curve, shape * scale * optimism, least * scale * optimism, quantiles, radius)

    @property
    def slope(self) -> float:
        """b in: predicted age = a + b × age."""
        return float(1 + self.line[1] / 10)

    @property
    def intercept(self) -> float:
        return float((age_terms(np.zeros(1), self.span) @ self.line)[0])

    def covers(self, age: Vector) -> NDArray[np.bool_]:
        return (age >= self.span[0]) & (age <= self.span[1])

    def require(self, correction: Correction) -> None:
        if correction == "rescale" and self.slope < MIN_RESCALE_SLOPE:
            raise Skipped(
                f"predicted age rises by only {self.slope:.2f} years per year, and dividing by that would mostly "
                "magnify noise; use `correction: linear`"
            )

    def corrected(self, age: Vector, predicted: Vector, correction: Correction) -> Vector:
        if correction == "none":
            return predicted - age
        residuals = (
            predicted - age - age_terms(age, self.span) @ (self.curve if correction == "quadratic" else self.line)
        )
        # Boyle's (predicted − a) / b − age is the linear residual over b.
        return residuals / self.slope if correction == "rescale" else residuals

    def scores(self, age: Vector, predicted: Vector, correction: Correction) -> dict[str, Vector]:
        """The columns of `age_gaps` that rest on reference people."""
        residuals = self.corrected(age, predicted, "quadratic" if self.n >= _ENOUGH_FOR_CURVES else "linear")
        spread = np.maximum(age_terms(age.clip(self.span[0], self.span[1]), self.span) @ self.spread, self.least_spread)
        z = np.divide(residuals, spread, out=np.full(len(age), np.nan), where=spread > 0)
        percents = 100 * np.arange(1, len(self.quantiles) + 1) / (len(self.quantiles) + 1)
        return {
            "gap_corrected": self.corrected(age, predicted, correction),
            "predicted_age_low": predicted - self.radius,
            "predicted_age_high": predicted + self.radius,
            "z": z,
            "percentile": np.interp(z, self.quantiles, percents),
        }


def _trend(terms: Vector, values: Vector, expected_slope: float | None) -> Vector:
    """Least squares, or with an expected slope the posterior mean about it. Padded to all three terms."""
    width = terms.shape[1]
    coefficients = np.linalg.lstsq(terms, values)[0]
    if expected_slope is not None:
        weights = np.diag(np.std(values - terms @ coefficients) / _PRIOR_SD[:width])
        expected = np.array([0, 10 * (expected_slope - 1), 0])[:width]
        coefficients = np.linalg.lstsq(np.vstack([terms, weights]), np.r_[values, weights @ expected])[0]
    return np.pad(coefficients, (0, 3 - width))
