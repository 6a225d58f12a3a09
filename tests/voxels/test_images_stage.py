import shutil

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

from tests.support import run_study
from tests.voxels.synthetic import ANATOMY, GRID, PLACES, flipped, people, save, volumes, write_cohort, write_study


def newly_read(published):
    return [step.why for step in published.journal.computed if step.name == "images"]


def stored_maps(results):
    return sorted((results / "store/objects/voxel_values").rglob("*.parquet"))


def test_bad_maps_are_set_aside_with_their_reasons_and_the_rest_go_on(tmp_path):
    table = people(30)
    entry, maps = write_cohort(tmp_path, "a", table), list(volumes(table["age"]))
    file = {number: tmp_path / f"a/mwp1p{number:03}.nii" for number in range(31)}
    moved = np.eye(4)
    moved[:3, :3], moved[:3, 3] = 0.88 * Rotation.from_euler("x", 15, degrees=True).as_matrix(), (3, 14, 9)
    file[0].write_bytes(file[0].read_bytes()[:5000])
    save(file[1], maps[1] * 0)
    save(file[2], np.round(maps[2] * 3))
    save(file[3], maps[3], moved @ GRID.affine)
    save(file[4], *flipped(maps[5].round(3) * 1.1, GRID.affine))
    save(file[6], np.roll(maps[6], 3, axis=1))
    save(file[7], maps[7] * 255)
    save(file[8], maps[8] * np.random.default_rng(0).uniform(0.6, 1.3, GRID.shape).astype(np.float32))
    file[9].rename(file[30])
    published = run_study(write_study(tmp_path, {"a": entry}), tmp_path / "results")

    published.assert_all_done()
    issues = dict(published.query("SELECT participant_id, reason FROM data_issues WHERE name = 'images'").rows())
    expected = ["truncated", "empty", "label", "in native space", "duplicate", "duplicate", "unlike", "scale"]
    expected = dict(enumerate([*expected, "flagged", "has no map"])) | {30: "matches no visit"}
    assert sorted(issues) == [f"p{number:03}" for number in expected]
    for number, words in expected.items():
        assert words in issues[f"p{number:03}"]
    used = published.query("SELECT DISTINCT participant_id FROM voxel_values ORDER BY 1")["participant_id"]
    assert used.to_list() == ["p008", *table["id"][10:]]


def test_one_persons_close_maps_are_kept_and_their_copied_or_disputed_ones_are_not(tmp_path):
    table = people(6).join(pl.DataFrame({"wave": [1, 2]}), how="cross")
    maps, change = list(volumes(people(6)["age"])), 1 - 0.002 * next(volumes([50], seed=9))
    for number, volume in enumerate(maps):
        save(tmp_path / f"p00{number}_1.nii", volume)
        save(tmp_path / f"p00{number}_2.nii", volume * change if number else volume)
    save(tmp_path / "p001_1.nii.gz", maps[1])
    save(tmp_path / "p002_1.nii.gz", next(volumes([50], seed=3)))
    table.write_csv(tmp_path / "a.csv")
    images = {"grey": {"path": "{participant}_{visit}.nii*", "voxel_size": GRID.voxel_size}}
    entry = {"tables": [{"path": "a.csv", "participant": "id", "visit": "wave"}], "images": images}
    published = run_study(write_study(tmp_path, {"a": entry}), tmp_path / "results")
    refused = published.query("SELECT file FROM images WHERE NOT is_used ORDER BY file")["file"].to_list()
    assert refused == ["p000_1.nii", "p000_2.nii", "p001_1.nii.gz", "p002_1.nii", "p002_1.nii.gz"]


def test_voxels_can_be_queried_by_their_coordinates(tmp_path):
    table = people(4)
    published = run_study(write_study(tmp_path, {"a": write_cohort(tmp_path, "a", table)}), tmp_path / "results")
    rows = published.query(
        "SELECT x, y, z, value FROM voxel_values JOIN voxel_index USING (cohort, image_set, voxel) "
        "WHERE participant_id = 'p002' ORDER BY voxel"
    )
    np.testing.assert_array_equal(rows["x", "y", "z"], PLACES[ANATOMY > 0])
    np.testing.assert_array_equal(rows["value"], list(volumes(table["age"]))[2].ravel(order="F")[ANATOMY > 0])


def test_each_image_is_read_once_and_a_withdrawal_deletes_it(tmp_path):
    results, entry = tmp_path / "results", write_cohort(tmp_path, "a", people(8))
    (tmp_path / "a/mwp1p007.nii").rename(tmp_path / "late")
    save(tmp_path / "a/mwp1p000.nii", np.zeros(GRID.shape))
    assert newly_read(run_study(write_study(tmp_path, {"a": entry}), results)) == ["7 new in grey"]
    (tmp_path / "late").rename(tmp_path / "a/mwp1p007.nii")
    assert newly_read(run_study(tmp_path, results)) == ["1 new in grey"]
    assert len(stored_maps(results)) == 7

    published = run_study(write_study(tmp_path, {"a": entry | {"withdrawn": ["P003"]}}), results)
    assert newly_read(published) == []
    assert len(stored_maps(results)) == 6
    for table in ("images", "data_issues", "voxel_values"):
        assert "p003" not in published.query(f"SELECT participant_id FROM {table}")["participant_id"]

    shutil.rmtree(tmp_path / "a")
    published = run_study(tmp_path, results)
    assert published.statuses["a", "images"] == "stale"
    assert published.query("SELECT count(DISTINCT participant_id) FROM voxel_values").item() == 6


def test_a_corrected_age_loads_no_map(tmp_path, monkeypatch):
    write_study(tmp_path, {"a": write_cohort(tmp_path, "a", people(5))})
    run_study(tmp_path, tmp_path / "results")
    people(5, seed=1).write_csv(tmp_path / "a.csv")
    monkeypatch.delattr("cogspan.voxels.maps.load_map")
    published = run_study(tmp_path, tmp_path / "results")
    published.assert_all_done()
    assert published.query("SELECT count(DISTINCT checksum) FROM images").item() == 5


def test_a_4d_file_gives_the_same_maps_and_needs_a_list_of_its_length(tmp_path):
    table = people(6)
    single = write_cohort(tmp_path, "a", table)
    save(tmp_path / "all.nii.gz", np.stack(list(volumes(table["age"]))[::-1], axis=-1))
    (tmp_path / "ids.txt").write_text("\n".join(table["id"][::-1]))
    merged = single | {"images": {"grey": {"path": "all.nii.gz", "ids": "ids.txt", "voxel_size": GRID.voxel_size}}}
    published = run_study(write_study(tmp_path, {"a": single, "b": merged}), tmp_path / "results")
    a, b = (
        published.query(f"SELECT * EXCLUDE cohort FROM voxel_values WHERE cohort = '{c}' ORDER BY ALL") for c in "ab"
    )
    assert a["participant_id"].n_unique() == 6
    assert a.equals(b)

    (tmp_path / "ids.txt").write_text("\n".join(table["id"][1:]))
    reason = run_study(tmp_path, tmp_path / "results").query(
        "SELECT reason FROM analysis_status WHERE status <> 'done'"
    )
    assert "lists 5 maps, but all.nii.gz holds 6" in reason.item()


def test_real_maps_all_pass_and_an_unmodulated_or_displaced_one_does_not(tmp_path, shared):
    import nibabel as nib

    ids = [f"sub-{number:04}" for number in range(1, 11)]
    pl.DataFrame({"id": ids}).write_csv(tmp_path / "a.csv")
    for person in ids:
        shutil.copyfile(next((shared / "data/aomic/vbm").glob(f"{person}_*")), tmp_path / f"{person}.nii.gz")
    entry = {"tables": [{"path": "a.csv", "participant": "id"}], "images": {"grey": "{participant}.nii.gz"}}
    published = run_study(write_study(tmp_path, {"a": entry}), tmp_path / "results")
    assert published.query("SELECT is_used, reason FROM images").rows() == [(True, None)] * 10
    assert published.query("SELECT bool_and(is_passed) FROM checks WHERE name = 'images'").item()
    assert published.query("SELECT median(grey_matter_volume) FROM images").item() == pytest.approx(803, abs=2)

    for person, change in (("sub-0001", lambda map: map.clip(0, 1)), ("sub-0002", lambda map: np.roll(map, 4, 1))):
        image = nib.load(tmp_path / f"{person}.nii.gz")
        save(tmp_path / f"{person}.nii.gz", change(image.get_fdata(dtype=np.float32)), image.affine)
    reasons = run_study(tmp_path, tmp_path / "results").query(
        "SELECT reason FROM images WHERE NOT is_used ORDER BY file"
    )
    assert "unmodulated" in reasons.item(0, 0)
    assert "unlike" in reasons.item(1, 0)
