"""Measures of cross-validated classification.

People are ranked only against others of their fold. Each fold has its own labels and model, and pooling their
decisions pulls the AUC of a useless classifier below 0.5 (Parker et al. 2007).
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm
from sklearn.metrics import roc_curve

from cogspan.agers.auc import placements
from cogspan.agers.equation import Array, Indices, Mask
from cogspan.errors import Skipped

_Z = float(norm.ppf(0.975))
_ROC_RATES = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class HeldOut:
    rows: Indices
    folds: Indices
    is_positive: Mask
    decisions: Array

    def comparable(self) -> tuple[list[Mask], Array]:
        """The folds that hold both classes, and each one's share of the pairs."""
        folds = [self.folds == fold for fold in np.unique(self.folds)]
        pairs = np.array([self.is_positive[fold].sum() * (~self.is_positive[fold]).sum() for fold in folds])
        if not pairs.any():
            raise Skipped("no outer fold holds both classes")
        return [fold for fold, count in zip(folds, pairs, strict=True) if count], pairs[pairs > 0] / pairs.sum()


@dataclass(frozen=True)
class Estimate:
    value: float
    influences: Array
    """Each person's part in its sampling error (DeLong et al. 1988)."""
    folds: int

    @property
    def variance(self) -> float:
        """DeLong's, widened because each fold's people also trained the others' models (Nadeau & Bengio 2003)."""
        return float(self.influences @ self.influences) * (1 + self.folds / max(self.folds - 1, 1))


def fold_auc(held_out: HeldOut) -> Estimate:
    folds, shares = held_out.comparable()
    placed, weights = np.zeros(len(held_out.rows)), np.zeros(len(held_out.rows))
    for fold, share in zip(folds, shares, strict=True):
        is_positive = held_out.is_positive[fold]
        placed[fold] = placements(is_positive, held_out.decisions[fold])
        weights[fold] = share / np.where(is_positive, is_positive.sum(), (~is_positive).sum())
    value = min(float(weights @ placed) / 2, 1.0)
    return Estimate(value, weights * (placed - value), len(folds))


def performance(held_out: HeldOut) -> dict[str, float | None]:
    """The AUC with its interval, and the measures of the predicted classes."""
    truth, said = held_out.is_positive, held_out.decisions > 0
    estimate = fold_auc(held_out)
    auc, hits = estimate.value, int(np.sum(truth & said))
    # Wilson's interval, at the number of trials that has this variance, stays inside 0 to 1 and open at either end.
    trials = auc * (1 - auc) / estimate.variance if estimate.variance > 1e-15 else min(truth.sum(), (~truth).sum())
    centre = (auc + _Z**2 / (2 * trials)) / (1 + _Z**2 / trials)
    reach = _Z * np.sqrt(auc * (1 - auc) / trials + (_Z / (2 * trials)) ** 2) / (1 + _Z**2 / trials)
    return {
        "n": len(truth),
        "n_positive": int(truth.sum()),
        "auc": auc,
        "auc_low": max(centre - reach, 0.0),
        "auc_high": min(centre + reach, 1.0),
        "accuracy": float(np.mean(truth == said)),
        "precision": hits / said.sum() if said.any() else None,
        "recall": hits / truth.sum(),
        "specificity": float(np.mean(~said[~truth])),
        "f1": 2 * hits / (truth.sum() + said.sum()),
    }


def gain(full: HeldOut, baseline: HeldOut) -> dict[str, float]:
    """The difference in AUC between two sets of predictions of the same people and labels."""
    better, base = fold_auc(full), fold_auc(baseline)
    difference = Estimate(better.value - base.value, better.influences - base.influences, better.folds)
    reach = _Z * np.sqrt(difference.variance)
    return {"gain": difference.value, "gain_low": difference.value - reach, "gain_high": difference.value + reach}


def roc_points(held_out: HeldOut) -> tuple[Array, Array]:
    """False and true positive rates from (0, 0) to (1, 1). Folds are weighted as in the AUC, which is their area."""
    folds, shares = held_out.comparable()
    curves = [roc_curve(held_out.is_positive[fold], held_out.decisions[fold])[:2] for fold in folds]
    recall = shares @ np.array([np.interp(_ROC_RATES, *curve) for curve in curves])
    return np.r_[0.0, _ROC_RATES], np.r_[0.0, np.minimum(recall, 1.0)]
