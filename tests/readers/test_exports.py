"""Synthetic files in the shapes of SPSS, Stata, BIDS, REDCap and FreeSurfer."""

import json

import pandas as pd
import pyreadstat
import pytest

from cogspan.cohorts.files import table_files
from cogspan.cohorts.settings import CohortSettings
from tests.cohorts.support import read, refusal, write


def test_spss_labels_and_declared_missing_values(tmp_path):
    frame = pd.DataFrame({"id": [1.0, 2, 3], "dx": [1.0, 2, 9], "mmse": [29.0, 97, 88]})
    labels = {"dx": {1: "Control", 2: "Patient", 9: "Unknown"}, "mmse": {88: "Refused"}}
    missing = {"dx": [9], "mmse": [{"lo": 95, "hi": 98}, 88]}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges=missing)
    columns = {"dx": "dx", "code": {"column": "dx", "type": "number"}, "mmse": "mmse"}
    found = read(tmp_path, {}, {"path": "t.sav", "columns": columns}, reference="dx = 'control'")
    assert found.rows("dx", "code", "mmse", "is_reference") == [
        ("Control", 1, 29, True),
        ("Patient", 2, None, False),
        (None, None, None, False),
    ]
    assert ("2", "mmse", "97") in found.listed("the file declares")


def test_statas_lettered_missing_values_are_listed(tmp_path):
    frame = pd.DataFrame({"id": ["a", "b", "c"], "mmse": [29.5, "r", None]})
    pyreadstat.write_dta(frame, tmp_path / "t.dta", missing_user_values={"mmse": ["r"]})
    found = read(tmp_path, {}, {"path": "t.dta", "columns": {"mmse": "mmse"}})
    assert found.rows("mmse") == [(29.5,), (None,), (None,)]
    assert found.listed("the file declares") == [("b", "mmse", ".r")]


def test_statas_single_precision_gives_the_number_that_was_typed(tmp_path):
    pd.DataFrame({"id": ["a"], "x": pd.array([2.435], "float32")}).to_stata(tmp_path / "t.dta")
    assert read(tmp_path, {}, {"path": "t.dta", "columns": {"x": "x"}}).rows("x") == [(2.435,)]


BIDS = {
    "participants.tsv": "participant_id\tsex\nsub-01\t2\nsub-02\t1\n",
    "participants.json": json.dumps({"sex": {"Levels": {"1": "male", "2": {"Description": "female"}}}}),
    "sub-01/sub-01_sessions.tsv": "session_id\tage\nses-pre\t60\nses-post\t62\n",
    "sub-02/sub-02_sessions.tsv": "session_id\tage\nses-pre\t70\n",
    "phenotype/memory.tsv": "participant_id\tsession_id\trecall\nsub-01\tses-post\t9\nsub-02\tses-pre\t7\n",
    "phenotype/memory.json": "{}",
    "phenotype/speed.tsv": "participant_id\tsession_id\ttrails\nsub-01\tses-post\t41\nsub-02\tses-pre\tn/a\n",
}
BIDS_TABLES = [
    {"path": "participants.tsv", "columns": {"sex": "sex"}},
    {"path": "{participant}/{participant}_sessions.tsv", "visit": "session_id", "columns": {"age": "age"}},
    {"path": "phenotype/*", "visit": "session_id", "features": {"battery": ["recall", "trails"]}},
]


def test_bids(tmp_path):
    found = read(tmp_path, BIDS, *(table | {"participant": ...} for table in BIDS_TABLES))
    assert found.rows("participant_id", "visit_id", "time", "sex") == [
        ("sub-01", "ses-post", 2, "female"),
        ("sub-01", "ses-pre", 0, "female"),
        ("sub-02", "ses-pre", 0, "male"),
    ]
    assert found.features["battery"].drop("cohort", "visit_id").rows() == [("sub-01", 9, 41), ("sub-02", 7, None)]


def test_the_files_of_a_cohort_have_sidecars_and_nothing_passing_or_withdrawn(tmp_path):
    write(tmp_path, BIDS | {"phenotype/~$speed.xlsx": "x", "phenotype/new.tsv.part": "x", "phenotype/.hidden": "x"})
    settings = CohortSettings(tables=[*BIDS_TABLES, {"path": "gone/\0*.csv"}], withdrawn=["sub-02"])
    names = [path.relative_to(tmp_path).as_posix() for path in table_files(settings, tmp_path)]
    assert names == sorted(set(BIDS) - {"sub-02/sub-02_sessions.tsv"})


def test_redcap(tmp_path):
    export = (
        "record_id,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,redcap_data_access_group,"
        "school,age,mmse,drugs___1,drugs___2,history_complete\n"
        "1,baseline_arm_1,,,north,12,60,,1,0,2\n"
        "1,baseline_arm_1,tests,1,north,,,29,,,\n"
        "1,year_2_arm_1,,,north,,62,UNK,0,0,0\n"
        "2,baseline_arm_1,,,south,16,70,27,0,0,2\n"
    )
    columns = {"age": "age", "mmse": "mmse", "statin": "drugs___1", "school": {"column": "school", "per_person": True}}
    found = read(tmp_path, {"t.csv": export}, {"preset": "redcap", "columns": columns})
    assert found.rows("age", "site", "school", "mmse", "statin") == [
        (60, "north", 12, 29, 1),
        (62, "north", 12, None, None),
        (70, "south", 16, 27, 0),
    ]
    assert found.listed("never have been asked") == [("1", "statin", "0")]


def test_freesurfer_tables_line_up_across_versions(tmp_path):
    files = {
        "fs/v6_aseg.txt": "Measure:volume\tLeft-Thalamus-Proper\t5th-Ventricle\tEstimatedTotalIntraCranialVol\n"
        "/data/fs/a/\t7000.0\t0.0\t1500000.123456\n",
        "fs/v7_aseg.txt": "Measure.volume,Left.Thalamus,X5th.Ventricle,eTIV\nb,7100.0,2.0,1400000.0\n",
        "fs/v6_lh.txt": "lh.aparc.a2009s.thickness lh_G&S_subcentral_thickness eTIV\na 0.0 1500000.12346\n",
        "fs/v7_lh.txt": "lh.aparc.a2009s.thickness\tlh_G_and_S_subcentral_thickness\teTIV\nb\t2.5\t1400000.0\n",
    }
    features = {"all": {"match": ".*", "exclude": ["eTIV"]}}
    found = read(
        tmp_path, files, {"path": "fs/*", "participant": ..., "columns": {"icv": "eTIV"}, "features": features}
    )
    assert found.features["all"].drop("cohort", "visit_id").to_dict(as_series=False) == {
        "participant_id": ["a", "b"],
        "5th-Ventricle": [0, 2],
        "Left-Thalamus": [7000, 7100],
        "lh_G_and_S_subcentral_thickness": [None, 2.5],
    }
    assert found.visits["icv"].to_list() == pytest.approx([1500000.123456, 1400000])
    assert found.issues["reason"].to_list() == ["FreeSurfer writes 0 for a region that is absent"]


@pytest.mark.parametrize(
    "content",
    [
        "lh.aparc.thickness\tbankssts\tinsula\na\t2.5\t3.0\nb\t2.6\t3.1\n",
        "lh.aparc.thickness\ta\tb\nlh_bankssts_thickness\t2.5\t2.6\nlh_insula_thickness\t3.0\t3.1\n",
    ],
)
def test_freesurfer_tables_with_bare_regions_or_transposed(content, tmp_path):
    found = read(tmp_path, {"t.csv": content}, {"participant": ..., "features": {"t": "lh_.*_thickness"}})
    assert found.features["t"].select("participant_id", "lh_insula_thickness").rows() == [("a", 3), ("b", 3.1)]


def stats_files(person, thickness):
    size = "# Measure EstimatedTotalIntraCranialVol, eTIV, Estimated Total Intracranial Volume, 1400000.0, mm^3\n"
    return {
        f"fs/{person}/stats/aseg.stats": size
        + "# ColHeaders Index Volume_mm3 StructName\n 1 7000.5 Left-Thalamus-Proper\n",
        f"fs/{person}/stats/rh.aparc.stats": size
        + "# Measure Cortex, MeanThickness, Mean Thickness, 2.5, mm\n"
        + f"# ColHeaders StructName ThickAvg\ninsula {thickness}\n",
    }


def test_freesurfer_folders(tmp_path):
    files = stats_files("a_1", 3.0) | stats_files("b_1", 3.25) | stats_files("b_2", 3.2)
    table = {"path": "fs/{participant}_{visit}/stats/*.stats", "participant": ..., "features": {"all": ".*"}}
    found = read(tmp_path, files, table).features["all"]
    assert found.columns[3:] == ["Left-Thalamus", "eTIV", "rh_MeanThickness_thickness", "rh_insula_thickness"]
    assert found.row(2) == ("c", "b", "2", 7000.5, 1400000, 2.5, 3.2)
    assert "no table of regions" in str(refusal(tmp_path, {"fs/c_1/stats/aseg.stats": "# Title\n"}, table))
    assert "in two ways" in str(refusal(tmp_path, stats_files("c_d_1", 3), table))


def test_a_file_name_that_holds_an_id_stays_out_of_what_is_logged(tmp_path):
    files = BIDS | {"sub-02/sub-02_sessions.tsv": "session_id\tage\nses-pre\t70\t1\n"}
    (problem,) = refusal(tmp_path, files, BIDS_TABLES[1] | {"participant": ...}).problems
    assert "sub-02" not in problem.describe(with_example=False)
    assert problem.example == "sub-02/sub-02_sessions.tsv, line 2"


def test_zeros_in_columns_added_to_a_freesurfer_table_are_values(tmp_path):
    files = {"t.csv": "Measure:volume,CC_Anterior,TotalGrayVol,CDR,lh_lesion_volume\na,0,0,0,0\nb,900,600000,1,40\n"}
    columns = {"cc": "CC_Anterior", "grey": "TotalGrayVol", "cdr": "CDR", "lesions": "lh_lesion_volume"}
    found = read(tmp_path, files, {"participant": ..., "columns": columns})
    assert found.rows(*columns) == [(None, None, 0, 0), (900, 600_000, 1, 40)]
