import polars as pl
import pytest

from cogspan.errors import InputError
from cogspan.voxels.matching import match_images
from cogspan.voxels.settings import ImageSettings
from cogspan.voxels.sources import image_files


def matched(folder, settings, visits, files=(), withdrawn=()):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    visits = pl.DataFrame(visits, schema=["participant_id", "visit_id"], orient="row")
    return match_images(ImageSettings.model_validate(settings), folder, visits, withdrawn).images


def ids(images):
    return images.filter(pl.col("reason").is_null()).select("participant_id", "visit_id").rows()


def test_bids_derivatives_match_with_or_without_their_prefixes(tmp_path):
    pattern = "derivatives/**/sub-{participant}/ses-{visit}/anat/sub-{participant}_ses-{visit}_*label-GM_probseg.nii.gz"
    files = [
        "derivatives/cat/sub-01/ses-a/anat/sub-01_ses-a_space-MNI_label-GM_probseg.nii.gz",
        "derivatives/cat/sub-01/ses-a/anat/sub-01_ses-a_space-MNI_label-WM_probseg.nii.gz",
        "derivatives/sub-02/ses-B/anat/sub-02_ses-B_label-GM_probseg.nii.gz",
    ]
    visits = [("sub-01", "ses-a"), ("2", "b")]
    assert ids(matched(tmp_path, pattern, visits, files)) == visits


def test_ids_with_underscores_are_told_apart_by_the_visits(tmp_path):
    visits = [("002_S_0295", "baseline_arm_1"), ("OAS1_0001", "MR1")]
    files = [f"a[1]/{person}_{visit}.nii" for person, visit in visits]
    assert ids(matched(tmp_path, "a[1]/{participant}_{visit}.nii", visits, files)) == visits
    unclear = matched(tmp_path, "b/{participant}_{visit}.nii", [("x", "y_z"), ("x_y", "z")], ["b/x_y_z.nii"])
    assert unclear["reason"].to_list() == ["the map's name fits more than one visit"]


def test_strangers_are_listed_and_the_withdrawn_are_not(tmp_path):
    images = matched(tmp_path, "{participant}.*", [("1", "1")], ["001.hdr", "001.img", "2.nii", "03.nii"], ["3"])
    assert images.select("participant_id", "reason").rows() == [("1", None), ("2", "the map matches no visit")]


def test_a_map_needs_a_visit_where_people_have_several(tmp_path):
    visits = [("a", "1"), ("a", "2")]
    with pytest.raises(InputError, match="at which one"):
        matched(tmp_path, "{participant}.nii", visits, ["a.nii"])
    assert ids(matched(tmp_path, {"path": "{participant}.nii", "visit": 2}, visits)) == [("a", "2")]


def test_a_pattern_that_fits_nothing_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no file matches"):
        matched(tmp_path, "{participant}.nii", [("a", "1")])
    with pytest.raises(InputError, match="for example 'mwp1a'"):
        matched(tmp_path, "{participant}.nii", [("a", "1")], ["mwp1a.nii"])


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("b,2\na,1\n", {}),
        ("\ufeffb\t2\r\n\r\n a \t1.0\r\n", {}),
        ('participant_id;age;session_id\n"b";70;2\n"a";60;1\n', {}),
        ("b_2_struc_GM.nii.gz\na_1_struc_GM.nii.gz", {"id_pattern": "{participant}_{visit}_struc*"}),
    ],
)
def test_an_id_list_names_the_volumes_in_order(tmp_path, text, keys):
    (tmp_path / "ids.txt").write_bytes(text.encode())
    images = matched(tmp_path, {"path": "all.nii", "ids": "ids.txt", **keys}, [("a", "1"), ("a", "2"), ("b", "2")])
    assert images.select("volume", "participant_id", "visit_id").rows() == [(0, "b", "2"), (1, "a", "1")]


def test_the_files_of_a_set_include_partners_and_lists(tmp_path):
    for name in ("a.hdr", "a.img", "b.hdr", "ids.txt"):
        (tmp_path / name).touch()
    names = [file.name for file in image_files(ImageSettings(path="{participant}.hdr"), tmp_path)]
    assert names == ["a.hdr", "a.img", "b.hdr"]
    assert [file.name for file in image_files(ImageSettings(path="no.nii", ids="ids.txt"), tmp_path)] == ["ids.txt"]


@pytest.mark.parametrize("path", ["a.nii", "{subject}.nii", "{participant}{visit}.nii", "{participant}*.nii"])
def test_a_pattern_that_cannot_say_whose_a_map_is_is_refused(path):
    with pytest.raises(ValueError, match=";"):
        ImageSettings(path=path)
