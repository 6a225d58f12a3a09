"""A fault stays where it is, and nothing old passes for current."""

import polars as pl
import pytest

from cogspan.pipeline.publish import publish
from cogspan.pipeline.run import Run
from cogspan.pipeline.stages import STAGES
from cogspan.store.folder import Results
from cogspan.store.pointers import load_pointers, save_pointer
from cogspan.study.load import load_study
from tests.spine.small_study import assert_same_tables, visits_of
from tests.support import Published

BREAKAGES = {
    "missing file": (lambda study, cohort: study.file(cohort).unlink(), "*.csv"),
    "wrong column": (lambda study, cohort: study.edit(cohort, lambda rows: rows.rename({"age": "aeg"})), "first.csv"),
    "empty table": (lambda study, cohort: study.edit(cohort, lambda rows: rows.head(0)), "first.csv"),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_refused_delivery_leaves_the_last_tables_standing_as_stale(study, breakage):
    before = study.run().query("FROM age_gaps WHERE cohort = 'away'")
    damage, file = BREAKAGES[breakage]
    damage(study, "away")
    study.deliver("third", "second", visits_of("third", range(40, 45)))
    after = study.run()

    assert after.query("FROM age_gaps WHERE cohort = 'away'").equals(before)
    assert after.query("SELECT count(*) FROM age_gaps WHERE cohort = 'third'").item() == 45
    stale = {key for key, status in after.statuses.items() if status != "done"}
    assert stale == {("away", "visits"), ("away", "gap"), ("away", "link"), ("pooled", "link")}
    for reason in after.query("SELECT reason FROM analysis_status WHERE status = 'stale'")["reason"]:
        assert file in reason and "Fix:" in reason

    study.deliver("away", "first", visits_of("away", range(40)))
    study.run().assert_all_done()


def test_scores_from_a_model_of_a_stale_cohort_are_stale(study):
    study.run()
    study.file("home").unlink()
    statuses = study.run().statuses
    assert (statuses["away", "visits"], statuses["away", "gap"], statuses["away", "link"]) == ("done", "stale", "stale")


def test_a_model_that_missed_an_unreadable_training_cohort_is_not_current(study):
    study.settings["cohorts"]["away"]["reference"] = True
    study.file("away").unlink()
    statuses = study.run().statuses
    assert (statuses["away", "visits"], statuses["home", "gap"]) == ("failed", "stale")


def test_one_failing_analysis_holds_back_no_other_and_stores_no_value(study, monkeypatch):
    def fail(sample, settings):
        raise ValueError(sample.visits["participant_id"][0])

    monkeypatch.setattr("cogspan.statistics.association.run", fail)
    study.settings["analyses"]["faulty"] = {"kind": "association", "scores": ["gap"], "predictors": ["memory"]}
    published = study.run()
    assert {name for (_, name), status in published.statuses.items() if status != "done"} == {"faulty"}
    assert "-x0" not in str(published.query("FROM analysis_status").rows())
    monkeypatch.undo()
    study.run().assert_all_done()


def test_a_cohort_without_the_inputs_is_skipped_with_the_reason(study):
    del study.settings["cohorts"]["third"]["tables"][0]["features"]
    skipped = study.run().query("SELECT name, reason FROM analysis_status WHERE status = 'skipped' ORDER BY 1")
    assert skipped.rows() == [("gap", "third has no mri"), ("link", "third has no gap")]


def test_cohorts_in_different_units_are_not_pooled(study):
    study.edit("away", lambda rows: rows.with_columns(pl.col("memory") * 1000))
    study.settings["analyses"]["link"]["pool"] = True
    status, reason = study.run().query("SELECT status, reason FROM analysis_status WHERE cohort = 'pooled'").row(0)
    assert status == "failed" and "'memory' is about" in reason


def _materialise(study, stages, cohorts):
    """What the UI does for a selection of assets and partitions, and then for the warehouse."""
    study.save()
    results = Results(study.results)
    run = Run(load_study(study.folder), results)
    for stage in STAGES:
        for cohort in stage.partitions(run.study):
            if (stages is None or stage.name in stages) and cohort in (None, *cohorts):
                save_pointer(results, run.materialise(stage, cohort, load_pointers(results)))
    publish(run, load_pointers(results))
    return Published(study.results)


def test_one_asset_alone_never_publishes_old_scores_beside_new_visits(study):
    study.run()
    study.edit("away", lambda rows: rows.with_columns(pl.col("age") + 1))
    published = _materialise(study, ["visits"], ["away"])
    assert published.statuses["away", "gap"] == published.statuses["pooled", "link"] == "stale"
    assert published.statuses["third", "gap"] == "done"
    assert set(published.query("SELECT cohort FROM age_gaps")["cohort"]) == {"home", "third"}
    assert published.query("FROM replications").is_empty()


def test_one_cohort_alone_never_publishes_scores_from_two_models(study, tmp_path):
    study.run()
    study.deliver("home", "second", visits_of("home", range(70, 80)))
    published = _materialise(study, None, ["home"])
    assert (published.statuses["home", "gap"], published.statuses["away", "gap"]) == ("done", "stale")
    assert published.query("SELECT DISTINCT cohort FROM age_gaps").rows() == [("home",)]
    assert_same_tables(_materialise(study, None, ["away", "third"]), study.run(tmp_path / "scratch"))


def test_publishing_alone_notices_new_files_and_settings(study):
    study.run()
    study.deliver("away", "second", visits_of("away", range(40, 45)))
    assert _materialise(study, [], []).statuses["away", "gap"] == "stale"
    study.settings["analyses"]["link"]["covariates"] = ["age"]
    published = _materialise(study, [], [])
    assert (published.statuses["third", "gap"], published.statuses["third", "link"]) == ("done", "stale")


def test_one_cohort_of_a_new_study_publishes_its_visits_and_waits_for_the_rest(study):
    statuses = _materialise(study, None, ["away"]).statuses
    assert (statuses["away", "visits"], statuses["away", "gap"], statuses["home", "visits"]) == (
        "done",
        "stale",
        "stale",
    )


def test_results_of_older_software_are_not_published_as_current(study, monkeypatch):
    study.run()
    monkeypatch.setattr("cogspan.pipeline.run.package_fingerprint", lambda: "upgraded")
    assert set(_materialise(study, [], []).statuses.values()) == {"stale"}
