"""Finds the figures that a warehouse calls for, and draws those whose rows or code have changed."""

import io
import json
import re
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import duckdb
import polars as pl

from cogspan.compute import Compute
from cogspan.fingerprint import fingerprint
from cogspan.report.plot import Plot
from cogspan.report.plots import agers, ages, lifestyle, reserve, statistics
from cogspan.store.folder import Results
from cogspan.store.objects import Objects
from cogspan.store.snapshots import find_snapshot
from cogspan.store.source import method_fingerprint

SUBJECTS = (ages, statistics, lifestyle, reserve, agers)
_STYLE = {
    "figure.figsize": (4.6, 3.4),
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "legend.fontsize": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "svg.hashsalt": "cogspan",
    "text.parse_math": False,  # A dollar sign in a user's name stays one.
}
_FEWEST_FOR_PROCESSES = 24


@dataclass(frozen=True)
class Figure:
    subject: str
    kind: str
    name: str
    """The model or analysis."""
    cohort: str | None
    caption: str
    asset: str | None
    file: Path
    arguments: dict[str, pl.DataFrame | bytes]

    def key(self) -> str:
        return fingerprint([method_fingerprint(self.subject), _STYLE, self.kind, self.arguments])


@dataclass(frozen=True)
class Drawn:
    figures: list[Figure]
    new_pictures: list[tuple[Figure, bytes]]
    """A PNG of each figure that was drawn anew and belongs on an asset."""
    faults: list[str]


def find_figures(warehouse: duckdb.DuckDBPyConnection, results: Results) -> Iterator[Figure]:
    published = find_snapshot(results).files

    def ask(query: str, fields: dict[str, object]) -> pl.DataFrame:
        used = {field: value for field, value in fields.items() if f"${field}" in query}
        return warehouse.sql(f"FROM ({query}) ORDER BY ALL", params=used).pl()

    for subject in SUBJECTS:
        plots = {kind: plot for kind, plot in vars(subject).items() if isinstance(plot, Plot)}
        for kind, plot in plots.items():
            stems: set[str] = set()
            for fields in ask(plot.each, {}).iter_rows(named=True):
                rows = {argument: ask(query, fields) for argument, query in plot.queries.items()}
                files = {
                    argument: Objects(results).path(stored).read_bytes()
                    for argument, file in plot.files.items()
                    for path, stored in published.items()
                    if path.startswith(f"{fields['name']}/") and path.endswith(f"/{file}")
                }
                if any(frame.is_empty() for frame in rows.values()) or len(files) < len(plot.files):
                    continue
                words = dict.fromkeys(value for value in (*fields.values(), kind) if isinstance(value, str))
                stem = re.sub(r"[^\w-]+", "_", "-".join(words))[-100:]
                while stem.casefold() in stems:
                    stem += "_"
                stems.add(stem.casefold())
                name, cohort, caption = fields["name"], fields.get("cohort"), plot.caption.format(**fields)
                yield Figure(
                    subject.__name__,
                    kind,
                    name,
                    cohort,
                    caption,
                    plot.asset,
                    results.figures / f"{stem}.svg",
                    {**rows, **files},
                )


def draw_figures(warehouse: duckdb.DuckDBPyConnection, results: Results, compute: Compute) -> Drawn:
    figures, index = list(find_figures(warehouse, results)), results.cache / "figures.json"
    before = json.loads(index.read_bytes()) if index.exists() else {}
    keys = {figure.file.name: figure.key() for figure in figures}
    results.keep_only(results.figures, [figure.file for figure in figures])
    for name, key in keys.items():
        if before.get(name) != key:
            (results.figures / name).unlink(missing_ok=True)
    results.update(index, json.dumps(keys))
    new = [figure for figure in figures if not figure.file.exists()]
    # Matplotlib's settings are global, so figures are drawn in turn or in processes, and never in threads.
    workers = Compute(compute.workers if len(new) >= _FEWEST_FOR_PROCESSES else 1, progress=compute.progress)
    pictures, faults = [], []
    for figure, drawn in zip(new, workers.map(_render, None, new, "Figures", holds_gil=True), strict=True):
        if isinstance(drawn, str):
            faults.append(f"A fault in cogspan, met in the figure {figure.file.name}:\n{drawn}")
            continue
        results.write(figure.file, drawn["svg"])
        pictures += [(figure, drawn["png"])] if figure.asset else []
    return Drawn([figure for figure in figures if figure.file.exists()], pictures, faults)


def _render(_: None, figure: Figure) -> dict[str, bytes] | str:
    """The figure by format, or the traceback: one figure's fault must not cost the report."""
    import matplotlib.style
    from matplotlib.figure import Figure as Canvas

    try:
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # The reader's own fonts draw the text.
            canvas = Canvas(layout="constrained")
            getattr(import_module(figure.subject), figure.kind).draw(canvas.add_subplot(), **figure.arguments)
            saved = {format: io.BytesIO() for format in ("svg", *["png"] * bool(figure.asset))}
            for format, buffer in saved.items():
                canvas.savefig(
                    buffer,
                    format=format,
                    metadata={"Date": None, "Creator": None},
                    dpi=100 if format == "png" else None,
                )
                canvas.set_layout_engine("none")
            return {format: buffer.getvalue() for format, buffer in saved.items()}
    except Exception:
        return traceback.format_exc()
