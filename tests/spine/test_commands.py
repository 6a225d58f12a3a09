"""The commands, as a user types them."""

import json

import openpyxl
import polars as pl
import pyreadstat
import pytest

from cogspan.export import write_table
from tests.support import Published, cogspan


def test_run_reports_and_a_users_error_leaves_the_warehouse_whole(study):
    def run():
        return cogspan("run", study.folder, "--results", study.results)

    def sql(query, *options):
        return cogspan("sql", study.folder, query, "--results", study.results, *options)

    study.edit(
        "away", lambda rows: rows.with_columns(f1=pl.when(pl.col("id") == "away-x003").then(1e14).otherwise("f1"))
    )
    first = run()
    assert first.returncode == 0 and "dagster" not in first.stderr, first.stderr
    assert "gap in away is off by" in first.stdout and "1 in away (visits)" in first.stdout
    assert sql("CREATE TABLE analyst.mine AS SELECT 42 AS answer").returncode == 0
    refused = sql("DROP TABLE visits")
    assert refused.returncode == 1 and "analyst.NAME" in refused.stderr

    study.edit("away", lambda rows: rows.with_columns(age=pl.lit("55-60")))
    broken = run()
    assert broken.returncode == 1 and "Traceback" not in broken.stderr
    assert all(part in broken.stderr for part in ("away/first.csv", "55-60", "Fix:"))

    study.settings["modles"] = {}
    study.save()
    typo = run()
    assert typo.returncode == 1 and "use 'models'" in typo.stderr and "Traceback" not in typo.stderr

    rows = sql(
        "SELECT count(gap) AS scored, any_value(answer) AS answer FROM visit_scores, analyst.mine", "--format", "json"
    )
    assert json.loads(rows.stdout) == [{"scored": 150, "answer": 42}]
    for record in (study.results / "dagster").rglob("*.db*"):
        assert b"-x003" not in record.read_bytes() and b"55-60" not in record.read_bytes()
    assert "55-60" not in str(Published(study.results).query("FROM analysis_status").rows())


def test_check_lists_every_problem_and_writes_nothing(study):
    assert "gap would run in: home, away, third" in cogspan("check", study.folder).stdout
    study.add_cohort("millilitres", 30)
    study.edit("millilitres", lambda rows: rows.with_columns(pl.col("f0", "f1") * 1000))
    study.edit("away", lambda rows: rows.drop("age"))
    study.file("third").unlink()
    checked = cogspan("check", study.folder)
    assert checked.returncode == 1
    assert "away/first.csv" in checked.stderr and "third/*.csv" in checked.stderr and "times larger" in checked.stdout
    assert not (study.folder / "results").exists()


def test_export_writes_the_named_tables(study, tmp_path):
    scores = study.run().query("FROM visit_scores")
    options = ["--results", study.results, "--to", tmp_path / "out"]
    assert cogspan("export", study.folder, "--format", "stata", *options).returncode == 0
    rows, about = pyreadstat.read_dta(tmp_path / "out" / "visit_scores.dta")
    assert rows["gap"].to_list() == scores["gap"].to_list()
    assert about.column_names_to_labels["gap_predicted_age"] == "gap.predicted_age"
    (own := tmp_path / "out" / "visits.csv").write_text("mine")
    assert cogspan("export", study.folder, *options).returncode == 1 and own.read_text() == "mine"
    assert "use 'visits'" in cogspan("export", study.folder, "vists", *options).stderr


AWKWARD = pl.DataFrame(
    {
        "id": ["007", "=1+1", "-5", "{=A1}", "@cmd", None],
        "=header": [-1.25, None, 1e-300, 0.1 + 0.2, 2, 3],
        "a.b": [True, False, None, True, True, True],
        "a_b": [1, 2, 3, 4, 5, None],
    },
    strict=False,
)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_table(AWKWARD, tmp_path / "t.xlsx", "xlsx", {})
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:6]] == [(text, "s") for text in AWKWARD["id"][:5]]
    assert (sheet["B1"].data_type, sheet["B2"].value) == ("s", -1.25)
    write_table(AWKWARD, tmp_path / "t.csv", "csv", {})
    back = pl.read_csv(tmp_path / "t.csv", schema_overrides={"id": pl.String})
    assert back["id"].to_list() == ["007", "'=1+1", "-5", "{=A1}", "'@cmd", None]
    assert back["'=header"].to_list() == AWKWARD["=header"].to_list()


@pytest.mark.parametrize("format", ["dta", "sav"])
def test_stata_and_spss_get_names_that_they_accept_and_every_value(tmp_path, format):
    write_table(AWKWARD, tmp_path / "t", format, {})
    back, _ = getattr(pyreadstat, f"read_{format}")(tmp_path / "t", output_format="polars")
    assert back.columns == ["id", "v__header", "a_b_2", "a_b"]
    assert back.drop("id").rows() == AWKWARD.drop("id").cast(pl.Float64).rows()
    assert back["id"][:2].to_list() == ["007", "=1+1"]
    write_table(AWKWARD.clear(), tmp_path / "empty", format, {})
