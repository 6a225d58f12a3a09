"""`cogspan init` drafts a study file that reads, and marks what it could not decide."""

import pytest

from cogspan.cohorts.drafting.draft import draft_study
from cogspan.cohorts.read import read_cohort
from cogspan.errors import InputError
from cogspan.study.load import load_study
from tests.cohorts.support import Read, write
from tests.support import cogspan


def drafted(data, folder):
    text = draft_study([data], folder, "c")
    (folder / "study.yaml").write_text(text, "utf-8")
    study = load_study(folder)
    return text, study, Read(read_cohort("c", study.cohorts["c"], folder))


def test_what_is_open_is_marked_and_not_guessed(tmp_path):
    header = "Subject ID;Wave;DOB;Visit date;Gender;Name;It's #1: a test;DX\n"
    files = {
        "data/visits_2020.csv": header
        + "a;1;1950-01-01;2010-01-01;1;Ann;2,5;CN\nb;1;1940-01-01;2010-01-01;2;Bo;3;AD\n",
        "data/visits_2021.csv": header + "a;2;1950-01-01;2014-01-01;1;Ann;2;CN\n",
        "data/broken.xlsx": "not a workbook",
    }
    write(tmp_path, files)
    text, study, found = drafted(tmp_path / "data", tmp_path)
    assert study.cohorts["c"].tables[0].path == "data/visits_*.csv"
    assert found.rows("age", "sex", "it_s_1_a_test") == [
        (60, None, 2.5),
        (64, None, 2),
        (pytest.approx(70, abs=0.01), None, 3),
    ]
    assert "TODO: say which code is female" in text and "TODO: left out data/broken.xlsx" in text


def test_files_taken_for_visits_are_numbered_by_their_names(tmp_path):
    sizes = {2: 5, 9: 6, 10: 7}
    write(tmp_path, {f"data/year{year}.csv": {"id": range(n), "age": 60 + year} for year, n in sizes.items()})
    assert drafted(tmp_path / "data", tmp_path)[2].rows("visit_id", "age")[:3] == [("1", 62), ("2", 69), ("3", 70)]


def test_the_command_never_overwrites_a_study_file(tmp_path):
    write(tmp_path, {"adni.csv": "RID,VISCODE,AGE,Years_bl,DX\n1,bl,70,0,CN\n"})
    assert cogspan("init", "adni.csv", cwd=tmp_path).returncode == 0
    text = (tmp_path / "study.yaml").read_text()
    assert "preset: adnimerge" in text and load_study(tmp_path)
    again = cogspan("init", "adni.csv", cwd=tmp_path)
    assert again.returncode == 1 and "exists already" in again.stderr
    assert (tmp_path / "study.yaml").read_text() == text


@pytest.mark.parametrize(
    ("name", "visits", "people", "variables", "features"),
    [
        ("aomic", 226, 226, {"sex", "icv"}, {"thickness": 70, "area": 70, "volume": 68, "subcortical": 34}),
        ("dlbs", 1024, 464, {"sex", "age_at_scan", "mmse"}, {}),
        ("cnp", 272, 272, {"sex", "diagnosis"}, {"colortrails": 10, "wms": 31}),
        ("oasis2", 373, 150, {"sex", "mmse", "cdr"}, {}),
        ("paquid", 2250, 500, {"mmse"}, {}),
        ("framingham", 11627, 4434, {"bmi"}, {}),
    ],
)
def test_drafts_for_real_cohorts_read(name, visits, people, variables, features, shared, tmp_path):
    _, _, found = drafted(shared / "data" / name, tmp_path)
    assert (found.visits.height, found.visits["participant_id"].n_unique()) == (visits, people)
    assert all(found.visits[variable].count() > 0.9 * people for variable in {"age", *variables})
    assert {name: found.features[name].width - 3 for name in features} == features
    assert not found.listed("disagree")


def test_age_bands_get_a_message_with_the_column_and_an_example(shared, tmp_path):
    with pytest.raises(InputError, match=r"column 'age \(5-year bins\)' holds text .* \(for example '55-60'\)"):
        drafted(shared / "data" / "lemon", tmp_path)
