"""After each cohort's correlations: whether they agree."""

from collections.abc import Iterator

import polars as pl

from cogspan.pipeline.analyses import cohorts_of
from cogspan.pipeline.run import Blocked, Run
from cogspan.pipeline.samples import person
from cogspan.pipeline.stage import Upstream
from cogspan.pipeline.visits import reading_of
from cogspan.statistics.tables import CORRELATIONS
from cogspan.store.pointers import Unit
from cogspan.store.work import Method
from cogspan.study.base import POOLED
from cogspan.study.settings import Study
from cogspan.tables.core import VISITS


def replicated_cohorts(study: Study) -> dict[str, list[str]]:
    separate = [
        analysis for analysis in study.analyses.values() if analysis.kind == "correlation" and not analysis.pool
    ]
    return {analysis.name: cohorts for analysis in separate if len(cohorts := cohorts_of(study, analysis)) > 1}


def replicate(run: Run, upstream: Upstream, name: str, cohorts: list[str]) -> Iterator[Unit]:
    units = [unit for pointer in upstream.values() for unit in pointer.units if unit.name == name]
    found = {unit.cohort: unit for unit in units if CORRELATIONS.name in unit.stored.tables}
    failed = [unit.cohort for unit in units if unit.status == "failed"]

    def test() -> Unit:
        if failed:
            raise Blocked(f"its correlations failed in {', '.join(failed)}")
        inputs = {
            "correlations": pl.concat(
                run.objects.rows(found[c].stored.tables[CORRELATIONS.name]) for c in sorted(found)
            ),
            "settings": run.study.analyses[name],
            "shared people": _overlapping(run, upstream, sorted(found)),
        }
        # A cohort that could not be read might have changed the verdict.
        behind = [*found.values(), *(reading_of(upstream, cohort) for cohort in cohorts)]
        rests_on = [address for unit in behind for address in unit.rests_on]
        return run.compute(Method("cogspan.statistics.replication", "replicate"), inputs, name, POOLED, rests_on)

    if len(found) + len(failed) > 1:
        yield run.attempt(name, POOLED, test)


def _overlapping(run: Run, upstream: Upstream, cohorts: list[str]) -> list[list[str]]:
    """Groups of cohorts that are linked by people in common."""
    groups: list[tuple[list[str], set[str]]] = []
    for cohort in cohorts:
        visits = run.objects.scan(reading_of(upstream, cohort).stored.tables[VISITS.name])
        people = set(visits.select(person(run.study.id_space(cohort))).collect()["person"])
        linked = [group for group in groups if not people.isdisjoint(group[1])]
        merged = ([name for names, _ in linked for name in names] + [cohort], people.union(*(p for _, p in linked)))
        groups = [*(group for group in groups if group not in linked), merged]
    return [sorted(names) for names, _ in groups if len(names) > 1]
