"""The manual's commands, queries and examples work, and its generated pages are current."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import typer
from ruamel.yaml import YAML

from cogspan.orchestration.cli.main import app
from cogspan.study.schema import study_schema
from tests.support import Published

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def _blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def _shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": os.environ | {"PATH": path}, "capture_output": True, "text": True}
    finished = subprocess.run(["bash", "-e", "-c", script], **options)
    assert finished.returncode == 0, script + finished.stdout + finished.stderr
    return finished.stdout


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(str(DOCS / "generate.py"))["pages"]().items():
        assert (DOCS / name).read_text(encoding="utf-8") == text, "run `uv run python docs/generate.py`"


def test_the_tutorial_works_as_typed(tmp_path):
    printed = ""
    for language, text in _blocks(DOCS / "tutorial.md", "sh", "yaml"):
        if language == "yaml":
            (tmp_path / "first-study" / "study.yaml").write_text(text)
        else:
            printed += _shell(text, tmp_path)
    assert "Visits added: 1" in printed and "People whose scores moved: 0" in printed
    found = Published(tmp_path / "first-study" / "results").query("SELECT measure FROM correlations WHERE p < 0.01")
    assert found.rows() == [("story_recall",)]


def test_every_query_in_the_manual_runs_on_the_demo(demo):
    for page in PAGES:
        for _, query in _blocks(page, "sql"):
            assert demo.query(query).height or page.name != "sql.md", query


def test_the_python_and_export_examples_run_on_the_demo(demo):
    for language, text in _blocks(DOCS / "python-and-r.md", "python", "sh"):
        assert _shell(text if language == "sh" else f"python -c {shlex.quote(text)}", demo.results.parents[1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere_and_commands_have_the_options_shown(page):
    text, commands = page.read_text(encoding="utf-8"), typer.main.get_command(app).commands
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for line in re.findall(r"(?:^|`|uv run )cogspan ([a-z]+(?: [^`#\n]*)?)(?=`|\s+#|$)", text, re.MULTILINE):
        name, *words = line.split()
        if (command := commands.get(name)) is None:
            continue  # A sentence that starts with the project's name.
        parts = [command, *getattr(command, "commands", {}).values()]
        options = {option for part in parts for parameter in part.params for option in parameter.opts}
        assert {word for word in words if re.fullmatch(r"--[a-z-]+", word)} <= options, line


def test_the_schema_accepts_real_study_files_and_refuses_a_typo(shared):
    validator = jsonschema.Draft202012Validator(study_schema())
    for file in [ROOT / "src/cogspan/demo/study.yaml", *shared.glob("studies/*/study.yaml")]:
        study = YAML(typ="safe").load(file)
        assert [error.message for error in validator.iter_errors(study)] == [], file
    assert not validator.is_valid(study | {"modles": {}})
    validator.validate(
        {
            "cohorts": {
                "a": {"tables": [{"path": "a.csv"}], "withdrawn": [17], "images": {"maps": "{participant}.nii"}}
            },
            "analyses": {
                "b": {"kind": "correlation", "score": "x", "measures": ["y"], "visit": 1},
                "c": {"kind": "reserve", "proxies": {"full": "full", "own": ["x"]}},
            },
        }
    )
