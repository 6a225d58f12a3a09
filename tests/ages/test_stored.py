"""Pins and bundles."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from cogspan.ages import model_file, portable, steps
from cogspan.ages.tables import MODEL_TRAINING
from cogspan.ages.trainees import person_digests
from cogspan.ages.training_rows import training_sample
from cogspan.errors import InputError, Skipped
from cogspan.sample import pool
from cogspan.state import state_to_bytes
from tests.ages.synthetic import check, cohort, conformed, gaps, score, settings, train


@pytest.fixture
def pinned(trained, tmp_path):
    (tmp_path / "m.pin").write_bytes(portable.pin(trained.fitted, settings()))
    return settings(pinned=tmp_path / "m.pin")


@pytest.fixture(scope="module")
def exported(home, trained, tmp_path_factory):
    content, card = portable.bundle(trained.fitted, training_sample(home, settings()), settings())
    (path := tmp_path_factory.mktemp("bundle") / "m.cogspan").write_bytes(content)
    return path, card


def adopt(sample, model, withdrawals=()):
    return conformed(steps.adopt(sample and training_sample(sample, model), list(withdrawals), model))


def test_a_pin_gives_the_same_scores_and_holds_no_id(home, trained, pinned):
    adopted = adopt(home, pinned)
    assert_frame_equal(gaps(adopted, home, pinned), gaps(trained, home, settings()), check_exact=True)
    assert adopted.tables[MODEL_TRAINING]["source"][0] == "pinned"
    assert all(
        check(adopted, name)[0] for name in ("training_data_unchanged", "no_withdrawn_trainees", "stored_settings")
    )
    assert b"p00001" not in pinned.pinned.read_bytes()


def test_a_pin_says_what_changed_and_its_scores_stay(home, trained, pinned):
    kept = home.take(np.arange(2, 400))
    edited = replace(kept, features={"mri": kept.features["mri"].with_columns(pl.first() + (pl.int_range(398) == 0))})
    today = pool([edited, cohort(5, 3, participant_id=list("vwxyz"))])
    adopted = adopt(today, pinned, ["home/p00000", "home/nobody"])
    assert "added: 5, people removed: 2, people with changed values: 1" in check(adopted, "training_data_unchanged")[1]
    assert "(1 of them)" in check(adopted, "no_withdrawn_trainees")[1]
    assert_frame_equal(gaps(adopted, today, pinned)[1:398], gaps(trained, home, settings())[3:], abs_tol=1e-9)
    assert "is gone" in check(adopt(None, pinned), "training_data_unchanged")[1]


def test_a_pin_keeps_its_adaptations_and_adapts_to_later_sites(home, trained, tmp_path):
    site = np.repeat(["a", "small", "a", "later"], [25, 5, 10, 25])
    today, model = (
        cohort(65, 1, "away", extra_years=np.where(site == "later", -8, 8), site=site),
        settings(adapt_to=["away"]),
    )
    then = today.take(np.arange(30))
    (tmp_path / "m.pin").write_bytes(portable.pin(trained.fitted, model, [then]))
    pinned = model.model_copy(update={"pinned": tmp_path / "m.pin"})
    adopted = adopt(home, pinned, ["away/p00003"])
    rows = gaps(adopted, today, pinned)
    assert_frame_equal(rows[:30], gaps(trained, then, model), abs_tol=1e-9)
    assert abs(rows[40:]["gap"].mean()) < 0.5
    assert not check(adopted, "no_withdrawn_trainees")[0]
    assert check(adopted, "no_age_giveaway")[0]


def test_a_stored_model_keeps_its_settings_and_says_so(home, trained, pinned):
    other = pinned.model_copy(update={"correction": "none"})
    adopted = adopt(home, other)
    assert "`correction: linear`" in check(adopted, "stored_settings")[1]
    assert gaps(adopted, home, other).equals(gaps(trained, home, settings()))
    with pytest.raises(InputError, match="other confounds"):
        adopt(home, pinned.model_copy(update={"adjust": ["sex"]}))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[: len(content) // 2], "damaged"),
        (lambda content: content[:5000] + b"\xff" + content[5001:], "damaged"),
        (lambda content: b"", "damaged"),
        (lambda content: state_to_bytes({"other": 1}), "not a cogspan age model"),
        (lambda content: state_to_bytes({"format": model_file.FORMAT, "version": 2}), "version 2"),
        (lambda content: state_to_bytes({"format": model_file.FORMAT, "version": 1, "content": b"x"}), "checksum"),
    ],
)
def test_a_damaged_file_is_refused(pinned, damage, cause):
    pinned.pinned.write_bytes(damage(pinned.pinned.read_bytes()))
    with pytest.raises(InputError, match=cause):
        adopt(None, pinned)


def test_a_bundle_agrees_as_closely_as_its_card_says(trained, exported):
    path, card = exported
    away, model = cohort(200, 1, "away"), settings(imported=path, features=["their_name"], seed=7)
    theirs = replace(away, features={"their_name": away.features["mri"]})
    adopted = adopt(None, model)
    apart = (gaps(adopted, theirs, model)["gap_corrected"] - gaps(trained, away, settings())["gap_corrected"]).abs()
    assert apart.mean() < 1.5 * card["disagreement"]["mean"] < 0.3
    assert check(adopted, "stored_settings")[0]
    assert f"{card['disagreement']['mean']:.3f} years" in portable.card_text(card)


def test_a_bundle_of_trees_gives_the_very_same_scores(home, tmp_path):
    model = settings(learner="xgboost", adjust=["sex"])
    trained = train(home, model)
    (tmp_path / "m.cogspan").write_bytes(portable.bundle(trained.fitted, training_sample(home, model), model)[0])
    imported = settings(imported=tmp_path / "m.cogspan", adjust=["sex"], adapt_to=["away"])
    for sample in (home, cohort(40, 1, "away")):
        original = gaps(trained, sample, model.model_copy(update={"adapt_to": ["away"]}))
        assert_frame_equal(gaps(adopt(None, imported), sample, imported), original, check_exact=True)


def test_a_bundle_holds_no_id_digest_or_row(home, trained, exported):
    def arrays(node):
        if isinstance(node, np.ndarray):
            yield node
        elif isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                yield from arrays(child)

    def rows(state):
        return {row.tobytes() for array in arrays(state) if array.ndim == 2 and len(array) > 250 for row in array}

    content, stored = exported[0].read_bytes(), model_file.read_model_file(exported[0])["model"]
    assert b"p00001" not in content
    assert person_digests(home.visits["person"][:1]).tobytes() not in content
    assert len(rows(trained.fitted["members"])) > 1000
    assert not rows(trained.fitted["members"]) & rows(stored)


def test_a_bundle_refuses_its_training_people_under_another_name(home, exported):
    model = settings(imported=exported[0])
    renamed = home.visits.with_columns(cohort=pl.lit("new"), person=pl.format("new/{}", "participant_id"))
    with pytest.raises(Skipped, match="trained the imported model"):
        gaps(adopt(None, model), replace(home, visits=renamed), model)


def test_a_bundle_holds_out_a_later_phase_that_shares_its_ids(home, exported):
    model = settings(imported=exported[0])
    later = replace(home, visits=home.visits.with_columns(cohort=pl.lit("phase_2"))).take(np.arange(50))
    first, second = (gaps(adopt(None, model), rows, model) for rows in (home, later))
    assert second["is_out_of_fold"].all()
    np.testing.assert_allclose(second["gap_corrected"], first["gap_corrected"][:50])


@pytest.mark.parametrize(("name", "cause"), [("home", "`id_space: home`"), ("new", "trained the pinned model")])
def test_a_pin_on_few_features_refuses_its_people_under_other_ids(tmp_path, name, cause):
    few = cohort(60, change=lambda frame: frame[:, :3])
    (tmp_path / "m.pin").write_bytes(portable.pin(train(few, settings()).fitted, settings()))
    model = settings(pinned=tmp_path / "m.pin")
    assert gaps(adopt(few, model), few, model)["is_out_of_fold"].all()
    renamed = few.visits.with_columns(cohort=pl.lit(name), person=pl.format("new/{}", "participant_id"))
    with pytest.raises(Skipped, match=cause):
        gaps(adopt(None, model), replace(few, visits=renamed), model)


def test_a_site_that_shares_a_name_with_an_imported_models_is_flagged(tmp_path):
    home, model = cohort(60, site=["1", "2"] * 30), settings(learner="elastic_net", adjust=["site"])
    content, _ = portable.bundle(train(home, model).fitted, training_sample(home, model), model)
    (tmp_path / "m.cogspan").write_bytes(content)
    imported = settings(imported=tmp_path / "m.cogspan", adjust=["site"])
    scored = score(adopt(None, imported), cohort(20, 1, "away", site=["2", "3"] * 10), imported)
    passed, detail = check(scored, "site_names")
    assert not passed and "site 2 from" in detail
