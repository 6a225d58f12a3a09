"""What a run says when it ends."""

from collections import defaultdict
from collections.abc import Iterator

import duckdb

from cogspan.pipeline.run import Computed
from cogspan.report.findings import findings, omissions, warnings

_MOST_LINES = 12


def needs_attention(warehouse: duckdb.DuckDBPyConnection) -> bool:
    """Whether a cohort could not be read or something failed."""
    query = "FROM analysis_status WHERE status IN ('failed', 'stale')"
    return bool(warehouse.execute(query).fetchall())


def computed_lines(computed: list[Computed]) -> Iterator[str]:
    if not computed:
        yield "Nothing had changed, so nothing was computed."
        return
    yield "Computed"
    cohorts: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for work in computed:
        cohorts[work.stage, work.name, work.why].append(work.cohort)
    for (stage, name, why), where in cohorts.items():
        what = stage if name in ("visits", "images") else f"{stage} of {name}"
        yield f"  {what} ({', '.join(where)}): {why}"


def result_lines(warehouse: duckdb.DuckDBPyConnection) -> Iterator[str]:
    """The warnings come last, where a terminal leaves them in view."""
    for title, lines in (findings(warehouse) | omissions(warehouse) | warnings(warehouse)).items():
        yield f"\n{title}"
        yield from ("  " + line.replace("\n", "\n    ") for line in lines[:_MOST_LINES])
        if len(lines) > _MOST_LINES:
            yield f"  … and {len(lines) - _MOST_LINES} more"
