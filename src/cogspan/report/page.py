"""Writes `report.html`: one file that needs no network and names no participant."""

import base64
import json
from importlib import resources

import duckdb

from cogspan.compute import SERIAL, Compute
from cogspan.fingerprint import fingerprint
from cogspan.report.figures import Drawn, Figure, draw_figures
from cogspan.report.findings import findings, omissions, warnings
from cogspan.report.grids import change_grids, left_out_grid, result_grids
from cogspan.report.methods import citations, methods_paragraphs
from cogspan.report.participants import left_out_against_used, table_one
from cogspan.store.folder import Results
from cogspan.store.query import open_warehouse
from cogspan.store.snapshots import find_snapshot, snapshot_numbers
from cogspan.store.source import package_fingerprint


def write_report(results: Results, compute: Compute = SERIAL) -> Drawn:
    """Bring the report up to date with the warehouse. Call it while holding the lock."""
    record = results.cache / "report"
    made_from = fingerprint(
        [find_snapshot(results).model_dump_json(), snapshot_numbers(results), package_fingerprint()]
    )
    if results.report.exists() and record.exists() and record.read_text() == made_from:
        return Drawn([], [], [])
    with open_warehouse(results.folder) as warehouse:
        drawn = draw_figures(warehouse, results, compute)
        results.write(results.report, _page(warehouse, results, drawn))
    if not drawn.faults:
        results.write(record, made_from)
    return drawn


def _page(warehouse: duckdb.DuckDBPyConnection, results: Results, drawn: Drawn) -> str:
    from jinja2 import Environment, StrictUndefined

    (snapshot,) = warehouse.sql("FROM snapshot").pl().to_dicts()
    settings = json.loads(snapshot["settings"])
    names = [*settings["models"], *settings["analyses"]]
    sections: dict[str | None, list[Figure]] = {cohort: [] for cohort in (None, *settings["cohorts"])}
    for figure in sorted(drawn.figures, key=lambda figure: names.index(figure.name)):
        sections.get(figure.cohort, sections[None]).append(figure)
    stale = set(warehouse.sql("SELECT cohort, name FROM analysis_status WHERE status = 'stale'").fetchall())
    methods = methods_paragraphs(warehouse)

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["embedded"] = lambda file: (
        f"data:image/svg+xml;base64,{base64.b64encode(file.read_bytes()).decode()}"
    )
    template = environment.from_string((resources.files("cogspan.report") / "page.html").read_text(encoding="utf-8"))
    return template.render(
        title=settings["title"] or "cogspan report",
        snapshot=snapshot,
        findings=findings(warehouse),
        warnings=warnings(warehouse),
        undrawn=len(drawn.faults),
        skipped={title: lines for title, lines in omissions(warehouse).items() if "analysis_status" in title},
        left_out=[left_out_grid(warehouse), left_out_against_used(warehouse)],
        table_one=table_one(warehouse),
        result_grids=result_grids(warehouse),
        across=sections.pop(None),
        cohorts={cohort: figures for cohort, figures in sections.items() if figures},
        stale=stale | {(None, name) for _, name in stale},
        changes=list(change_grids(results)),
        methods=methods,
        citations=citations(methods),
    )
