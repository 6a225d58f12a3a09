"""Fingerprints, stored state, folds and resumption."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

from cogspan.compute import Compute
from cogspan.errors import InputError
from cogspan.fingerprint import fingerprint
from cogspan.outcome import Outcome
from cogspan.sample import pool
from cogspan.seeds import person_draws, person_folds
from cogspan.state import state_from_bytes, state_to_bytes
from cogspan.store import source
from cogspan.store.folder import Results
from cogspan.store.work import Method, Work
from tests.support import sample_of


def test_a_fingerprint_follows_content_and_not_layout():
    rows = pl.DataFrame({"x": [1.0, None, 3.0], "name": ["ab", "c", None]})
    assert fingerprint(rows) == fingerprint(pl.concat([rows[:1], rows[1:]], rechunk=False))
    others = [
        rows.with_columns(x=pl.Series([None, 1.0, 3.0])),
        rows.with_columns(name=pl.Series(["a", "bc", None])),
        rows.with_columns(name=pl.Series(["ab", "c", ""])),
        rows.rename({"x": "y"}),
        rows.reverse(),
    ]
    assert len({fingerprint(frame) for frame in [rows, *others]}) == len(others) + 1
    assert len({fingerprint(value) for value in (1, "1", 1.0, True, [1], [[1]], None, {"1": 1})}) == 8


def test_a_method_is_fingerprinted_by_all_the_source_that_it_reaches_and_no_more():
    reached = {f.relative_to(source.PACKAGE).as_posix() for f in source.source_files("cogspan.ages.steps")}
    assert {"ages/steps.py", "learners/boosting.py", "seeds.py"} <= reached
    assert not any(file.startswith(("lifestyle/", "report/", "demo/")) for file in reached)


def test_imports_are_read_as_python_reads_them_and_the_library_never_imports_dagster():
    for file in (Path(__file__).parents[2] / "src").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        assert modules <= source._imports(file), file
        assert not any(name.startswith("dagster") for name in modules), file


def test_help_and_sql_import_neither_dagster_nor_a_learner(study):
    study.run()
    for arguments in (["--help"], ["sql", "SELECT 1", "--results", str(study.results)]):
        command = [sys.executable, "-X", "importtime", "-m", "cogspan.orchestration.cli", *arguments]
        finished = subprocess.run(command, capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
        assert "typer" in imported and not imported & {"dagster", "sklearn", "xgboost", "scipy", "numba", "polars"}


def test_state_round_trips_without_pickles():
    state = {
        "weights": np.arange(6, dtype=np.float32).reshape(2, 3).T,
        "trees": b"\x00\x01",
        "more": [{"n": np.int64(2)}],
    }
    back = state_from_bytes(state_to_bytes(state))
    assert (
        np.array_equal(back["weights"], state["weights"])
        and back["trees"] == b"\x00\x01"
        and back["more"] == [{"n": 2}]
    )
    with pytest.raises(ValueError):
        state_to_bytes({"objects": np.array([{}])})
    with pytest.raises(ValueError):
        state_from_bytes(state_to_bytes(state)[:-30])


def test_folds_are_uniform_and_ignore_everyone_else():
    people = [f"c/{number}" for number in range(5000)]
    assert stats.kstest(person_draws(people, 0), "uniform").pvalue > 0.01
    assert abs(np.corrcoef(person_draws(people, 0), person_draws(people, 1))[0, 1]) < 0.05
    assert np.array_equal(person_folds(people, 10, 0)[::-2], person_folds(people[::-2], 10, 0))


def test_pooling_puts_a_person_of_two_cohorts_on_one_clock():
    first = sample_of({"person": ["a", "a"], "visit_id": [1, 2], "age": [60, 62]}, cohort="phase1")
    second = sample_of({"person": ["a", "b"], "age": [65, 70]}, cohort="phase2")
    assert pool([second, first]).visits["time"].to_list() == [0, 2, 5, 0]


CALLS, STOP_AT = [], []


def _square(shared, item):
    if item in STOP_AT:
        raise KeyboardInterrupt
    CALLS.append(item)
    return item**2


def sum_of_squares(count, compute):
    return Outcome(fitted={"sum": sum(compute.map(_square, None, range(count), "Squares", resumable=True))})


def append_while_reading(file):
    file.write_text(file.read_text() + "more")
    return Outcome()


def test_an_interrupted_unit_resumes_where_it_stopped(tmp_path):
    work, method = Work(Results(tmp_path)), Method(__name__, "sum_of_squares", version=1)
    STOP_AT.append(3)
    with pytest.raises(KeyboardInterrupt):
        work.run(method, {"count": 5}, "squares", "home")
    STOP_AT.clear()
    finished = work.run(method, {"count": 5}, "squares", "home")
    assert (work.objects.state(finished.stored.fitted), CALLS) == ({"sum": 30}, [0, 1, 2, 3, 4])


def test_a_file_that_changes_while_it_is_read_is_not_accepted(tmp_path):
    (file := tmp_path / "growing.csv").write_text("some")
    with pytest.raises(InputError, match="changed while"):
        Work(Results(tmp_path)).run(Method(__name__, "append_while_reading", version=1), {"file": file}, "visits", "a")


def _most_threads(shared, item):
    return max(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")


@pytest.mark.parametrize("workers", [1, 2])
def test_each_piece_gets_one_thread_whatever_the_caller_allows(workers):
    with threadpool_limits(2):
        assert set(Compute(workers).map(_most_threads, None, range(4), "Threads")) == {1}
