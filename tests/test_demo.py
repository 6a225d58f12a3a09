"""The demo finds what was planted in it, and nothing else."""

import numpy as np
import pytest

from cogspan.demo.cohorts import PLANTED_TRACTS
from cogspan.demo.maps import PLANTED_REGIONS
from tests.support import cogspan


def _with_truth(demo, cohort):
    truth = demo.results.parent / "truth" / f"{cohort}.csv"
    return f"visit_scores JOIN read_csv('{truth}') ON id = participant_id AND wave::VARCHAR = visit_id"


def test_everything_runs_somewhere_and_nothing_fails(demo):
    assert set(demo.statuses.values()) == {"done", "skipped"}
    assert demo.query("SELECT name FROM analysis_status GROUP BY name HAVING NOT bool_or(status = 'done')").is_empty()


@pytest.mark.parametrize(
    ("cohort", "score", "truth", "least"),
    [
        ("lifespan", "brain_age", "true_brain_gap", 0.6),
        ("community", "brain_age", "true_brain_gap", 0.6),
        ("clinic", "voxel_age", "true_brain_gap", 0.6),
        ("community", "cognitive_age", "true_cognitive_gap", 0.5),
        ("clinic", "reserve", "true_reserve", 0.8),
        ("registry", '"reserve.full"', "true_reserve", 0.6),
        ("biobank", "agers", "true_ability", 0.7),
    ],
)
def test_scores_follow_the_planted_values(demo, cohort, score, truth, least):
    assert demo.query(f"SELECT corr({score}, {truth}) FROM {_with_truth(demo, cohort)}").item() > least


def test_the_planted_domains_replicate_and_no_others(demo):
    verdicts = dict(demo.query("SELECT domain, is_replicated FROM replications").rows())
    assert verdicts == {"memory": True, "speed": True, "language": False, "attention": False}


def test_lifestyle_goes_with_the_brain_gap_and_iq_with_the_cognitive_gap(demo):
    assert demo.query("SELECT classes FROM lifestyle_fits WHERE is_chosen").item() == 3
    found = demo.query("SELECT DISTINCT score, predictor FROM associations WHERE adjustment = 'full' AND p_fdr < 0.05")
    assert set(found.rows()) == {
        ("brain_age", "lifestyle"),
        ("brain_age", "lifestyle.class"),
        ("cognitive_age", "premorbid_iq"),
    }


def test_the_full_proxy_moderates_decline_and_the_minimal_one_does_not(demo):
    p = dict(demo.query("SELECT moderator, p FROM moderation_tests WHERE step = 4").rows())
    assert p["reserve.full"] < 0.001 and p["reserve.minimal"] > 0.05


def test_the_largest_voxel_weights_lie_in_the_planted_regions(demo):
    places = demo.query("SELECT x, y, z FROM voxel_weights ORDER BY rank LIMIT 40").to_numpy()
    distances = np.linalg.norm(places[:, None] - np.array(PLANTED_REGIONS), axis=-1).min(axis=1)
    assert np.mean(distances < 21) > 0.9


@pytest.mark.parametrize("analysis", ["agers", "agers_pca"])
def test_both_labellings_find_most_of_the_planted_tracts(demo, analysis):
    selected = demo.query(f"SELECT feature FROM ager_selection WHERE analysis = '{analysis}' AND is_selected")
    assert len(set(selected["feature"]) & set(PLANTED_TRACTS)) >= 4


def test_a_second_run_computes_nothing(demo):
    assert "nothing was computed" in cogspan("run", demo.results.parent).stdout
