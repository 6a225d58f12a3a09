"""XGBoost on one thread: training, storage as bytes, and SHAP values that are checked to add up."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xgboost
from numpy.typing import NDArray

from cogspan.learners.base import Matrix

BINS = 32
"""Histogram bins per feature. Training time grows with them, and on noisy measures accuracy does not."""

RANDOMISED = {"subsample": 0.6, "colsample_bynode": 0.3, "min_child_weight": 5}
"""Each tree sees some of the rows and each split some of the columns, which suits many weak, correlated measures."""


def bins_for(rows: int) -> int:
    """More bins where there are the people to fill them, and where they cost next to nothing."""
    return int(np.clip(rows // 64, BINS, 256))


def quantise(X: Matrix, y: Matrix, bins: int = BINS) -> xgboost.DMatrix:
    """Training rows, binned once for any number of fits. NaN is a missing value."""
    return xgboost.QuantileDMatrix(X, label=y, max_bin=bins, nthread=1)


def train(
    rows: xgboost.DMatrix, parameters: Mapping[str, Any], trees: int, seed: int, bins: int = BINS
) -> xgboost.Booster:
    """Boost on quantised rows, by default with squared error. `subsample` goes by position, so sort the rows first."""
    fixed = {"tree_method": "hist", "max_bin": bins, "nthread": 1, "seed": seed}
    return xgboost.train({**fixed, **parameters}, rows, trees)


def predict(booster: xgboost.Booster, X: Matrix, trees: int = 0) -> NDArray[np.float64]:
    """Predictions from the first `trees` trees, or from all."""
    if len(X) == 0:
        return np.empty(0)
    return np.asarray(booster.inplace_predict(X, iteration_range=(0, trees)), dtype=np.float64)


def shap_values(booster: xgboost.Booster, X: Matrix) -> NDArray[np.float64]:
    """Tree SHAP (Lundberg et al. 2020) of a regressor: a column per feature and a last one for the baseline."""
    if len(X) == 0:
        return np.empty((0, X.shape[1] + 1))
    values = booster.predict(xgboost.DMatrix(X, nthread=1), pred_contribs=True).astype(np.float64)
    rounding = predict(booster, X) - values.sum(axis=1)
    if np.any(np.abs(rounding) > 1e-3 * (np.abs(values).sum(axis=1) + 1e-3)):
        raise ArithmeticError("SHAP values do not add up to the predictions")
    values[:, -1] += rounding  # XGBoost sums in single precision.
    return values


def to_bytes(booster: xgboost.Booster) -> bytes:
    return bytes(booster.save_raw("ubj"))


def from_bytes(content: bytes) -> xgboost.Booster:
    booster = xgboost.Booster(model_file=bytearray(content))
    booster.set_param({"nthread": 1})
    return booster
