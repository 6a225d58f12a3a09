"""Whole studies: every feature through each interface, refreshes, and a biobank's size. All data are synthetic."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.measure import Row, timed
from cogspan.compute import Compute, local_cores
from cogspan.demo.cohorts import community
from cogspan.demo.study import write_demo
from cogspan.fingerprint import fingerprint
from cogspan.store.folder import Results
from cogspan.store.query import open_warehouse
from cogspan.study.load import load_study

PEOPLE = {"lifespan": 1359, "community": 537, "clinic": 1665, "registry": 1640, "biobank": 5797}
MAPS = {"lifespan": 1359, "clinic": 1042}
_REGIONS = 150


def _study(folder: Path, scale: float) -> Path:
    """The demo at a multiple of the papers' numbers of people, with another seed and 300 features a set."""
    people, maps = ({name: round(count * scale) for name, count in sizes.items()} for sizes in (PEOPLE, MAPS))
    return write_demo(folder / "study", seed=2027, people=people, maps=maps, regions=_REGIONS, voxel_size=4)


def _cogspan(*arguments: object) -> str:
    command = [sys.executable, "-m", "cogspan.orchestration.cli", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True).stdout


def _query(results: Path, query: str) -> pl.DataFrame:
    with open_warehouse(results) as warehouse:
        return warehouse.sql(query).pl()


def _command_line(study: Path, results: Path) -> dict[str, float]:
    _cogspan("run", study, "--results", results)
    return _step_seconds(results)


def _dagster_job(study: Path, results: Path) -> dict[str, float]:
    from cogspan.orchestration.launch import launch
    from cogspan.resources.compute import ComputeResource
    from cogspan.resources.pipeline import Observer

    launch(load_study(study), Results(results), ComputeResource(), Observer(), print)
    return _step_seconds(results)


def _python(study: Path, results: Path) -> dict[str, float]:
    from cogspan.pipeline.refresh import refresh

    return refresh(load_study(study), results, Compute(local_cores())).seconds


def _step_seconds(results: Path) -> dict[str, float]:
    from cogspan.orchestration.instance import open_instance

    with open_instance(Results(results)) as instance:
        steps = instance.get_run_step_stats(instance.get_run_ids(limit=1)[0])
    return {step.step_key: step.end_time - step.start_time for step in steps}


def scaling(scale: float) -> Iterator[Row]:
    """The first run through each interface, stage by stage, and then the refreshes and the reading commands."""
    size = f"{round(sum(PEOPLE.values()) * scale):,} people"
    with TemporaryDirectory() as scratch:
        study, answers = _study(Path(scratch), scale), set()
        for name, interface in {"Python": _python, "Dagster job": _dagster_job, "command line": _command_line}.items():
            results = Path(scratch) / name
            first = timed(lambda: interface(study, results))  # noqa: B023
            answers.add(fingerprint(_query(results, "FROM visit_scores ORDER BY ALL")))
            assert len(answers) == 1 and _query(results, "FROM analysis_status WHERE status = 'failed'").is_empty()
            yield Row(f"First run, {name}", size, first.seconds, f"same scores; {_by_stage(first.answer)}")
        yield from _refreshes(study, results, first.seconds, size)
        for command in (["--help"], ["sql", "FROM visit_scores"], ["history", study, 1], ["export", "--to", scratch]):
            options = [] if command == ["--help"] else ["--results", results]
            yield Row(f"cogspan {command[0]}", size, timed(lambda: _cogspan(*command, *options)).seconds, "exit 0")  # noqa: B023


def refreshes() -> Iterator[Row]:
    """At the papers' sizes and the default effort, through the command line."""
    size = f"{sum(PEOPLE.values()):,} people"
    with TemporaryDirectory() as scratch:
        study, results = _study(Path(scratch), 1), Path(scratch) / "results"
        (study / "study.yaml").write_text((study / "study.yaml").read_text().replace("effort: quick", ""))
        first = timed(lambda: _command_line(study, results))
        yield Row("First run, default effort", size, first.seconds, _by_stage(first.answer))
        yield from _refreshes(study, results, first.seconds, size)


def _by_stage(seconds: dict[str, float]) -> str:
    return "seconds by stage: " + ", ".join(f"{stage} {spent:.1f}" for stage, spent in seconds.items() if spent > 0.5)


def _refreshes(study: Path, results: Path, first_seconds: float, size: str) -> Iterator[Row]:
    again = timed(lambda: _cogspan("run", study, "--results", results))
    assert "nothing was computed" in again.answer
    yield Row("Run with nothing new", size, again.seconds, f"{again.seconds / first_seconds:.1%} of the first run")

    count = "SELECT count(brain_age) FROM visit_scores"
    before = _query(results, count).item()
    others = community(np.random.default_rng(1), 40, _REGIONS).filter(wave=5).head(10)
    newcomers = others.drop("^true_.*$").with_columns(id="new" + pl.col("id"))
    newcomers.write_csv(study / "community" / "wave5-late.csv")
    more = timed(lambda: _cogspan("run", study, "--results", results))
    assert _query(results, count).item() == before + 10
    assert "age_models of" not in more.answer, more.answer
    yield Row(
        "Run with ten new visits",
        size,
        more.seconds,
        f"{more.seconds / first_seconds:.1%} of the first run; {_by_stage(_step_seconds(results))}",
    )


def biobank() -> Iterator[Row]:
    """One brain age model with default settings and its correlations, from a CSV file, at two sizes."""
    for people in (12_500, 50_000):
        with TemporaryDirectory() as scratch:
            folder = Path(scratch)
            _write_biobank(folder, people, features=1400)
            before, seconds = os.times(), timed(lambda: _cogspan("run", folder)).seconds  # noqa: B023
            cpu = sum(os.times()[2:4]) - sum(before[2:4])
            mae, baseline = _query(folder / "results", "SELECT mae, baseline_mae FROM model_metrics").row(0)
            report = (folder / "results" / "report.html").stat().st_size / 1e6
            quality = f"error {mae:.2f} years against {baseline:.2f}; {cpu:.0f} CPU s; report {report:.1f} MB"
            yield Row("First run, command line", f"{people:,} × 1,400", seconds, quality)


def _write_biobank(folder: Path, people: int, features: int) -> None:
    rng = np.random.default_rng(2027)
    slopes, loadings = rng.gamma(1, 0.008, features), rng.normal(0, 0.2, (10, features))
    for start in range(0, people, 2500):
        age, gap = rng.uniform(45, 82, 2500), rng.normal(0, 4, 2500)
        values = (
            10
            - np.outer(age + gap, slopes)
            + rng.normal(size=(2500, 10)) @ loadings
            + rng.normal(size=(2500, features))
        )
        rows = pl.DataFrame(values, [f"idp{number}" for number in range(features)]).with_columns(
            id=pl.int_range(start, start + 2500),
            age=age,
            sex=rng.choice(["F", "M"], 2500),
            memory=rng.normal(20 - 0.1 * gap, 3),
        )
        rows.write_csv(folder / f"part{start}.csv", float_precision=4)
    (folder / "study.yaml").write_text("""
cohorts:
  biobank:
    reference: true
    tables:
      - {path: part*.csv, participant: id, columns: {age: age, sex: sex, memory: memory}, features: {mri: 'idp.*'}}
models:
  brain_age: {kind: brain, features: [mri]}
analyses:
  link: {kind: correlation, score: brain_age, measures: [memory], permutations: 10000}
""")
