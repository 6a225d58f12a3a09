"""What is ambiguous, broken or too large gets a message with the file, the cause and the fix."""

import gzip

import openpyxl
import pytest

from cogspan.readers import limits, text
from tests.cohorts.support import read, refusal

AGE = {"columns": {"age": "age"}}
X = {"columns": {"x": "x"}}


@pytest.mark.parametrize(
    ("content", "table", "words"),
    [
        ("", AGE, "the file is empty"),
        ("id,age\n", AGE, "header but no rows"),
        ("id,age", AGE, "header but no rows"),
        ("id,age\n,\n,\n", AGE, "the table is empty"),
        ("id,agee\na,60\n", AGE, "no column 'age'. Fix: use 'agee'"),
        ("1,60.5,3\n2,61.5,4\n", AGE, "has a header row"),
        ("id,x,age\na,1,60\nb,1,5,61\n", AGE, "line 3: the row has 4 cells but the header has 3"),
        ("id,x,age\na,1,60\nb,6", AGE, "line 3: the row has 2 cells"),
        ('id,age,x\na,60,"one\nb,61,two\nc,62,three\n', AGE, "quotation mark"),
        ("id,site\na,Zürich\n".encode("cp1252"), {"columns": {"site": "site"}}, "encoding: cp1252"),
        ("id;x\na;1,234\nb;2,345\n", X, "line 2: in column 'x', the ',' could mark either decimals or thousands"),
        ("id;x;y\na;1.234;2,5\nb;987;3,5\n", {"columns": {"x": "x", "y": "y"}}, "the '.' could mark either"),
        ("id,x\na,01/02/2020\nb,03/04/2020\n", X, "can be read in more than one way (for example '01/02/2020')"),
        ("id,x\na,13/02/2020\nb,03/14/2020\n", X, "can be read in more than one way"),
        ("id,x\na,13/02/50\n", X, "can be read in more than one way"),
        ("id,x\na,43835\n", {"columns": {"x": {"column": "x", "type": "date"}}}, "not dates"),
        ("id,age\na,55-60\nb,60-65\n", AGE, "column 'age' holds text where numbers are needed (for example '55-60')"),
        ("id,x\na,>1700\nb,900\n", X, "censored: limit"),
        ("id,x\n" + "".join(f"p{n},{n}%\n" for n in range(20)), X, "holds text where numbers are needed"),
        ("id,sex\na,1\nb,0\n", {"columns": {"sex": "sex"}}, "will not guess"),
        ("id,x\na,1\nb,3\n", {"columns": {"x": {"column": "x", "levels": {1: "y", 2: "n"}}}}, "that `levels` lacks"),
        ("id,age\n1.23E+11,60\n", AGE, "scientific notation"),
        ("id,age\n007,60\n7,70\n", AGE, "may be one person or two"),
        ("id,age,age\na,60,61\n", AGE, "2 columns are headed 'age', and they disagree"),
        ("id,age\na,720\nb,800\n", AGE, "not in years"),
        ("id,x\na,1\n", {"features": {"f": "thick.*"}}, "no header matches 'thick.*'"),
        ("id,x\na,1\n", X | {"participant": {"column": "id", "pattern": r"(\d+)"}}, "matches no participant id"),
    ],
)
def test_a_bad_table_is_refused(content, table, words, tmp_path):
    error = refusal(tmp_path, {"t.csv": content}, table)
    assert words in str(error)
    assert all(problem.file == "t.csv" and problem.fix for problem in error.problems)


@pytest.mark.parametrize(
    ("content", "table", "expected"),
    [
        ("id;x\na;1,234\n", X | {"decimal": ","}, 1.234),
        ("id;x\na;1,234\n", X | {"decimal": "."}, 1234),
        ("id;x\na;1.234\n", X | {"decimal": ","}, 1234),
        ("id,x\na,01/02/2020\n", {"columns": {"x": {"column": "x", "date_format": "%d/%m/%Y"}}}, "2020-02-01"),
        ("id,x\na,01/02/20\n", {"columns": {"x": {"column": "x", "date_format": "%m/%d/%y"}}}, "2020-01-02"),
        ("id,x\na,43835\n", {"columns": {"x": {"column": "x", "date_format": "excel"}}}, "2020-01-05"),
        ("id,x\na,>1700\n", {"columns": {"x": {"column": "x", "censored": "limit"}}}, 1700),
        ("id,x\na,89+\n", {"columns": {"x": {"column": "x", "type": "number", "levels": {"89+": 90}}}}, 90),
        ("id,x\na,720\n", {"columns": {"x": {"column": "x", "divide_by": 12}}}, 60),
        ("id,x,x\na,5,5.0\n", X, 5),
    ],
)
def test_the_fix_in_the_message_works(content, table, expected, tmp_path):
    assert read(tmp_path, {"t.csv": content}, table).rows("x") == [(expected,)]


def test_every_problem_is_reported_at_once_and_values_stay_out_of_causes(tmp_path):
    files = {"t.csv": "id,sex,x\nsecret1,7,>31337\n", "empty.csv": ""}
    columns = {"age": "age", "sex": "sex", "x": "x"}
    error = refusal(tmp_path, files, {"columns": columns}, {"path": "gone.csv"}, {"path": "empty.csv"})
    assert sorted(problem.file for problem in error.problems) == ["empty.csv", "gone.csv", "t.csv", "t.csv", "t.csv"]
    logged = " ".join(problem.describe(with_example=False) for problem in error.problems)
    assert "31337" in str(error) and "31337" not in logged and "secret1" not in logged


@pytest.mark.parametrize("ending", ["xlsx", "xls", "parquet", "sav", "dta", "sas7bdat", "xpt", "csv.gz"])
def test_a_damaged_file_is_named(ending, tmp_path):
    (problem,) = refusal(tmp_path, {f"t.{ending}": b"PK\x03\x04 half a file"}, AGE | {"path": f"t.{ending}"}).problems
    assert problem.file == f"t.{ending}" and "damaged" in problem.cause


def test_the_reader_for_large_files_does_not_let_a_shifted_row_through(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "LARGE_BYTES", 0)
    error = refusal(tmp_path, {"t.csv": "id,x,age,y\na,1,60,0\nb,1,5,61,0\nc,62,0\n"}, AGE)
    assert "line 3: the row has 5 cells" in str(error)


def test_sheets_are_chosen_by_name_when_two_would_do(tmp_path):
    book = openpyxl.Workbook()
    for title, age in (("Old", 60), ("New", 61.0123456789012)):
        sheet = book.create_sheet(title)
        for row in (["id", "age"], ["007", age], ["008", "refused"]):
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    table = AGE | {"path": "t.xlsx"}
    assert "'Old', 'New' all have these columns" in str(refusal(tmp_path, {}, table))
    assert "use 'New'" in str(refusal(tmp_path, {}, table | {"sheet": "Neww"}))
    found = read(tmp_path, {}, table | {"sheet": "New"})
    assert found.rows("participant_id", "age") == [("007", 61.0123456789012), ("008", None)]
    assert found.listed("not a number") == [("008", "age", "refused")]


@pytest.mark.parametrize(
    ("limit", "words"), [("FILE_BYTES", "bytes"), ("COLUMNS", "columns"), ("LINE_BYTES", "characters in a line")]
)
def test_limits(limit, words, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, 3)
    assert f"more than 3 {words}" in str(refusal(tmp_path, {"t.csv": "id,age,x,y\na,60,1,2\n"}, AGE))


def test_a_file_that_unpacks_out_of_all_proportion_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 1000)
    files = {"t.csv.gz": gzip.compress(b"id,age\n" + b"a,60\n" * 1_000_000)}
    assert "bytes when unpacked" in str(refusal(tmp_path, files, AGE | {"path": "t.csv.gz"}))


def test_a_stray_cell_in_a_workbooks_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "id", 1
    book.save(tmp_path / "t.xlsx")
    assert "cells in a sheet" in str(refusal(tmp_path, {}, AGE | {"path": "t.xlsx"}))


def test_a_row_typed_with_spaces_is_not_taken_for_a_note(tmp_path):
    rows, table = "id\tage\tsex\na\t61\tF\nb\t72\tM\n", {"columns": {"age": "age"}}
    assert "line 4: the row has 1 cells" in str(refusal(tmp_path, {"t.csv": f"{rows}c 68 F\n"}, table))
    assert read(tmp_path, {"t.csv": f"{rows}Exported by the clinic in 2024\n"}, table).rows("age") == [(61,), (72,)]
