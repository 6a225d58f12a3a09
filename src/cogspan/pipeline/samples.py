"""Gathers from the store the rows that a model or analysis names, and nothing else."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import polars as pl

from cogspan.cohorts import scales
from cogspan.cohorts.ids import id_key
from cogspan.errors import Skipped
from cogspan.outcome import Origin
from cogspan.pipeline.images import maps_for
from cogspan.pipeline.run import Blocked, Run
from cogspan.pipeline.stage import Upstream
from cogspan.pipeline.visits import reading_of
from cogspan.sample import BASE_COLUMNS, VISIT_ORDER, Sample, pool
from cogspan.store.pointers import Unit
from cogspan.study.base import POOLED, Needs
from cogspan.tables.core import VISITS
from cogspan.tables.schema import VISIT_KEY


@dataclass(frozen=True)
class Gathered:
    sample: Sample
    rests_on: tuple[str, ...]


def person(id_space: str) -> pl.Expr:
    return pl.concat_str(pl.lit(f"{id_space}/"), id_key(pl.col("participant_id"))).alias("person")


def pool_name(cohorts: Sequence[str]) -> str:
    return cohorts[0] if len(cohorts) == 1 else POOLED


def gather(run: Run, upstream: Upstream, cohort: str, needs: Needs) -> Gathered:
    """One cohort's sample. Raises Skipped if it lacks an input, and Blocked if an input has failed."""
    reading = reading_of(upstream, cohort)
    if reading.status == "failed":
        raise Skipped("the cohort could not be read")
    units = [unit for pointer in upstream.values() if pointer.cohort == cohort for unit in pointer.units]
    named, image_sets = (*needs.variables, *needs.optional), (*needs.images, *needs.optional_images)
    scores = {name.partition(".")[0] for name in named} & {n for n, m in run.study.methods.items() if m.yields()}
    sources = [unit for unit in units if unit.name in scores or (unit.name == "images" and image_sets)]
    for unit in sources:
        if unit.status == "failed":
            raise Blocked(f"it needs {unit.name}, which failed in {cohort}")

    visits = _variables(run, reading, sources, named).with_columns(person(run.study.id_space(cohort)))
    visits = visits.select(*BASE_COLUMNS, *sorted(set(visits.columns) - set(BASE_COLUMNS)))
    visits = visits.sort(VISIT_ORDER, nulls_last=True)
    lacking = [name for name in needs.variables if name not in visits or visits[name].is_null().all()]
    lacking += [name for name in needs.features if name not in reading.stored.features]
    maps = {name: maps_for(run, upstream, cohort, name, visits) for name in image_sets}
    maps = {name: found for name, found in maps.items() if found.present.any()}
    lacking += [name for name in needs.images if name not in maps]
    if lacking:
        raise Skipped(f"{cohort} has no {', '.join(dict.fromkeys(lacking))}")

    features = {}
    for name in needs.features:
        joined = _aligned(visits.select(VISIT_KEY), run.objects.rows(reading.stored.features[name]))
        features[name] = joined.select(sorted(set(joined.columns) - set(VISIT_KEY)))
    origins = {name: origin for unit in units for name, origin in unit.stored.origins.items()}
    traced = {name: _traced(name, origins) for name in visits.columns if name in origins}
    rests_on = tuple(address for unit in (reading, *sources) for address in unit.rests_on)
    return Gathered(Sample(visits, features, maps, traced), rests_on)


def gather_pool(run: Run, upstream: Upstream, cohorts: Sequence[str], needs: Needs, *, need_all: bool) -> Gathered:
    """The cohorts that have the inputs, joined. With `need_all`, one that lacks them stops the work."""
    parts, reasons = [], []
    rests_on: list[str] = []
    for cohort in cohorts:
        try:
            parts.append(gather(run, upstream, cohort, needs))
        except Skipped as skipped:
            reading = reading_of(upstream, cohort)
            if need_all and reading.status == "failed":
                raise Blocked(f"it needs {cohort}, which could not be read") from None
            if need_all:
                raise
            reasons.append(f"{cohort} could not be read" if reading.status == "failed" else str(skipped))
            if _declares(run, cohort, needs):
                rests_on += reading.rests_on  # It would have joined, had its delivery been accepted.
    if not parts:
        raise Skipped("; ".join(reasons) or "no cohort has reference visits")
    _refuse_mixed_types([part.sample for part in parts])
    _refuse_mixed_units([part.sample for part in parts], run.study.methods)
    rests_on += [address for part in parts for address in part.rests_on]
    return Gathered(pool([part.sample for part in parts]), tuple(rests_on))


def _declares(run: Run, cohort: str, needs: Needs) -> bool:
    settings = run.study.cohorts[cohort]
    return set(needs.features) <= settings.feature_set_names() and set(needs.images) <= set(settings.images)


def _variables(run: Run, reading: Unit, sources: list[Unit], named: Sequence[str]) -> pl.DataFrame:
    def chosen(rows: pl.LazyFrame) -> pl.DataFrame:
        columns = rows.collect_schema().names()
        is_named = [c for c in columns if c in named or c.startswith(tuple(f"{name}." for name in named))]
        return rows.select(c for c in columns if c in BASE_COLUMNS or c in is_named).collect()

    visits = chosen(run.objects.scan(reading.stored.tables[VISITS.name]))
    for unit in sources:
        if unit.stored.variables:
            visits = _aligned(visits, chosen(run.objects.scan(unit.stored.variables)))
    # An empty column is one that the cohort lacks, whatever type it was given.
    return visits.drop(c.name for c in visits if c.name not in BASE_COLUMNS and c.null_count() == len(c))


def _aligned(visits: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    return visits.join(rows, on=VISIT_KEY, how="left", maintain_order="left")


def _traced(variable: str, origins: dict[str, Origin]) -> Origin:
    """A variable's origin, with all that went into it at any remove."""
    found: set[str] = set()
    waiting = list(origins[variable].built_from)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += origins.get(name, Origin()).built_from
    return Origin(tuple(sorted(found)), origins[variable].trained_on)


def _refuse_mixed_types(samples: list[Sample]) -> None:
    first_seen: dict[tuple[str, bool], str] = {}
    for sample in samples:
        for name, dtype in sample.visits.schema.items():
            first_seen.setdefault((name, dtype == pl.String), sample.cohorts[0])
            if (name, True) in first_seen and (name, False) in first_seen:
                raise Blocked(
                    f"{name} is categorical in {first_seen[name, True]} and a number in {first_seen[name, False]}, "
                    "so they cannot be joined. Give it one `type` in both."
                )


def _refuse_mixed_units(samples: list[Sample], scores: Container[str]) -> None:
    def measurements(sample: Sample) -> list[pl.DataFrame]:
        names = [name for name in sample.visits.columns if name != "time" and name.partition(".")[0] not in scores]
        return [sample.visits.select(names), *sample.features.values()]

    for position, first in enumerate(samples[:-1]):
        profiles = [scales.profile(columns) for columns in measurements(first)]
        for other in samples[position + 1 :]:
            pairs = zip(profiles, measurements(other), strict=True)
            if found := [mismatch for profile, columns in pairs for mismatch in scales.mismatches(profile, columns)]:
                raise Blocked(
                    f"{other.cohorts[0]} cannot be joined with {first.cohorts[0]}: {scales.describe(found)}. "
                    "Bring them to one unit, or leave one cohort out."
                )
