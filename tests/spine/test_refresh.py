"""Results are a pure function of the inputs, and only what changed is computed."""

import shutil

import numpy as np
import polars as pl
import pytest

from cogspan.compute import Compute
from tests.spine.small_study import FEATURES, assert_same_tables, computed, visits_of


def test_a_second_run_computes_nothing_and_makes_no_snapshot(study):
    study.run().assert_all_done()
    again = study.run()
    assert again.journal.computed == []
    assert again.query("SELECT number FROM snapshot").item() == 1


def test_shuffled_rows_and_columns_change_no_result(study, tmp_path):
    first = study.run()
    for cohort in study.settings["cohorts"]:
        study.edit(cohort, lambda rows: rows.sample(fraction=1, shuffle=True, seed=1).select(rows.columns[::-1]))
    assert_same_tables(first, study.run(tmp_path / "shuffled"), leave_out=["input_files"])
    assert {stage for stage, _ in computed(study.run())} == {"visits"}


def test_new_visits_in_a_scored_cohort_touch_only_that_cohort(study):
    study.run()
    study.deliver("away", "second", visits_of("away", range(40, 50)))
    refreshed = study.run()
    assert {cohort for _, cohort in computed(refreshed)} == {"away", "pooled"}
    assert "age_models" not in {stage for stage, _ in computed(refreshed)}
    assert {work.why for work in refreshed.journal.computed if work.stage == "visits"} == {"files changed"}
    assert refreshed.query("SELECT count(gap) FROM visit_scores WHERE cohort = 'away'").item() == 50


def test_only_a_change_in_its_training_rows_refits_a_model(study):
    study.run()
    study.deliver("home", "follow-up", visits_of("home", range(20), visit=2))
    assert ("age_models", "home") not in computed(study.run())
    study.edit("home", lambda rows: rows.with_columns(pl.col("memory") + 1))
    assert ("age_models", "home") not in computed(study.run())
    study.deliver("home", "newcomers", visits_of("home", range(70, 75)))
    assert [w.why for w in study.run().journal.computed if w.stage == "age_models"] == ["training rows changed"]


def test_the_cache_is_disposable_and_a_lost_object_is_made_again(study, tmp_path):
    study.run()
    shutil.rmtree(study.results / "store" / "cache")
    assert study.run().journal.computed == []
    next((study.results / "store" / "objects" / "age_gaps" / "away").iterdir()).unlink()
    assert_same_tables(study.run(), study.run(tmp_path / "scratch"))


def _random_change(study, rng, step):
    cohort = rng.choice(list(study.settings["cohorts"]))
    deliveries = sorted(file.stem for file in (study.folder / cohort).iterdir() if file.stem != "first")
    match rng.integers(9):
        case 0:
            study.deliver(cohort, f"new{step}", visits_of(cohort, range(100 + 10 * step, 105 + 10 * step)))
        case 1:
            study.deliver(cohort, f"again{step}", visits_of(cohort, range(10), visit=2 + step))
        case 2:
            column, row = rng.choice(["age", "memory", "f1"]), rng.integers(30)
            study.edit(cohort, lambda rows: rows.with_columns(pl.col(column) + 0.5 * (pl.int_range(pl.len()) == row)))
        case 3 if deliveries:
            study.file(cohort, deliveries[0]).unlink()
        case 4:
            study.settings["seed"] = int(rng.integers(3))
        case 5:
            study.settings["models"]["gap"]["correction"] = str(rng.choice(["linear", "quadratic", "none"]))
        case 6:
            study.settings["cohorts"][cohort].setdefault("withdrawn", []).append(f"{cohort}-x{rng.integers(30):03}")
        case 7:
            study.settings["cohorts"]["away"]["reference"] = not study.settings["cohorts"]["away"].get("reference")
        case 8:
            study.settings["analyses"]["link"]["pool"] = not study.settings["analyses"]["link"].get("pool")
        case _:
            study.edit(cohort, lambda rows: rows.head(-1))


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes_ends_where_a_run_from_scratch_does(study, tmp_path, seed):
    rng = np.random.default_rng(seed)
    study.run()
    for step in range(3):
        for change in range(2):
            _random_change(study, rng, 2 * step + change)
        refreshed = study.run()
        refreshed.assert_all_done()
        assert_same_tables(refreshed, study.run(tmp_path / f"scratch{step}"))


def test_one_worker_two_workers_and_a_dask_cluster_give_the_same_tables(study, tmp_path):
    from distributed import Client, LocalCluster

    study.settings["models"]["trees"] = {"kind": "brain", "features": ["mri"], "learner": "xgboost", "permutations": 5}
    study.settings["analyses"]["link"]["permutations"] = 60_000
    alone = study.run()
    alone.assert_all_done()
    assert_same_tables(alone, study.run(tmp_path / "two", compute=Compute(workers=2)))
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        assert_same_tables(alone, study.run(tmp_path / "dask", compute=Compute(client=client)))
        assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_noise_that_is_constant_within_a_person_predicts_nothing(study):
    """A model that had seen a person's other visits would recognise them, and beat the mean by far."""
    rng = np.random.default_rng(0)
    noise = pl.DataFrame({name: rng.normal(10, 1, 120) for name in FEATURES})
    study.deliver("home", "first", pl.concat(visits_of("home", range(120), v).with_columns(noise) for v in (1, 2, 3)))
    learners = ("xgboost", "kernel", "elastic_net")
    study.settings |= {
        "cohorts": {"home": study.settings["cohorts"]["home"]},
        "models": {name: {"kind": "brain", "features": ["mri"], "learner": name, "folds": 5} for name in learners},
        "analyses": {},
    }
    errors = study.run().query("SELECT model, mae / baseline_mae FROM model_metrics").rows()
    assert len(errors) == len(learners)
    assert all(ratio > 0.96 for _, ratio in errors), errors


def test_cohorts_that_share_ids_are_never_on_both_sides_of_a_fit(study):
    study.deliver("away", "first", visits_of("home", range(40), visit=2))
    for cohort in ("home", "away"):
        study.settings["cohorts"][cohort]["id_space"] = "one_study"
    assert study.run().query("SELECT bool_and(is_out_of_fold) FROM age_gaps WHERE cohort = 'away'").item()
