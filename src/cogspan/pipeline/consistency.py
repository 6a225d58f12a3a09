"""Which results may be published together."""

from cogspan.pipeline.run import Run
from cogspan.pipeline.samples import pool_name
from cogspan.pipeline.stage import Stage, Upstream
from cogspan.pipeline.stages import STAGES
from cogspan.store.pointers import Pointer, Unit, address

_CHANGED = {
    "settings": "its settings changed",
    "files": "its files changed",
    "software": "cogspan or a library changed",
}
_REMEDY = "Run `cogspan run`, or materialise every asset."


def publishable_units(run: Run, pointers: Upstream) -> list[Unit]:
    """The units of every unbroken chain, and a `stale` unit with no rows for each of the rest.

    A reading that is merely out of date breaks no chain: it stands with all that rests on it, marked `stale`.
    """
    unbroken: dict[str, Pointer] = {}
    outdated: dict[str, str] = {}
    units: list[Unit] = []
    for stage in STAGES:
        for cohort in stage.partitions(run.study):
            place, names = address(stage.name, cohort), stage.settings_for(run.study, cohort)
            pointer = pointers.get(place)
            if not names:
                unbroken[place] = Pointer(stage=stage.name, cohort=cohort)
                continue
            change = _own_change(run, stage, pointer) if pointer else None
            broken = _broken_link(run, stage, pointer, unbroken) or (None if stage.is_source else change)
            if broken or pointer is None:
                label = cohort or pool_name(sorted(stage.cohorts_read(run.study, None)))
                reason = f"{stage.name} is withheld, because {broken}. {_REMEDY}"
                units += [Unit(name=name, cohort=label, status="stale", reason=reason) for name in names]
                continue
            unbroken[place] = pointer
            units += pointer.units
            if stage.is_source:
                refusals = [unit.reason for unit in pointer.units if unit.status in ("stale", "failed")]
                if refusals:
                    outdated[place] = f"{cohort}'s latest delivery was refused. {refusals[0]}"
                elif change:
                    outdated[place] = f"{cohort} was read before {change}. {_REMEDY}"
    return [_with_staleness(unit, outdated) for unit in units]


def _broken_link(run: Run, stage: Stage, pointer: Pointer | None, unbroken: Upstream) -> str | None:
    if pointer is None:
        return "it has not been materialised"
    for place in stage.upstream_addresses(run.study, pointer.cohort):
        if place not in unbroken:
            return f"{place} is not up to date"
        if pointer.upstream.get(place) != unbroken[place].key:
            return f"{place} has changed since"
    return None


def _own_change(run: Run, stage: Stage, pointer: Pointer) -> str | None:
    now = run.made_with(stage, pointer.cohort)
    return next((change for part, change in _CHANGED.items() if pointer.made_with.get(part) != now[part]), None)


def _with_staleness(unit: Unit, outdated: dict[str, str]) -> Unit:
    reasons = [outdated[place] for place in unit.rests_on if place in outdated]
    if unit.status != "done" or not reasons:
        return unit
    return unit.model_copy(update={"status": "stale", "reason": reasons[0]})
