"""The methods paragraph, from the settings and sizes that the published results really had."""

import json
from collections.abc import Iterable
from importlib import resources

import duckdb
import polars as pl

from cogspan.tables.registry import TABLES

CITATIONS = {
    "Anatürk et al.": "Prediction of brain age and cognitive age: quantifying brain and cognitive maintenance in "
    "aging. Human Brain Mapping, 2021.",
    "Boyle et al.": "Brain-predicted age difference score is related to specific cognitive functions: a multi-site "
    "replication analysis. Brain Imaging and Behavior, 2021. doi:10.1007/s11682-020-00260-3.",
    "Gavett et al.": "APPROX-CR, a proxy of cognitive reserve from clinical data. github.com/begavett/APPROX-CR.",
    "Fili et al.": "OptiCS, an optimised cognitive score. GeroScience, 2025. doi:10.1007/s11357-025-01566-0.",
    "Mohammadiarvejeh et al.": "Multi-stage feature selection. GeroScience. doi:10.1007/s11357-024-01458-9.",
}


def _listed(items: Iterable[object]) -> str:
    *others, last = list(map(str, items)) or ["nothing"]
    return f"{', '.join(others)} and {last}" if others else last


def methods_paragraphs(warehouse: duckdb.DuckDBPyConnection) -> list[str]:
    """One for each model and analysis that has results, and one for the software."""
    from jinja2 import Environment

    def ask(columns: str, table: str, name: str) -> pl.DataFrame:
        owner = "model" if "model" in TABLES[table].schema else "analysis"
        return warehouse.sql(f"SELECT {columns} FROM {table} WHERE {owner} = ? ORDER BY ALL", params=[name]).pl()

    environment = Environment()  # Plain text here. The page escapes it.
    environment.filters |= {"listed": _listed, "count": "{:,}".format, "percent": "{:.0%}".format}
    environment.globals |= {
        "rows": lambda table, name: ask("*", table, name).to_dicts(),
        "values": lambda table, name, column: ask(f"DISTINCT {column}", table, name).to_series().drop_nulls().to_list(),
    }
    template = (resources.files("cogspan.report") / "methods.txt.jinja").read_text(encoding="utf-8")
    macros = vars(environment.from_string(template).module)

    settings, versions = map(json.loads, warehouse.sql("SELECT settings, versions FROM snapshot").fetchall()[0])
    has_rows = "status = 'done' OR (status = 'stale' AND reason NOT LIKE '% is withheld, %')"
    ran = {name for (name,) in warehouse.sql(f"SELECT name FROM analysis_status WHERE {has_rows}").fetchall()}
    paragraphs = [
        *(macros["model"](name, entry) for name, entry in settings["models"].items() if name in ran),
        *(macros[entry["kind"]](name, entry) for name, entry in settings["analyses"].items() if name in ran),
        macros["software"](settings, versions),
    ]
    return [" ".join(text.split()) for text in paragraphs if text.strip()]


def citations(paragraphs: list[str]) -> list[str]:
    return [f"{authors} {work}" for authors, work in CITATIONS.items() if any(authors in text for text in paragraphs)]
