"""The Vuong–Lo–Mendell–Rubin test (Lo, Mendell and Rubin 2001) in Mplus's variant, described by Vermunt (2024)."""

from dataclasses import dataclass

import numpy as np
from scipy.integrate import quad
from scipy.linalg import block_diag
from scipy.optimize import minimize_scalar

from cogspan.lifestyle.panel import Array, sandwich


@dataclass(frozen=True)
class VlmrTest:
    mean: float
    """The mean of the likelihood ratio under the null, as Mplus prints it."""
    sd: float
    p: float
    adjusted_ratio: float
    p_adjusted: float


def weighted_chi2_tail(weights: Array, value: float) -> float:
    """P(Σ weight · χ²₁ > value), for weights of either sign and a positive value.

    The moment generating function is inverted along a ray from the saddle point, which keeps far tails accurate.
    """
    if weights.max() <= 0:
        return 0.0

    def log_term(s: complex) -> complex:
        return -np.log(1 - 2 * weights * s).sum() / 2 - s * value - np.log(s)

    pole = 1 / (2 * weights.max())
    saddle = pole * minimize_scalar(lambda share: log_term(share * pole).real, bounds=(0, 1), method="bounded").x
    peak = log_term(saddle).real
    ray = (0.25 + 1j) * min(saddle, pole - saddle)
    integral = quad(lambda t: (np.exp(log_term(saddle + ray * t) - peak) * ray).imag, 0, np.inf, limit=200)[0]
    return float(np.clip(np.exp(peak) * integral / np.pi, 0, 1))


def vlmr_test(ratio: float, larger: tuple[Array, Array], smaller: tuple[Array, Array]) -> VlmrTest:
    """Test twice the gain in log-likelihood. Each model is its per-person scores and its observed information.

    Where Vuong (1989) has the inverse information, Mplus puts the sandwich estimate, and so do we.
    """
    scores = np.hstack([larger[0], smaller[0]])
    signed = block_diag(sandwich(*larger), -sandwich(*smaller))
    root = np.asarray(np.linalg.qr(scores, mode="r"))
    weights = np.linalg.eigvalsh(root @ signed @ root.T)
    added = larger[0].shape[1] - smaller[0].shape[1]
    adjusted = float(ratio / (1 + 1 / (added * np.log(len(scores)))))
    p, p_adjusted = (weighted_chi2_tail(weights, value) if value > 0 else 1.0 for value in (ratio, adjusted))
    return VlmrTest(float(weights.sum()), float(np.sqrt(2 * (weights**2).sum())), p, adjusted, p_adjusted)
