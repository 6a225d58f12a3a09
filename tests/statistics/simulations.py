"""Seeded simulations on synthetic data. The tests run a few hundred of each.

`python -m tests.statistics.simulations RUNS` prints the figures in docs/methods/statistics.md.
"""

import sys
from functools import partial

import numpy as np
import polars as pl
from scipy.special import softmax

from cogspan.statistics.effects import difference, paper_z, standardised_effects
from cogspan.statistics.replication import replicate
from cogspan.statistics.settings import CorrelationSettings
from cogspan.statistics.spearman import partial_spearman
from cogspan.statistics.tables import REPLICATIONS

MEASURES = ["small", "most", "all"]


def null_cohort(rng, people=150, most_visits=1, blocks=0):
    """The score and the measures share age, sex and block, and nothing else. `small` is a third of the people."""
    person = np.repeat(np.arange(people), rng.integers(1, most_visits + 1, people))
    age = rng.normal(70, 8, people)[person] + np.arange(len(person)) - np.searchsorted(person, person)
    is_male = (rng.random(people) < 0.5)[person]
    block = person % max(blocks, 1)
    shared = -(age - 70) / 16 + 0.3 * is_male + rng.normal(size=max(blocks, 1))[block]

    def noise():
        return 0.8 * rng.normal(size=people)[person] + 0.6 * rng.normal(size=len(person))

    ability = noise()
    small, most, everyone = (shared + 0.7 * ability + 0.7 * noise() for _ in MEASURES)
    return pl.DataFrame(
        {
            "person": person,
            "age": age,
            "sex": np.where(is_male, "male", "female"),
            "block": block,
            "score": shared + noise(),
            "small": np.where(age > np.quantile(age, 2 / 3), small, np.nan),
            "most": np.where(rng.random(len(person)) < 0.8, most.round(), np.nan),
            "all": everyone,
        }
    )


def null_correlations(rng, **design):
    blocks = ["block"] if design.get("blocks") else []
    rows, seed = null_cohort(rng, **design), int(rng.integers(2**31))
    found = partial_spearman(rows, "score", MEASURES, ["age", "sex"], blocks=blocks, permutations=399, seed=seed)
    tested = [result for result in found.values() if result.correlation]
    return {
        "t test": np.mean([result.correlation.p <= 0.05 for result in tested]),
        "permutation": np.mean([result.p_permutation <= 0.05 for result in tested]),
        "family-wise": min(result.p_familywise for result in tested) <= 0.05,
    }


def age_confounding(rng, people, strength):
    """A score and a measure that each correlate with age at `strength`, and share nothing else."""
    age = rng.normal(size=people)
    score, measure = strength * age + (1 - strength**2) ** 0.5 * rng.normal(size=(2, people))
    rows = pl.DataFrame({"age": age, "score": score, "measure": measure})
    found = partial_spearman(rows, "score", ["measure"], ["age"], permutations=0)["measure"]
    is_rejected = found.correlation.p <= 0.05
    return {"t test": is_rejected, "unflagged": is_rejected and not found.rests_on_curves, "rho": found.correlation.r}


def null_regression(rng, most_visits=1):
    """A numeric predictor that follows age, and a small group whose score is twice as variable."""
    rows = null_cohort(rng, most_visits=most_visits)
    in_group = rows["person"].to_numpy() < 15
    noise = in_group * np.sqrt(3) * rng.normal(size=rows.height)
    rows = rows.with_columns(score=pl.col("score") + noise, group=pl.Series(np.where(in_group, "b", "a")))
    numeric, group = (standardised_effects(rows, "score", name, ["age", "sex"]) for name in ("all", "group"))
    found = {"numeric": numeric.estimates.p[0] <= 0.05, "small group": group.estimates.p[0] <= 0.05}
    return found | ({"small group, classical": group.classical.p[0] <= 0.05} if group.classical else {})


def null_contrast(rng, people=300):
    """Two scores that correlate at 0.4 and depend equally on the predictor, each adjusted for the other."""
    age, predictor, common, *own = rng.normal(size=(5, people))
    first, second = (0.2 * predictor - 0.5 * age + 0.4**0.5 * common + 0.6**0.5 * noise for noise in own)
    rows = pl.DataFrame({"age": age, "x": predictor, "first": first, "second": second})
    a = standardised_effects(rows, "first", "x", ["age", "second"])
    b = standardised_effects(rows, "second", "x", ["age", "first"])
    r = np.corrcoef(first + 0.5 * age, second + 0.5 * age)[0, 1]
    return {"Z test": difference(a, b).p[0] <= 0.05, "the paper's Z": abs(paper_z(a, b, r)[0]) > 1.96}


def latent_classes(rng, people, effect):
    """Three classes of unequal age, seen through an indicator with an entropy near 0.6. Class 3 has the effect."""
    shares, means = np.array([0.4, 0.35, 0.25]), np.array([0, 2.1, 4.2])
    true = rng.choice(3, people, p=shares)
    indicator = means[true] + rng.normal(size=people)
    posteriors = softmax(np.log(shares) - (indicator[:, None] - means) ** 2 / 2, axis=1)
    age = rng.normal(size=people) + 0.3 * true
    return pl.DataFrame(
        {
            "age": age,
            "score": effect * (true == 2) + 0.5 * age + rng.normal(size=people),
            "class": (posteriors.argmax(axis=1) + 1).astype(str),
            **{f"class.p_{k + 1}": posteriors[:, k] for k in range(3)},
        }
    )


def class_effect(rng, effect=0.6):
    """Classes 2 and 3 against class 1, where the truths are 0 and `effect`."""
    rows = latent_classes(rng, 537, effect)
    sd = rows["score"].std()
    bch = standardised_effects(rows, "score", "class", ["age"]).estimates
    modal = standardised_effects(rows.select("age", "score", "class"), "score", "class", ["age"]).estimates
    found = {}
    for name, estimates in (("BCH", bch), ("most likely class", modal)):
        low, high = estimates.interval()
        found[f"{name}: class 2"], found[f"{name}: class 3"] = estimates.coefficients * sd
        found[f"{name}: class 2 rejected"] = estimates.p[0] <= 0.05
        found[f"{name}: class 3 covered"] = low[1] <= effect / sd <= high[1]
    return found


def replication(rng, rhos, domains=1, tests=1, people=400):
    """Each cohort has `tests` measures of the first domain with its Spearman's rho, and null measures of the rest."""
    domain_of = {f"m{k}": {"domain": f"d{max(k - tests + 1, 0)}"} for k in range(tests + domains - 1)}
    settings = CorrelationSettings(score="score", measures=domain_of)
    rows = []
    for cohort, rho in enumerate(rhos):
        score, *noise = rng.normal(size=(len(domain_of) + 1, people))
        r = 2 * np.sin(np.pi * rho / 6)
        data = {name: noise[k] * (1 - r**2) ** 0.5 + r * score * (k < tests) for k, name in enumerate(domain_of)}
        found = partial_spearman(pl.DataFrame({"score": score, **data}), "score", list(data), permutations=0)
        rows += [
            {"cohort": str(cohort), **domain_of[name], "rho": c.r, "rho_oriented": c.r, "p": c.p}
            for name, result in found.items()
            if (c := result.correlation)
        ]
    table = replicate(pl.DataFrame(rows).with_columns(is_training_cohort=False), settings).tables[REPLICATIONS]
    first = table.row(0, named=True)
    return {"replicated": first["is_replicated"], "chance probability < 0.05": first["chance_probability"] < 0.05}


SIMULATIONS = {
    "one visit": null_correlations,
    "45 people": partial(null_correlations, people=45),
    "1 to 4 visits": partial(null_correlations, most_visits=4),
    "4 sites": partial(null_correlations, blocks=4),
    "50 families": partial(null_correlations, blocks=50),
    "4 sites, 1 to 4 visits": partial(null_correlations, blocks=4, most_visits=4),
    "487 people, strong confounding": partial(age_confounding, people=487, strength=0.7),
    "10,000 people, strong confounding": partial(age_confounding, people=10_000, strength=0.7),
    "regression": null_regression,
    "regression, 1 to 4 visits": partial(null_regression, most_visits=4),
    "contrast": null_contrast,
    "latent class": class_effect,
    "no cohort of three": partial(replication, rhos=(0, 0, 0)),
    "one cohort of two": partial(replication, rhos=(0.4, 0)),
    "one cohort of three, three tests": partial(replication, rhos=(0.4, 0, 0), tests=3),
    "opposite signs": partial(replication, rhos=(0.25, -0.25)),
    "two cohorts": partial(replication, rhos=(0.25, 0.25)),
    "two cohorts, 16 domains": partial(replication, rhos=(0.25, 0.25), domains=16),
    "two cohorts of three, 16 domains": partial(replication, rhos=(0.25, 0.25, 0), domains=16),
}


def means(name, runs):
    rng = np.random.default_rng(list(name.encode()))
    results = [SIMULATIONS[name](rng) for _ in range(runs)]
    return {key: float(np.mean([result[key] for result in results])) for key in results[0]}


if __name__ == "__main__":
    for name in SIMULATIONS:
        print(name, *(f"{key} {value:.3f}" for key, value in means(name, int(sys.argv[1])).items()), sep=" | ")
