import polars as pl
import pytest

from tests.agers.synthetic import cohort_columns
from tests.support import run_study

STUDY = """
effort: quick
cohorts:
  scanned:
    tables:
      - {path: scanned.csv, participant: participant_id, visit: visit_id, features: {diffusion: '.*_tract.*'},
         columns: &columns {age: age, sex: sex, reasoning: reasoning, errors: errors, speed: speed, digits: digits}}
  unscanned:
    tables: [{path: unscanned.csv, participant: participant_id, visit: visit_id, columns: *columns}]
analyses:
  F: &agers
    kind: agers
    tests: {speed: {better: lower, transform: log}, reasoning: , errors: {better: lower, transform: log1p}}
    visits: [1, 3]
    features: [diffusion]
    covariates: [age, sex]
    compare: [digits]
    classifiers: [logistic]
    alternatives: false
    fit_on: [scanned]
  published:
    <<: *agers
    labels: given
    equation:
      intercept: -0.622
      lower_bound: 0.004
      upper_bound: 0.986
      terms:
        reasoning: {weights: [1.764, 2.198]}
        errors: {weights: [-0.349, -1.371]}
        speed: {weights: [-0.633, -1.191]}
  later: {kind: association, scores: [digits], predictors: [F.class], covariates: [sex]}
"""


def test_a_study_fits_on_one_cohort_and_labels_another_without_imaging(tmp_path):
    visits, features = cohort_columns()
    pl.DataFrame(visits | features, nan_to_null=True).write_csv(tmp_path / "scanned.csv")
    pl.DataFrame(cohort_columns(seed=1, people=200)[0]).write_csv(tmp_path / "unscanned.csv")
    (tmp_path / "study.yaml").write_text(STUDY)
    query = run_study(tmp_path, tmp_path / "results").query

    assert query("select distinct status from analysis_status")["status"].to_list() == ["done"]
    counts = query("select cohort, count(*) from ager_scores where analysis = 'F' group by all order by all")
    assert counts.rows() == [("scanned", 400), ("unscanned", 200)]
    cuts = query("select lower_cut, upper_cut from ager_equations where analysis = 'published'").row(0)
    assert cuts == pytest.approx((-4.895, 4.877), abs=5e-4)
    effects = query("select beta from associations where cohort = 'unscanned' and level = 'positive_ager'")
    assert effects["beta"].min() > 1
