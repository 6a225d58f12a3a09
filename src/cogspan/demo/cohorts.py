"""The demo's five cohorts. Columns that start with `true_` are the planted truth, which the study file never reads."""

import numpy as np
import polars as pl

from cogspan.demo.people import Values, Visits, attend, battery, score_falling_with, thickness

PLANTED_TRACTS = ("FA_tract01", "FA_tract02", "FA_tract03", "MD_tract04", "MD_tract05", "MO_tract06")


def _demographics(visits: Visits) -> dict[str, np.ndarray]:
    return {
        "age": visits.age,
        "sex": np.array(["F", "M"])[visits.category([0.5, 0.5])],
        "education": np.clip(np.round(14 + visits.trait(3)), 6, 20),
    }


def _only_at(is_measured: np.ndarray, columns: dict[str, Values]) -> dict[str, Values]:
    return {name: np.where(is_measured, values, np.nan) for name, values in columns.items()}


def lifespan(rng: np.random.Generator, people: int, regions: int) -> pl.DataFrame:
    """Healthy adults at three sites, some scanned twice. They train the age models."""
    visits = attend(rng, people, (20, 90), {1: 0, 2: 0.05}, attendance=0.08)
    site, brain_gap, cognitive_gap = visits.category([0.4, 0.3, 0.3]), visits.trait(4), visits.trait(5)
    return visits.frame(
        "L",
        **_demographics(visits),
        site=np.array(["east", "north", "west"])[site],
        **thickness(visits, visits.age + brain_gap, site, regions),
        **battery(visits, visits.age + cognitive_gap),
        true_brain_gap=brain_gap,
        true_cognitive_gap=cognitive_gap,
    )


def community(rng: np.random.Generator, people: int, regions: int) -> pl.DataFrame:
    """Five waves of lifestyle, and a scan at the last. Lifestyle moves the brain gap, and IQ the cognitive gap."""
    visits = attend(rng, people, (35, 68), {1: 0, 2: 3, 3: 11, 4: 15, 5: 17}, attendance=0.9)
    habits = visits.category([0.3, 0.3, 0.4])
    # Steadily poor, declining from good, and steadily good.
    health = np.choose(habits, [0 * visits.time - 1.5, 1.4 - 0.15 * visits.time, 0 * visits.time + 1.5])
    premorbid_iq = visits.trait()
    brain_gap = np.array([3.0, 0.5, -2.6])[habits] + visits.trait(4)
    cognitive_gap = -3 * premorbid_iq + visits.trait(4)
    at_scan = {
        **thickness(visits, visits.age + brain_gap, np.full(len(habits), 3), regions),
        **battery(visits, visits.age + cognitive_gap),
        "word_recall": score_falling_with(visits, brain_gap, 24, 5),
        "trails_seconds": score_falling_with(visits, brain_gap, 80, -14),
        "naming": score_falling_with(visits, 0, 50, 5),
        "digit_span": score_falling_with(visits, 0, 16, 3),
    }
    return visits.frame(
        "C",
        **_demographics(visits),
        premorbid_iq=110 + 10 * premorbid_iq,
        lifestyle_score=5 + health + visits.noise(0.7),
        **_only_at(visits.wave == 5, at_scan),
        true_brain_gap=brain_gap,
        true_cognitive_gap=cognitive_gap,
        true_lifestyle_class=habits + 1,
    )


def _followed_up(visits: Visits, brain_gap: Values) -> dict[str, np.ndarray]:
    """Reserve shows in memory and in clinical ratings, not in education or the body. It softens atrophy's effect."""
    reserve, head = visits.trait(), visits.trait()
    brain = -0.05 * (visits.age - visits.time - 72) - 0.1 * brain_gap + visits.trait(0.7)
    atrophy = -(0.12 + visits.trait(0.08)) * visits.time
    impairment = -(0.9 * reserve + 0.3 * (brain + atrophy))

    def rating(centre: float, spread: float, low: float, high: float, step: float) -> Values:
        return np.clip(np.round((centre + spread * (impairment + visits.noise(0.7))) / step) * step, low, high)

    decline = (1 - 0.5 * reserve) * atrophy + visits.trait(0.05) * visits.time
    height = 1.69 + visits.trait(0.08)
    return {
        "systolic": np.round(138 + visits.trait(10) + visits.noise(5)),
        "diastolic": np.round(74 + visits.trait(6) + visits.noise(3)),
        "heart_rate": np.round(68 + visits.noise(7)),
        "height_m": height,
        "weight_kg": (26.5 + visits.trait(2.8)) * height**2,
        "waist_cm": 94 + visits.trait(8),
        "hip_cm": 104 + visits.trait(6),
        "memory_concern": visits.category([0.5, 0.5]),
        "amnart": np.clip(np.round(31 + visits.trait(6)), 0, 45),
        "gds": np.clip(np.round(2 + visits.noise(1.5)), 0, 15),
        "mmse": rating(26, -1.8, 0, 30, 1),
        "cdr_sum": rating(2, 1.2, 0, 18, 0.5),
        "cdr_memory": rating(0.5, 0.25, 0, 1, 0.5),
        "ecog_memory": rating(2.2, 0.5, 1, 4, 0.1),
        "ecog_total": rating(1.9, 0.4, 1, 4, 0.1),
        "icv": 1500 + 120 * head,
        "grey_volume": 600 + 30 * head + 35 * (brain + atrophy) + visits.noise(1),
        "hippocampus": 7 + 0.7 * (brain + atrophy) + visits.noise(0.2),
        "memory": 0.6 * (brain + atrophy) + reserve + visits.noise(0.3),
        "executive": 0.3 * brain + 0.4 * reserve + visits.trait(0.5) + decline + visits.noise(0.2),
        "true_reserve": reserve,
    }


def clinic(rng: np.random.Generator, people: int, regions: int) -> pl.DataFrame:
    """A memory clinic with yearly scans. It builds the reserve index, and is the external test of the age models."""
    visits = attend(rng, people, (58, 84), {1: 0, 2: 1.5, 3: 3}, attendance=0.8)
    brain_gap = 3 + visits.trait(5)
    return visits.frame(
        "M",
        **_demographics(visits),
        **_followed_up(visits, brain_gap),
        **thickness(visits, visits.age + brain_gap, np.full(len(brain_gap), 4), regions),
        story_recall=score_falling_with(visits, brain_gap, 12, 2.5),
        symbol_coding=score_falling_with(visits, brain_gap, 45, 9),
        naming=score_falling_with(visits, 0, 48, 5),
        digit_span=score_falling_with(visits, 0, 15, 3),
        true_brain_gap=brain_gap,
    )


def registry(rng: np.random.Generator, people: int, regions: int) -> pl.DataFrame:
    """Clinical records and brain volume, with no memory test: only a proxy can give these people a reserve score."""
    visits = attend(rng, people, (60, 85), {1: 0, 2: 1, 3: 2.5, 4: 4, 5: 6}, attendance=0.8)
    columns = _followed_up(visits, visits.trait(5))
    return visits.frame("R", **_demographics(visits), **columns).drop("memory", "hippocampus")


def biobank(rng: np.random.Generator, people: int, regions: int) -> pl.DataFrame:
    """Three tests at two visits, and diffusion measures at the later one. Six of those go with ability."""
    visits = attend(rng, people, (55, 70), {1: 0, 3: 8})
    demographics, tracts = _demographics(visits), {}
    ability = -0.05 * (visits.age - 62) + 0.08 * (demographics["education"] - 14) + visits.trait(0.6)
    for measure, (mean, sd) in {"FA": (0.5, 0.03), "MD": (0.8, 0.04), "MO": (0.4, 0.06)}.items():
        shared = visits.trait(0.5)
        for tract in range(1, regions * 2 // 3 + 1):
            name, own = f"{measure}_tract{tract:02}", visits.trait(0.85)
            tracts[name] = mean + sd * (shared + own)
            ability += (name in PLANTED_TRACTS) * (-0.35 if measure == "MD" else 0.35) * own
    return visits.frame(
        "B",
        **demographics,
        reasoning=np.clip(np.round(6.8 + 1.5 * ability + visits.noise(1.1)), 0, 13),
        matching_errors=visits.rng.poisson(np.exp(1.2 - 0.3 * ability)),
        reaction_ms=np.round(np.exp(6.35 - 0.08 * ability + visits.noise(0.11))),
        vocabulary=20 + 2 * ability + visits.noise(3),
        **_only_at(visits.wave == 3, tracts),
        true_ability=ability,
    )
