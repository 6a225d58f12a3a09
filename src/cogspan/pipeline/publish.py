"""The last step: a snapshot of the consistent results, and a new warehouse swapped in."""

from collections import defaultdict
from datetime import UTC, datetime

import polars as pl

from cogspan.pipeline.consistency import publishable_units
from cogspan.pipeline.run import Run
from cogspan.pipeline.stage import Upstream
from cogspan.pipeline.stages import STAGES
from cogspan.store.cleanup import clean_up
from cogspan.store.pointers import Unit, address
from cogspan.store.snapshots import Contents, Snapshot, latest_snapshot, save_snapshot
from cogspan.store.source import versions
from cogspan.store.warehouse import Connect, connect_new, swap_in
from cogspan.study.base import POOLED
from cogspan.tables.core import ANALYSIS_STATUS, CHECKS, VISIT_SCORES, VISITS
from cogspan.tables.schema import VISIT_KEY

_WORST_FIRST = ("failed", "stale", "skipped", "done")


def publish(run: Run, pointers: Upstream, connect: Connect = connect_new) -> Snapshot:
    units = sorted(publishable_units(run, pointers), key=lambda unit: (unit.cohort, unit.name))
    contents = _contents(run, units)
    snapshot = latest_snapshot(run.results)
    if snapshot is None or not snapshot.holds(contents):
        number = snapshot.number + 1 if snapshot else 1
        snapshot = Snapshot(**dict(contents), number=number, created_at=datetime.now(UTC).isoformat("T", "seconds"))
    fits: dict[str, dict[str, str]] = defaultdict(dict)
    for unit in units:
        if unit.stored.fitted:
            fits[unit.name][unit.cohort] = unit.stored.fitted
    working = sorted({name for unit in units for name in (unit.stored.variables, unit.stored.fitted) if name})
    snapshot = snapshot.model_copy(update={"fits": dict(fits), "working_objects": working})
    save_snapshot(run.results, snapshot)
    swap_in(run.results, snapshot, connect)
    run.work.checksums.save()
    places = {address(stage.name, cohort) for stage in STAGES for cohort in stage.partitions(run.study)}
    clean_up(run.results, places, run.study.keep_snapshots)
    return snapshot


def _contents(run: Run, units: list[Unit]) -> Contents:
    tables: dict[str, set[str]] = defaultdict(set)
    features: dict[str, set[str]] = defaultdict(set)
    for unit in units:
        for gathered, own in ((tables, unit.stored.tables), (features, unit.stored.features)):
            for name, stored in own.items():
                gathered[name].add(stored)
    tables[ANALYSIS_STATUS.name] = {run.objects.put_rows(ANALYSIS_STATUS.name, POOLED, _statuses(units))}
    if not (clashes := _type_clashes(run, tables[VISITS.name])).is_empty():
        tables[CHECKS.name].add(run.objects.put_rows(CHECKS.name, POOLED, clashes))
    for cohort in run.study.cohorts:
        if (scores := _visit_scores(run, [unit for unit in units if unit.cohort == cohort])) is not None:
            tables[VISIT_SCORES.name].add(run.objects.put_rows(VISIT_SCORES.name, cohort, scores))
    return Contents(
        settings=run.study.recorded(),
        versions=versions(),
        tables={name: sorted(stored) for name, stored in sorted(tables.items()) if stored},
        features={name: sorted(stored) for name, stored in sorted(features.items())},
        files={f"{u.name}/{u.cohort}/{file}": stored for u in units for file, stored in u.stored.files.items()},
    )


def _statuses(units: list[Unit]) -> pl.DataFrame:
    """One row for all the steps of a model or analysis in a cohort: that of the step that fared worst."""
    ranked = sorted(units, key=lambda unit: _WORST_FIRST.index(unit.status))
    rows = [(unit.cohort, unit.name, unit.status, unit.reason) for unit in ranked]
    statuses = pl.DataFrame(rows, ANALYSIS_STATUS.schema, orient="row")
    return ANALYSIS_STATUS.conform(statuses.unique(ANALYSIS_STATUS.key, keep="first"))


def _type_clashes(run: Run, visits: set[str]) -> pl.DataFrame:
    """A failed check for each variable that is a number in one cohort and categorical in another."""
    typed = {(name, dtype) for stored in visits for name, dtype in run.objects.scan(stored).collect_schema().items()}
    detail = (
        "'{}' is a number in one cohort and categorical in another, so `visits` holds it as text. Give it one `type`."
    )
    clashing = sorted(name for name, dtype in typed if dtype == pl.String and (name, pl.Float64()) in typed)
    rows = [(POOLED, VISITS.name, "types_agree", False, detail.format(name)) for name in clashing]
    return pl.DataFrame(rows, CHECKS.schema, orient="row")


def _visit_scores(run: Run, units: list[Unit]) -> pl.DataFrame | None:
    visits = next((unit.stored.tables[VISITS.name] for unit in units if VISITS.name in unit.stored.tables), None)
    if visits is None:
        return None
    scores = run.objects.scan(visits).select(VISIT_SCORES.schema.names())
    for variables in dict.fromkeys(unit.stored.variables for unit in units if unit.stored.variables):
        scores = scores.join(run.objects.scan(variables), on=VISIT_KEY, how="left")
    rows = scores.collect()
    # A score keeps its column where it was skipped, so that a query on it never fails.
    names = [name for name, method in run.study.methods.items() if name in method.yields()]
    rows = rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in names if name not in rows)
    return VISIT_SCORES.conform(rows.select(*names, pl.exclude(names)))
