"""Conditions and derived variables see one visit's values, and nothing else."""

import polars as pl
import pytest
from pydantic import ValidationError

from cogspan.cohorts.settings import CohortSettings
from cogspan.expressions import evaluate, names_in

ROWS = pl.DataFrame({"x": [0.0, 1.0, None], "M": [5.0] * 3, "M.gap": [1.0, 2.0, 3.0], "dx": ["secret", "CN", None]})


@pytest.mark.parametrize(
    ("expression", "names", "values"),
    [
        ("coalesce(x, 0) = 0", {"x"}, [True, False, True]),
        ('M.gap + M + "M.gap"', {"M", "M.gap"}, [7, 9, 11]),
        ("ln(x)", {"x"}, [None, 0, None]),
        ("1 / x", {"x"}, [None, 1, None]),
        ("1 / x > 0", {"x"}, [None, True, None]),
        ("coalesce(x / x, 5)", {"x"}, [5, 1, 5]),
        ("dx = 'cn'", {"dx"}, [False, True, None]),
        ("dx in ('cn', 'smc')", {"dx"}, [False, True, None]),
        ("case when x > 0 then 'up' else 'down' end", {"x"}, ["down", "up", "down"]),
        ("bmi(80 + x, 2) * 4", {"x"}, [80, 81, None]),
        ("3 / 2", set(), [1.5] * 3),
    ],
)
def test_values(expression, names, values):
    assert names_in(expression) == names
    assert evaluate(ROWS, expression).to_list() == values


@pytest.mark.parametrize(
    "expression",
    [
        *("", "x +", "x y", "x, x", "x; select 1", "x from 't.csv'", "x where x > 0", "x union select 1", "*"),
        *("(select count(*) from read_csv('t.csv'))", "read_text('t.csv')", "getenv('HOME')", "random()", "now()"),
        *("avg(x)", "avg(x) over ()", "x" + " + x" * 200, "x" * 6000),
    ],
)
def test_anything_but_one_plain_expression_is_refused(expression):
    with pytest.raises(ValueError, match="; "):
        names_in(expression)


@pytest.mark.parametrize("expression", ["dx = 1", "dx + 1", "current_date", "bmi(x)", "[x]"])
def test_a_failure_quotes_no_value(expression):
    with pytest.raises(ValueError, match="; ") as caught:
        evaluate(ROWS, expression)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("table", "cohort", "words"),
    [
        ({"columns": {"person": "x"}}, {}, "fills the column 'person' itself"),
        ({"columns": {"mmse": "x", "MMSE": "y"}}, {}, "differ only by letter case"),
        ({"columns": {"Age": "x"}}, {}, "differ only by letter case"),
        ({"columns": {"a.b": "x"}}, {}, "cannot be a name"),
        ({"columns": {"a": "x"}}, {"derived": {"a": "1"}}, "both mapped and derived"),
        ({}, {"derived": {"a": "b", "b": "a"}}, "rest on each other"),
        ({"columns": {"cdr": "x"}}, {"reference": "crd = 0"}, "use 'cdr'"),
        ({"columns": {"age": "Age_{visit}"}}, {}, "needs both its waves"),
        ({"visit": {"nearest": "day"}}, {}, "give all three"),
        ({"features": {"f": "(left"}}, {}, "not a regular expression"),
    ],
)
def test_settings_that_cannot_be_meant(table, cohort, words):
    with pytest.raises(ValidationError, match=words):
        CohortSettings(tables=[{"path": "t.csv", **table}], **cohort)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("coalesce(blank, 'CN') = 'CN'", True),
        ("coalesce(blank, 0.5) + 1", 1.5),
        *((text, None) for text in ("blank", "blank = 'CN'", "blank - blank", "ln(blank)", "bmi(blank, blank)")),
        *((text, None) for text in ("round(-blank / 2)", "years_between(blank, blank)", "list_avg([blank, blank])")),
    ],
)
def test_a_blank_column_fits_any_type(expression, value):
    result = evaluate(pl.DataFrame({"blank": [None]}, {"blank": pl.Float64}), expression)
    assert result.to_list() == [value] and result.dtype == (pl.Boolean if "=" in expression else pl.Float64)
