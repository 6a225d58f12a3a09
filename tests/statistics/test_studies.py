"""The analyses as a study file reaches them."""

import pytest

from tests.support import run_study

ANALYSES = """
analyses:
  cognition: {kind: correlation, score: thickness_age, measures: [mmse], permutations: 9999}
"""


def test_the_brain_age_gap_goes_with_a_lower_mmse_in_oasis(shared, tmp_path):
    study = (shared / "studies/ixi-oasis/study.yaml").read_text().replace("../../data", str(shared / "data"))
    (tmp_path / "study.yaml").write_text(f"effort: quick\n{study}{ANALYSES}")
    published = run_study(tmp_path, tmp_path / "results")
    published.assert_all_done()
    found = published.query("SELECT n, rho, p_permutation FROM correlations WHERE cohort = 'oasis1'").row()
    assert found == (pytest.approx(234, abs=2), pytest.approx(-0.35, abs=0.1), 1e-4)
