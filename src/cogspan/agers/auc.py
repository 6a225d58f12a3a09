"""The area under the ROC curve, for choosing inside training folds and for reporting across outer ones."""

import numpy as np
from scipy.stats import rankdata

from cogspan.agers.equation import Array, Indices, Mask


def auc(is_positive: Mask, decisions: Array) -> Array:
    """The Mann-Whitney AUC of each row of `decisions`, whose last axis is people. A tie counts a half."""
    rows = np.atleast_2d(decisions)
    positives, negatives = (np.sort(rows.compress(side, axis=1)) for side in (is_positive, ~is_positive))
    halves = [
        (others.searchsorted(own, "left") + others.searchsorted(own, "right")).sum()
        for own, others in zip(positives, negatives, strict=True)
    ]
    return np.reshape(halves, decisions.shape[:-1]) / (2 * positives.shape[1] * negatives.shape[1])


def placements(is_positive: Mask, decisions: Array) -> Array:
    """For each person, the share of the other class that they are ordered correctly against (DeLong et al. 1988)."""
    others_below = rankdata(decisions)
    for members in (is_positive, ~is_positive):
        others_below[members] -= rankdata(decisions[members])
    return np.where(is_positive, others_below / np.sum(~is_positive), 1 - others_below / np.sum(is_positive))


def stratified_folds(is_positive: Mask, draws: Array, folds: int) -> Indices:
    """Folds with equal shares of each class, in the order of one uniform draw per person."""
    assigned = np.empty(len(draws), dtype=np.intp)
    for members in (is_positive, ~is_positive):
        assigned[members] = np.argsort(np.argsort(draws[members], kind="stable")) * folds // max(members.sum(), 1)
    return assigned
