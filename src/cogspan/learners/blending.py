"""How much to trust each of a few models, from their held-out predictions."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from cogspan.learners.base import Matrix

_STEPS = 20
_PRIOR_STRENGTH = 6.0
_LEAST_WEIGHT = 0.08


def blend_weights(held_out: Matrix, y: Matrix, prior: Sequence[float]) -> NDArray[np.float64]:
    """Weights that add up to one, for the columns of `held_out` (stacking, Breiman 1996).

    The best weights in a few hundred people are mostly noise, so this takes their posterior mean, under a Dirichlet
    prior around `prior` and Laplace errors. A model whose weight would hardly matter gets none.
    """
    shares = np.array([cell for cell in product(range(_STEPS + 1), repeat=len(prior)) if sum(cell) == _STEPS])
    blends = shares / _STEPS
    errors = np.array([np.abs(held_out @ blend - y).mean() for blend in blends])
    log_prior = np.log(shares + 0.5) @ (_PRIOR_STRENGTH * np.asarray(prior) - 1)
    weights = softmax(log_prior - len(y) * np.log(errors + 1e-12)) @ blends
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum()
