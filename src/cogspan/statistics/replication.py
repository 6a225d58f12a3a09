"""Whether a domain's correlation with the score replicates across cohorts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import chdtrc, factorial

from cogspan.outcome import Outcome
from cogspan.statistics.regression import Floats, holm
from cogspan.statistics.settings import CorrelationSettings
from cogspan.statistics.tables import REPLICATIONS

_DIRECTIONS = ("worse", "better")


def chance_probability(p: ArrayLike) -> float:
    """The chance that as many null p-values, once sorted, are each below these (Boyle et al. 2021). Not a p-value.

    The paper simulates it. This sums the multinomial ways in which at least k values fall below the k-th smallest.
    """
    bounds = np.sort(np.asarray(p, dtype=np.float64))
    counts = np.arange(len(bounds) + 1)
    ways = (counts == 0).astype(np.float64)
    for rank, width in enumerate(np.diff(bounds, prepend=0), start=1):
        ways = np.convolve(ways, width**counts / factorial(counts))[: len(counts)]
        ways[:rank] = 0
    return float(ways[-1] * factorial(len(bounds)))


def partial_conjunction(p: ArrayLike, at_least: int) -> float:
    """The p for an effect in at least so many of some independent tests (Benjamini & Heller 2008, Fisher's form)."""
    rest = np.sort(np.asarray(p, dtype=np.float64))[at_least - 1 :]
    return float(chdtrc(2 * len(rest), -2 * np.log(np.maximum(rest, np.finfo(float).tiny)).sum()))


@dataclass(frozen=True)
class _Evidence:
    """What one independent cohort says of one domain, with Bonferroni's correction for its number of tests."""

    cohorts: str
    one_sided: Floats
    """The p for each of `_DIRECTIONS`."""
    two_sided: float
    """From the t test, which is what the paper's probability takes."""


def replicate(
    correlations: pl.DataFrame, settings: CorrelationSettings, overlapping: Sequence[Sequence[str]] = ()
) -> Outcome:
    """Judge each domain from one analysis's `correlations`. Each group of `overlapping` cohorts counts once."""
    estimated = correlations.filter(pl.col("rho").is_not_null()).to_dicts() if "rho" in correlations else []
    group_of = _groups(overlapping)
    by_domain: dict[str, list[dict]] = {measure.domain or name: [] for name, measure in settings.measures.items()}
    for row in estimated:
        by_domain[row["domain"]].append(row)

    rows = []
    for domain, tests in by_domain.items():
        left_out = {
            t["cohort"] for t in tests if t["is_training_cohort"] and not settings.replicate_in_training_cohorts
        }
        by_group: dict[str, list[dict]] = {}
        for test in tests:
            if test["cohort"] not in left_out:
                by_group.setdefault(group_of.get(test["cohort"], test["cohort"]), []).append(test)
        evidence = [_evidence(by_group[group]) for group in sorted(by_group)]
        rows.append(
            {
                "domain": domain,
                "cohorts": ", ".join(each.cohorts for each in evidence) or None,
                "n_cohorts": len(evidence),
                "left_out": ", ".join(sorted(left_out)) or None,
                **(_test(evidence, settings) or _untested(len(evidence), bool(left_out), settings)),
            }
        )
    for row, adjusted in zip(rows, holm([row.get("p", np.nan) for row in rows]).tolist(), strict=True):
        row["is_replicated"] = adjusted <= settings.alpha
        row["p_adjusted"] = adjusted if "p" in row else None
        row.setdefault("verdict", "replicated" if row["is_replicated"] else "not replicated")
    outcome = Outcome()
    outcome.add(REPLICATIONS, rows)
    return outcome


def _groups(overlapping: Sequence[Sequence[str]]) -> dict[str, str]:
    """The first cohort that each is linked to by shared people, directly or through others."""
    linked: dict[str, set[str]] = {}
    for cohorts in overlapping:
        group = set(cohorts).union(*(linked.get(cohort, ()) for cohort in cohorts))
        linked |= dict.fromkeys(group, group)
    return {cohort: min(group) for cohort, group in linked.items()}


def _evidence(tests: list[dict]) -> _Evidence:
    half = np.array([test.get("p_permutation") or test["p"] for test in tests]) / 2
    is_worse = np.array([test["rho_oriented"] < 0 for test in tests])
    smallest = np.where([is_worse, ~is_worse], half, 1 - half).min(axis=1)
    return _Evidence(
        "+".join(sorted({test["cohort"] for test in tests})),
        np.minimum(smallest * len(tests), 1),
        min(min(test["p"] for test in tests) * len(tests), 1),
    )


def _test(evidence: list[_Evidence], settings: CorrelationSettings) -> dict | None:
    if len(evidence) < settings.replicate_in:
        return None
    one_sided = np.array([each.one_sided for each in evidence]).T
    by_direction = [partial_conjunction(p, settings.replicate_in) for p in one_sided]
    chance = {"chance_probability": chance_probability([each.two_sided for each in evidence])}
    # Agreement between two cohorts does not outweigh a third that clearly shows the opposite.
    if (one_sided.min(axis=1) <= settings.alpha / (2 * len(evidence))).all():
        return {**chance, "p": 1.0, "verdict": "conflicting", "reason": "there are significant effects of both signs"}
    return {**chance, "p": min(2 * min(by_direction), 1.0), "direction": _DIRECTIONS[np.argmin(by_direction)]}


def _untested(cohorts: int, has_left_out: bool, settings: CorrelationSettings) -> dict:
    reason = f"it takes {settings.replicate_in} independent cohorts, and the domain has {cohorts}"
    if has_left_out:
        reason += (
            " besides those that trained the score's model; narrow the model's `train_on`, or set "
            "`replicate_in_training_cohorts`"
        )
    return {"verdict": "not tested", "reason": reason}
