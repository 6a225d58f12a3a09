"""Synthetic cohorts with a known reserve."""

import numpy as np
import polars as pl


def clinic(people=300, seed=0, cohort="a", reserve_mean=0.0):
    """One visit a person. Reserve shows in the cognitive measures, and in nothing of the Minimal set."""
    rng = np.random.default_rng(seed)

    def normal(mean=0.0, sd=1.0):
        return rng.normal(mean, sd, people)

    reserve, brain, is_male = normal(reserve_mean), normal(), rng.random(people) < 0.5
    cognition = reserve + 0.5 * brain
    height, weight = normal(1.62, 0.07) + 0.12 * is_male, normal(75, 11).clip(40)
    columns = {
        "cohort": cohort,
        "participant_id": [f"p{number:06}" for number in range(people)],
        "true_reserve": reserve,
        "memory": cognition - 0.4 * is_male + normal(0, 0.3),
        "volume": 600 + 40 * (brain + normal(0, 0.3)),
        "lesions": 2 - 0.3 * brain + normal(),
        "age": normal(74, 7) - 2 * brain,
        "sex": np.where(is_male, "male", "female"),
        "education": normal(14, 3).round().clip(0, 22),
        "systolic": normal(140, 12),
        "diastolic": normal(75, 8),
        "heart_rate": normal(66, 9),
        "height_m": height,
        "weight_kg": weight,
        "waist_cm": normal(20, 7) + weight,
        "hip_cm": normal(60, 5) + 0.6 * weight,
        "memory_concern": (normal() > 0).astype(float),
        "amnart": (normal(32, 7) + 2 * reserve).round().clip(0, 45),
        "mmse": (normal(26, 1.6) + 2 * cognition).round().clip(0, 30),
        "gds": rng.poisson(2, people).clip(0, 15),
        "cdr_sum": ((normal(1.5, 1.5) - 1.3 * cognition).clip(0, 18) * 2).round() / 2,
        "cdr_memory": np.array([0, 0.5, 1, 2])[np.digitize(normal() - cognition, [0, 1.2, 2.8])],
        "ecog_memory": (normal(2, 0.6) - 0.4 * cognition).clip(1, 4),
        "ecog_total": (normal(1.8, 0.6) - 0.3 * cognition).clip(1, 4),
    }
    return pl.DataFrame(columns).with_columns(pl.selectors.numeric().cast(pl.Float64))


def followed(people=300, seed=0, protection=0.0, visits=4, slope_sd=0.12, sensitivity_sd=0.0, fan=0.0, cohort="a"):
    """Repeated visits. Reserve raises the level and the slope, and only `protection` softens atrophy."""
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(people), visits)

    def each(mean=0.0, sd=1.0):
        return rng.normal(mean, sd, people)[person]

    number = np.tile(np.arange(visits), people)
    time = number + np.where(number > 0, rng.uniform(-0.2, 0.2, len(person)), 0)
    reserve, brain, change, icv = each(), each(), each(-0.1, 0.08) * time, each(1500, 120)
    own_level = each(0, 0.8)
    level = own_level + 0.4 * reserve + 0.4 * brain
    decline = (each(-0.03, slope_sd) + fan * own_level + 0.02 * reserve) * time + (1 - protection * reserve) * change
    if sensitivity_sd:  # People differ in what atrophy costs them, for reasons that the models do not hold.
        decline += each(0, sensitivity_sd) * change
    columns = {
        "cohort": cohort,
        "participant_id": [f"p{index:06}" for index in person],
        "visit_id": (number + 1).astype(str),
        "time": time,
        "age": each(73, 7) + time,
        "sex": np.where(each() > 0, "male", "female"),
        "education": each(15, 3).round(),
        "amnart": each(33, 6).round(),
        "icv": icv,
        "marker": reserve,
        "volume": 0.3 * icv + 150 + 40 * (brain + change),
        "executive": level + decline + rng.normal(0, 0.3, len(person)),
    }
    return pl.DataFrame(columns)
