import json

import numpy as np
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose

from cogspan.errors import InputError, Skipped
from cogspan.reserve import analysis
from cogspan.reserve.clinical import SETS
from cogspan.reserve.published import read_booster, study_entry
from cogspan.reserve.settings import ReserveSettings
from cogspan.reserve.tables import PROXY_SHAP
from cogspan.tables.core import CHECKS
from tests.reserve.synthetic import clinic
from tests.support import cogspan, run_study, sample_of

PROFILE = [74, 15, "female", 74, 64, 66, 27.5, 1.67, 0, 81, 104.5, 3.9, 32, 28, 1, 0.5, 0.5, 2, 1.7]


def test_gavetts_design_runs_from_a_study_file(published):
    assert {published.statuses[cohort, "cr"] for cohort in "abcde"} == {"done"}
    scores = published.query("SELECT score, list(DISTINCT cohort ORDER BY cohort) FROM reserve_scores GROUP BY ALL")
    assert dict(scores.rows()) == {"rri": list("ab"), "full": list("abcde"), "own": list("abcde")}
    tests = published.query("FROM moderation_tests WHERE moderator = 'cr.full' ORDER BY step")
    assert tests.select("cohort", "n", "parameters").rows() == [("pooled", 360, count) for count in (29, 31, 32, 34)]


def test_oasis2_runs_untouched(shared, tmp_path):
    # Only the search is shortened.
    text = (shared / "studies/oasis2/study.yaml").read_text().replace("../..", json.dumps(str(shared))[1:-1])
    (tmp_path / "study.yaml").write_text(f"effort: quick\n{text}")
    result = run_study(tmp_path, tmp_path / "results")
    result.assert_all_done()
    assert result.query("FROM moderation_tests WHERE p IS NOT NULL").height == 6
    assert result.query("FROM reserve_scores WHERE score = 'rri'").height == 371


@pytest.fixture
def imported(shared):
    return ReserveSettings(name="cr", **study_entry(str(shared / "data/approx-cr/full_booster.ubj")))


def test_the_published_model_meets_its_check_values(imported):
    whole = dict(zip(SETS["full"], PROFILE, strict=True))
    rows = [whole, whole | dict.fromkeys(("absi", "hip_index", "waist_hip_index")), dict.fromkeys(whole)]
    outcome = analysis.run(sample_of(pl.DataFrame(rows)), imported)
    assert outcome.variables["cr.full"].to_list() == [
        pytest.approx(0.25514, abs=1e-5),
        pytest.approx(-0.02036, abs=1e-5),
        None,
    ]
    totals = outcome.tables[PROXY_SHAP].group_by("participant_id").agg(pl.col("shap").sum()).sort("participant_id")
    assert_allclose(totals["shap"], outcome.variables["cr.full"][:2])
    assert outcome.tables[CHECKS]["is_passed"].to_list() == [False]
    # The booster itself would score the blank row.
    blank = read_booster(imported.proxies["full"].file).inplace_predict(np.full((1, 19), np.nan))
    assert blank == pytest.approx(0.15217, abs=1e-5)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (pl.col("education") // 5, "education in years"),
        (pl.lit(0.081).alias("absi"), "absi"),
        (pl.col("memory_concern").cast(pl.String), "memory_concern was a number"),
    ],
)
def test_the_published_model_refuses_other_units(imported, change, reason):
    with pytest.raises(Skipped, match=reason):
        analysis.run(sample_of(clinic(40).with_columns(change)), imported)


def test_another_file_is_refused(tmp_path):
    other = bytes(xgboost.train({}, xgboost.DMatrix(np.eye(3), label=[0, 1, 2]), 1).save_raw())
    for content, cause in (
        (b"", "empty"),
        (b"not a model", "not a whole"),
        (other[:200], "not a whole"),
        (other, "3 inputs"),
    ):
        (path := tmp_path / "model.ubj").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            read_booster(path)


def test_an_imported_model_scores_a_person_at_once_and_a_cohort_after_a_run(shared, tmp_path):
    rows = clinic(30).drop("cohort")
    rows.write_csv(tmp_path / "a.csv")
    table = {"path": "a.csv", "participant": "participant_id", "columns": {name: name for name in rows.columns[1:]}}
    (tmp_path / "study.yaml").write_text(f"cohorts:\n  a: {json.dumps({'tables': [table]})}\n")
    assert cogspan("model", "import", tmp_path, shared / "data/approx-cr/full_booster.ubj").returncode == 0
    typed = [f"{name}={value}" for name, value in zip(SETS["full"], PROFILE, strict=True)]
    assert cogspan("score", tmp_path, *typed).stdout.startswith("approx_cr.full: +0.255\n")
    scores = run_study(tmp_path, tmp_path / "results").query("FROM reserve_scores WHERE score = 'full'")
    assert np.corrcoef(scores.sort("participant_id")["value"], rows["mmse"])[0, 1] > 0.5
