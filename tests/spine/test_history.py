"""Snapshots, what changed between them, retention and withdrawal."""

import json

import polars as pl
import pytest

from cogspan.errors import InputError
from cogspan.store.folder import Results
from cogspan.store.history import changes_between
from cogspan.store.objects import Objects
from cogspan.store.snapshots import find_snapshot, snapshot_numbers
from tests.spine.small_study import computed, visits_of
from tests.support import cogspan


def _changes(study, earlier, later):
    results = Results(study.results)
    return changes_between(Objects(results), find_snapshot(results, earlier), find_snapshot(results, later))


def _files_that_hold(folder, text):
    def holds(file):
        if file.suffix == ".parquet":
            return text in pl.read_parquet(file).write_csv()
        return text.encode() in file.read_bytes() or text in file.name

    return [file for file in folder.rglob("*") if file.is_file() and holds(file)]


def test_history_names_the_visits_and_scores_that_changed(study):
    study.run()
    is_seventh = pl.col("id") == "away-x007"
    study.edit(
        "away", lambda rows: rows.with_columns(pl.col("f1") + 0.2 * is_seventh).filter(pl.col("id") != "away-x008")
    )
    study.deliver("away", "second", visits_of("away", [41]))
    published = study.run()

    changes = _changes(study, "1", "2")
    assert changes.visits.select("participant_id", "change", "what").rows() == [
        ("away-x007", "changed", "mri"),
        ("away-x008", "removed", None),
        ("away-x041", "added", None),
    ]
    assert set(changes.scores["participant_id"]) == {"away-x007"}
    assert published.query("SELECT count(*) FROM visits WHERE participant_id = 'away-x008'", as_of=1).item() == 1
    assert published.query("SELECT count(*) FROM features_mri", as_of="2999-01-01").item() == 150
    listing = cogspan("history", study.folder, 1, 2, "--results", study.results).stdout
    assert "away away-x007 visit 1: mri" in listing and "People whose scores moved: 1" in listing


def test_a_late_row_that_renumbers_visits_is_one_added_visit(study):
    study.settings["cohorts"]["away"]["tables"][0]["visit"] = {"order_by": "age"}
    study.deliver("away", "first", pl.concat(visits_of("away", range(40), visit) for visit in (2, 3)))
    study.run()
    study.deliver("away", "late", visits_of("away", [5], visit=1))
    study.run()
    assert _changes(study, "1", "2").visits.select("participant_id", "visit_id", "change").rows() == [
        ("away-x005", "1", "added")
    ]


def test_a_snapshot_records_inputs_settings_seed_and_versions(study):
    study.settings["seed"] = 7
    published = study.run()
    seed, settings, versions = published.query("SELECT seed, settings, versions FROM snapshot").row(0)
    assert (seed, json.loads(settings)["models"]["gap"]["folds"]) == (7, 3)
    assert None not in json.loads(versions).values()
    assert published.query("SELECT count(DISTINCT checksum) FROM input_files").item() == 3


def test_retention_removes_old_snapshots_and_only_what_they_alone_needed(study):
    study.settings["keep_snapshots"] = 2
    for step in range(4):
        study.deliver("away", "second", visits_of("away", [100 + step]))
        published = study.run()
    assert snapshot_numbers(Results(study.results)) == [3, 4]
    assert published.query("SELECT count(*) FROM age_gaps JOIN features_mri USING (participant_id)", 3).item() == 151
    assert _files_that_hold(study.results, "away-x102") and not _files_that_hold(study.results, "away-x101")


def test_a_withdrawn_person_is_in_no_file_even_when_their_cohort_is_stale(study):
    study.run()
    study.deliver("home", "second", visits_of("home", range(10), visit=2))
    study.run()
    assert _files_that_hold(study.results, "home-x003")
    study.file("home").write_text("broken")
    study.settings["cohorts"]["home"]["withdrawn"] = ["HOME-x003"]
    published = study.run()

    assert _files_that_hold(study.results, "home-x003") == _files_that_hold(study.results, "HOME-x003") == []
    assert published.statuses["home", "visits"] == "stale"
    assert ("age_models", "home") in computed(published)
    assert published.query("SELECT is_redacted FROM snapshot", as_of=1).item()
    assert published.query("SELECT count(*) FROM age_gaps", as_of=1).item() == 149
    assert _changes(study, "2", "3").withdrawn_visits == 2


def test_a_withdrawal_from_a_scored_cohort_refits_nothing(study):
    study.run()
    study.settings["cohorts"]["away"]["withdrawn"] = ["away-x001"]
    assert {cohort for _, cohort in computed(study.run())} == {"away", "pooled"}


def test_deleting_the_line_does_not_bring_a_person_back(study):
    study.settings["cohorts"]["away"]["withdrawn"] = ["away-x001"]
    study.run()
    study.settings["cohorts"]["away"]["withdrawn"] = []
    is_there = "SELECT count(*) FROM visits WHERE participant_id = 'away-x001'"
    for _ in range(2):
        refused = study.run()
        assert (refused.statuses["away", "visits"], refused.query(is_there).item()) == ("stale", 0)
    assert "reinstated" in refused.journal.errors[0]
    study.settings["cohorts"]["away"]["reinstated"] = ["away-x001"]
    assert study.run().query(is_there).item() == 1


def test_results_of_a_newer_release_are_left_alone(study):
    study.run()
    manifest = study.results / "store" / "snapshots" / "000001.json"
    manifest.write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="upgrade cogspan"):
        study.run()


def test_a_renamed_cohort_remembers_who_withdrew(study):
    study.settings["cohorts"]["away"]["withdrawn"] = ["away-x001"]
    study.run()
    study.settings["cohorts"]["renamed"] = study.settings["cohorts"].pop("away") | {"id_space": "away", "withdrawn": []}
    assert study.run().statuses["renamed", "visits"] == "failed"


def test_a_file_named_after_a_withdrawn_person_leaves_the_list_of_inputs(study):
    for person in range(3):
        study.deliver("own", f"away-x00{person}", pl.DataFrame({"height": [170 + person]}))
    study.settings["cohorts"]["away"]["tables"].append(
        {"path": "own/{participant}.csv", "columns": {"height": "height"}}
    )
    study.run().assert_all_done()
    study.settings["cohorts"]["away"]["withdrawn"] = ["away-x001"]
    study.run()
    assert _files_that_hold(study.results, "away-x001") == []


def test_a_users_own_files_in_the_results_folder_are_never_deleted(study):
    own = [study.results / folder / "mine.svg" for folder in ("files", "figures")]
    for file in own:
        file.parent.mkdir(parents=True)
        file.write_text("mine")
    study.settings["cohorts"]["away"]["withdrawn"] = ["away-x001"]
    study.run(report=True)
    assert [file.read_text() for file in own] == ["mine", "mine"]
