"""The study files over real public cohorts run as they stand."""

from functools import cache

import numpy as np
import pytest

from cogspan.compute import Compute
from tests.support import run_study

STUDIES = ("framingham", "ixi-cat12", "ixi-oasis", "nhanes", "oasis2", "paquid")


@pytest.fixture(scope="module")
def results_of(shared, tmp_path_factory):
    return cache(lambda name: run_study(shared / "studies" / name, tmp_path_factory.mktemp(name), Compute(workers=2)))


@pytest.mark.parametrize("name", STUDIES)
def test_every_model_and_analysis_ends_done(results_of, name):
    results_of(name).assert_all_done()


def test_brain_age_from_ixi_holds_in_oasis_and_is_higher_in_dementia(results_of):
    published = results_of("ixi-oasis")
    assert published.query("SELECT mae FROM model_metrics WHERE cohort = 'ixi'").item() <= 7.2
    firsts = published.query("""
        SELECT visits.age, predicted_age, gap, coalesce(cdr, 0) > 0 AS has_dementia
        FROM age_gaps JOIN visits USING (cohort, participant_id, visit_id) WHERE cohort = 'oasis1' AND visit_id = 'MR1'
    """)
    healthy, older = firsts.filter(has_dementia=False), firsts.filter(firsts["age"] >= 60)
    assert healthy.height == 313
    assert np.corrcoef(healthy["age"], healthy["predicted_age"])[0, 1] >= 0.85
    design = np.column_stack([older["has_dementia"], older["age"], np.ones(older.height)])
    assert np.linalg.lstsq(design, older["gap"].to_numpy())[0][0] >= 4


def test_the_corrupt_cells_and_disputed_ids_are_listed(results_of):
    issues = results_of("ixi-oasis").query("FROM data_issues WHERE name = 'visits' AND variable IS NOT NULL")
    assert issues.filter(issues["variable"].str.contains(r"^(left|right)\."), cohort="oasis1").height == 13
    assert set(issues.filter(cohort="ixi", variable="age")["participant_id"]) == {"219", "328"}
