import io
import json
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import polars as pl
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

from cogspan.errors import InputError
from cogspan.orchestration.cli.main import app


def score(study, *words):
    return CliRunner().invoke(app, ["score", *map(str, (study, *words))], catch_exceptions=False)


def test_a_file_gets_the_pipelines_scores(study, published):
    result = score(study, study / "c.csv", "--proxy", "cr.full")
    found = pl.read_csv(io.StringIO(result.stdout), schema_overrides={"visit_id": pl.String})
    stored = published.query("FROM reserve_scores WHERE cohort = 'c' AND score = 'full'")
    scored = found.drop_nulls("score").join(stored, on=["participant_id", "visit_id"])
    assert (found.height, result.exit_code) == (480, 0)
    assert scored.height > 400
    assert_allclose(scored["score"], scored["value"])
    assert_allclose(scored["percentile"], scored["percentile_right"])
    assert_allclose(scored.select(pl.selectors.starts_with("shap_")).sum_horizontal(), scored["score"])
    assert found.filter(pl.col("score").is_null())["reason"].str.contains("must be a number from").all()


def test_a_file_as_a_spreadsheet_saves_it(study, published, tmp_path):
    (path := tmp_path / "people.csv").write_text("Id;MMSE;Sex;GDS\n=1+1;27,5;F;NA\n2;27;1;2\n3;;;\n;;;\n")
    rows = pl.read_csv(io.StringIO(score(study, path, "--proxy", "cr.own").stdout))
    (typed,) = json.loads(score(study, "mmse=27.5", "sex=female", "--proxy", "cr.own", "--format", "json").stdout)
    assert rows.select("Id", "score", "reason").rows() == [
        ("'=1+1", typed["score"], None),
        ("2", None, "sex must be one of female, male"),
        ("3", None, "fewer than 2 of the 3 inputs are known"),
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["mmse=28", "sex=f"], "choose with --proxy"),
        (["mmse=31", "sex=f", "--proxy", "cr.own"], "mmse must be a number from"),
        (["mmse=inf", "sex=f", "--proxy", "cr.own"], "mmse must be a number from"),
        (["msme=28", "--proxy", "cr.own"], "use 'mmse'"),
        (["age=74", "sex=f", "--proxy", "cr.full"], "fewer than 7"),
        (["systolic=80", "diastolic=80", "--proxy", "cr.ful"], "use 'cr.full'"),
    ],
)
def test_a_mistake_is_explained(study, published, words, message):
    with pytest.raises(InputError, match=message):
        score(study, *words)


@pytest.fixture(scope="module")
def calculator(study, published):
    command = [sys.executable, "-u", "-m", "cogspan.orchestration.cli", "calculator", study]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(word for word in server.stdout.readline().split() if word.startswith("http://127.0.0.1:"))
        finally:
            server.terminate()


def test_the_calculator_in_a_browser(study, calculator, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(calculator)
    assert "For research only" in page.inner_text("body")
    entries = {"age": 74, "education": 15, "height_m": 1.7, "weight_kg": 75, "waist_cm": 95, "moca": 23, "reading": 33}
    for name, value in entries.items():
        page.fill(f"[name={name}]", str(value))
    page.get_by_label("Sex").select_option("female")
    page.click("button")
    words = [f"{name}={value}" for name, value in entries.items()]
    (expected,) = json.loads(score(study, *words, "sex=female", "--proxy", "cr.full", "--format", "json").stdout)
    assert page.inner_text("#score") == f"{expected['score']:+.2f}"
    assert int(page.inner_text("#percentile")) == round(expected["percentile"])
    assert f"MMSE\t28\t{expected['shap_mmse']:+.3f}" in page.inner_text("#drivers")

    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.fill("[name=height_m]", "170")
    page.fill("[name=age]", '"><b id="markup">')
    page.click("button")
    assert "height_m must be a number from" in page.inner_text("[role=alert]")
    assert page.locator("#score, #markup").count() == 0
    assert page.input_value("[name=weight_kg]") == "75"

    page.click("text=cr.own")
    assert page.locator("input, select").count() == 3
    assert all(url.startswith(calculator) for url in requests)


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "/", {"Host": "localhost"}, 200),
        ("GET", "/", {"Host": "elsewhere.example"}, 403),
        ("GET", "/study.yaml", {}, 404),
        ("POST", "/", {"Content-Length": "99999999"}, 400),
    ],
)
def test_the_calculator_answers_only_its_own_page(calculator, method, path, headers, status):
    connection = HTTPConnection(urlsplit(calculator).netloc, timeout=30)
    connection.request(method, path, headers=headers)
    assert connection.getresponse().status == status
    connection.close()
