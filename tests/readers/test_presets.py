"""The presets, on synthetic files with the shapes of those studies' exports."""

import pytest
from pydantic import ValidationError

from tests.cohorts.support import read, refusal

ADNI = (
    "RID,VISCODE,EXAMDATE,EXAMDATE_bl,Years_bl,AGE,PTGENDER,SITE,DX,MMSE,RAVLT_forgetting,ABETA,Hippocampus\n"
    "2,bl,2006-01-01,2006-01-01,0,74.3,Male,11,CN,28,-4,>1700,8000\n"
    "2,m120,2016-01-01,2006-01-01,10,74.3,Male,11,MCI,-1,-1,900,\n"
    "2,m24,2008-01-01,2006-01-01,,74.3,Male,11,CN,29,3,,7900\n"
)


def test_adnis_age_is_at_baseline_and_negative_differences_are_real(tmp_path):
    found = read(tmp_path, {"t.csv": ADNI}, {"preset": "adnimerge"}, reference="diagnosis = 'CN'")
    assert found.visits["age"].to_list() == pytest.approx([74.3, 84.3, 74.3 + 730 / 365.25])
    assert found.rows("visit_id", "mmse", "ravlt_forgetting", "abeta", "is_reference") == [
        ("bl", 28, -4, 1700, True),
        ("m120", None, -1, 900, False),
        ("m24", 29, 3, None, True),
    ]
    assert found.features["battery"].columns[3:] == ["mmse", "ravlt_forgetting"]
    assert found.features["volumes"]["Hippocampus"].to_list() == [8000, 7900]


def test_a_preset_can_be_overridden_or_replaced(tmp_path):
    columns = {"mmse": {"column": "MMSE", "missing": [28, -1]}, "abeta": None}
    found = read(tmp_path, {"t.csv": ADNI}, {"preset": "adnimerge", "columns": columns, "features": {"volumes": None}})
    assert found.visits["mmse"].to_list() == [None, None, 29]
    assert "abeta" not in found.visits and "volumes" not in found.features
    own = {"ours.yaml": "participant: RID\nvisit: VISCODE\ncolumns: {time: Years_bl}\n"}
    assert read(tmp_path, own, {"preset": "ours.yaml"}).visits["time"].to_list() == [0, 10, None]
    with pytest.raises(ValidationError, match="use 'adnimerge'"):
        read(tmp_path, {}, {"preset": "adni_merge"})


def test_naccs_codes_go_by_column(tmp_path):
    export = (
        "NACCID,NACCVNUM,VISITYR,VISITMO,VISITDAY,NACCAGE,SEX,EDUC,NACCUDSD,NACCMMSE,ANIMALS,TRAILA,TRAILB\n"
        "NACC000001,1,2010,1,1,70,2,99,1,88,20,96,996\n"
        "NACC000001,2,2010,12,1,70,2,99,3,27,96,-4,95\n"
    )
    found = read(tmp_path, {"t.csv": export}, {"preset": "nacc", "features": {"own": ["TRAILA", "TRAILB"]}})
    assert found.rows("sex", "education", "diagnosis", "mmse", "animals", "trails_a", "trails_b") == [
        ("female", None, "normal", None, 20, 96, None),
        ("female", None, "mci", 27, None, None, 95),
    ]
    assert found.visits["time"].to_list() == pytest.approx([0, 334 / 365.25])
    assert found.features["own"].select("TRAILA", "TRAILB").rows() == [(96, None), (None, 95)]
    assert ("NACC000001", "animals", "96") in found.listed("declares this value missing")


# Field, instance, array, title, and two people's codes and labels.
BIOBANK = [
    (31, None, None, "Sex", [0, 1], ["Female", "Male"]),
    (34, None, None, "Year of birth", [1950, None], None),
    (52, None, None, "Month of birth", [7, None], ["July", None]),
    (53, 0, None, "Date of attending assessment centre", ["2008-01-15", "2009-01-01"], None),
    (53, 2, None, "Date of attending assessment centre", ["2016-07-15", None], None),
    (21003, 0, None, "Age when attended assessment centre", [57, 61], None),
    (
        20018,
        0,
        None,
        "Prospective memory result",
        [2, 1],
        [f"Correct recall on {n} attempt" for n in ("second", "first")],
    ),
    (399, 0, 2, "Number of incorrect matches in round", [0, 0], None),
    (400, 0, 2, "Time to complete round", [250, 0], [250, "Test not completed"]),
    (6138, 0, 0, "Qualifications", [-7, -3], ["None of the above", "Prefer not to answer"]),
    (6350, 2, None, "Duration to complete alphanumeric path (trail #2)", [615, None], None),
    (25782, 2, None, "Volume of grey matter in Frontal Pole (left)", [23000, None], None),
]


def rap(field, instance, array, title):
    return f"p{field}" + f"_i{instance}" * (instance is not None) + f"_a{array}" * (array is not None)


STYLES = {
    "eid": lambda field, instance, array, title: f"{field}-{instance or 0}.{array or 0}",
    "f.eid": lambda field, instance, array, title: f"f.{field}.{instance or 0}.{array or 0}",
    "n_eid": lambda field, instance, array, title: (
        f"{'ts' if field == 53 else 'n'}_{field}_{instance or 0}_{array or 0}"
    ),
    "EID": rap,
    "participant.eid": lambda *field: f"participant.{rap(*field)}",
    "Participant ID": lambda field, instance, array, title: (
        title + f" | Instance {instance}" * (instance is not None) + f" | Array {array}" * (array is not None)
    ),
}


@pytest.mark.parametrize("id_header", STYLES)
def test_uk_biobank_in_every_header_style(id_header, tmp_path):
    has_labels = id_header == "Participant ID"
    export = {STYLES[id_header](*field): (has_labels and labels) or codes for *field, codes, labels in BIOBANK}
    found = read(tmp_path, {"t.csv": {id_header: [1000011, 1000022], **export}}, {"preset": "ukbiobank"})
    assert found.rows("participant_id", "visit_id", "sex", "prospective_memory", "pairs_errors", "qualification") == [
        ("1000011", "1", "female", 0, 0, "none"),
        ("1000011", "3", "female", None, None, None),
        ("1000022", "1", "male", 1, None, None),
    ]
    assert found.visits["age"].to_list() == pytest.approx([57.5, 66, 61], abs=0.01)
    assert found.visits["trails_b"].to_list() == [None, 61.5, None]
    assert found.features["grey_matter"].rows() == [("c", "1000011", "3", 23000)]
    assert "diffusion" not in found.features


def test_a_preset_has_the_study_files_limits(tmp_path):
    error = refusal(tmp_path, {"ours.yaml": "missing: " + "[" * 100 + "]" * 100}, {"preset": "ours.yaml"})
    assert "ours.yaml: it is nested more than 32 levels deep" in str(error)
